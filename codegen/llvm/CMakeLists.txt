find_program(INGOT_LLVM_CONFIG NAMES llvm-config-19 REQUIRED)
foreach(part includedir libfiles)
  execute_process(COMMAND ${INGOT_LLVM_CONFIG} --link-shared --${part} OUTPUT_VARIABLE llvm_${part}
                  OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
endforeach()

add_library(ingot_cpu MODULE module.cpp routines.cpp)
# NMS rounds each step as ONNX does.
target_compile_options(ingot_cpu PRIVATE -ffp-contract=off)
target_include_directories(ingot_cpu PRIVATE ${PROJECT_SOURCE_DIR})
target_include_directories(ingot_cpu SYSTEM PRIVATE ${llvm_includedir})
target_link_libraries(ingot_cpu PRIVATE ${llvm_libfiles})
