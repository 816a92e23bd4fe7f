# Other runtimes' ways into Ingot. Each is built if its headers are there, as they are after
# `scripts/setup integrations`. Neither links with its runtime, which is what loads it.
set(fetched ${PROJECT_SOURCE_DIR}/.deps/integrations)
if(SKBUILD AND NOT EXISTS ${fetched})  # pip builds a checkout of its own.
  set(fetched ${PROJECT_BINARY_DIR}/fetched-for-pip/integrations)
  # The environment that pip builds in would hide the one that the script makes.
  execute_process(COMMAND ${CMAKE_COMMAND} -E env --unset=PYTHONPATH
    ${PROJECT_SOURCE_DIR}/scripts/fetch-integrations ${PROJECT_BINARY_DIR}/fetched-for-pip)
endif()

find_path(INGOT_ONNXRUNTIME_INCLUDE onnxruntime_ep_c_api.h
  PATHS ${fetched}/onnxruntime NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH)
if(INGOT_ONNXRUNTIME_INCLUDE)
  add_library(ingot_onnxruntime MODULE)
  ingot_sources(ingot_onnxruntime onnxruntime/*.cpp)
  target_include_directories(ingot_onnxruntime SYSTEM PRIVATE ${INGOT_ONNXRUNTIME_INCLUDE})
  target_compile_definitions(ingot_onnxruntime PRIVATE ORT_API_MANUAL_INIT)
  target_link_libraries(ingot_onnxruntime PRIVATE ingot ingot_support)
  set_target_properties(ingot_onnxruntime PROPERTIES INSTALL_RPATH $ORIGIN EXPORT_NAME onnxruntime)
  add_library(Ingot::onnxruntime ALIAS ingot_onnxruntime)
  ingot_notice("The headers of ONNX Runtime" ${INGOT_ONNXRUNTIME_INCLUDE}/LICENSE)
  if(WIN32)
    set_target_properties(ingot_onnxruntime PROPERTIES
      PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
  else()
    target_link_options(ingot_onnxruntime PRIVATE
      LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/onnxruntime/exports.map,--no-undefined)
  endif()
endif()

# ExecuTorch's ABI is C++, which on Windows is not MinGW's.
find_path(INGOT_EXECUTORCH_INCLUDE executorch/runtime/backend/interface.h
  PATHS ${fetched}/executorch NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH)
if(INGOT_EXECUTORCH_INCLUDE AND NOT WIN32)
  add_library(ingot_executorch SHARED executorch/delegate.cpp)
  target_include_directories(ingot_executorch SYSTEM PRIVATE
    ${INGOT_EXECUTORCH_INCLUDE} ${INGOT_EXECUTORCH_INCLUDE}/executorch/runtime/core/portable_type/c10)
  target_compile_definitions(ingot_executorch PRIVATE C10_USING_CUSTOM_GENERATED_MACROS)
  target_link_libraries(ingot_executorch PUBLIC ingot)
  target_link_options(ingot_executorch PRIVATE ${INGOT_EXPORTS_ONLY_C} LINKER:-z,nodelete)
  set_target_properties(ingot_executorch PROPERTIES INSTALL_RPATH $ORIGIN EXPORT_NAME executorch)
  add_library(Ingot::executorch ALIAS ingot_executorch)
  ingot_notice("The headers of ExecuTorch" ${INGOT_EXECUTORCH_INCLUDE}/LICENSE)
endif()
