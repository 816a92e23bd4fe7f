find_path(INGOT_LLVM_ROOT lib/libLLVMOrcJIT.a PATHS /usr/lib/llvm-19 REQUIRED)
file(GLOB llvm ${INGOT_LLVM_ROOT}/lib/libLLVM*.a)
ingot_static_library(zstd zstd.h zstd)

add_library(ingot_cpu MODULE fourier.cpp module.cpp old_glibc.cpp routines.cpp)
add_library(Ingot::cpu ALIAS ingot_cpu)
set_target_properties(ingot_cpu PROPERTIES EXPORT_NAME cpu)
# They are part of kernels, which are optimized in any build.
set_source_files_properties(fourier.cpp routines.cpp PROPERTIES COMPILE_OPTIONS -O2)
target_include_directories(ingot_cpu PRIVATE ${PROJECT_SOURCE_DIR})
target_include_directories(ingot_cpu SYSTEM PRIVATE ${INGOT_LLVM_ROOT}/include)
# It takes only the functions that it reaches, and shows none of them to an app that has an LLVM of
# its own. Their names alone would be a fifth of its size.
target_link_libraries(ingot_cpu PRIVATE "$<LINK_GROUP:RESCAN,${llvm}>"
  ingot_uses_zstd ${INGOT_ZLIB_LIBRARY} Threads::Threads ${CMAKE_DL_LIBS})
target_link_options(ingot_cpu PRIVATE ${INGOT_EXPORTS_ONLY_C} LINKER:--gc-sections,--no-undefined,--strip-all)
