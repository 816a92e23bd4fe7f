# ingot_api_part(NAME pattern... USES target...)
function(ingot_api_part name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" USES)
  add_library(${name} OBJECT)
  ingot_sources(${name} ${arg_UNPARSED_ARGUMENTS})
  target_compile_definitions(${name} PRIVATE INGOT_EXPORTS INGOT_VERSION="${PROJECT_VERSION}")
  target_link_libraries(${name} PUBLIC ${arg_USES})
endfunction()

# ingot_library(NAME part...)
function(ingot_library name)
  add_library(${name} SHARED)
  target_include_directories(${name} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  target_compile_features(${name} INTERFACE cxx_std_20)
  target_link_libraries(${name} PRIVATE ${ARGN})
  if(WIN32)
    set_target_properties(${name} PROPERTIES PREFIX "" IMPORT_PREFIX "" IMPORT_SUFFIX .lib)
  else()
    # Apps bring their own SQLite and fmt, so nothing but the C ABI is exported. A compiling thread
    # may outlive the last handle, so the library is never unloaded.
    target_link_options(${name} PRIVATE
      LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map LINKER:-z,nodelete
      $<$<NOT:$<BOOL:${INGOT_FUZZ}>>:LINKER:--no-undefined>)
    set_target_properties(${name} PROPERTIES SOVERSION 1)
  endif()
  if(INGOT_CPU_MODULE)
    add_dependencies(${name} ingot_cpu)
  endif()
endfunction()

ingot_api_part(ingot_api *.cpp USES ingot_capture)
ingot_api_part(ingot_api_builder builder/*.cpp USES ingot_capture_builder)
ingot_library(ingot ingot_api ingot_api_builder)
add_library(Ingot::ingot ALIAS ingot)

if(INGOT_RUNTIME)
  ingot_api_part(ingot_api_runtime runtime/*.cpp USES ingot_capture ingot_runtime)
  target_link_libraries(ingot PRIVATE ingot_api_runtime)

  # For apps that ship engines: the same, without the builder and the ONNX reader.
  ingot_api_part(ingot_api_lean lean/*.cpp USES ingot_capture)
  ingot_library(ingot_lean ingot_api ingot_api_lean ingot_api_runtime)
  add_library(Ingot::ingot_lean ALIAS ingot_lean)
endif()
