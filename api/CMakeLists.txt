# ingot_api_part(NAME pattern... USES target...)
function(ingot_api_part name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" USES)
  add_library(${name} OBJECT)
  ingot_sources(${name} ${arg_UNPARSED_ARGUMENTS})
  target_compile_definitions(${name} PRIVATE INGOT_EXPORTS INGOT_VERSION="${PROJECT_VERSION}")
  target_link_libraries(${name} PUBLIC ${arg_USES})
endfunction()

ingot_api_part(ingot_api *.cpp USES ingot_capture)
ingot_api_part(ingot_api_builder builder/*.cpp USES ingot_capture_builder)
ingot_library(ingot ingot_api ingot_api_builder)
add_library(Ingot::ingot ALIAS ingot)

# The same library, for users of the C header, who should not have to compile as C++20.
add_library(ingot_c INTERFACE)
target_include_directories(ingot_c INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(ingot_c INTERFACE $<LINK_ONLY:ingot>)
set_target_properties(ingot_c PROPERTIES EXPORT_NAME c)
add_library(Ingot::c ALIAS ingot_c)

if(INGOT_RUNTIME)
  ingot_api_part(ingot_api_runtime runtime/*.cpp USES ingot_capture ingot_runtime)
  target_link_libraries(ingot PRIVATE ingot_api_runtime)

  # For apps that ship engines: the same, without the builder and the ONNX reader.
  ingot_api_part(ingot_api_lean lean/*.cpp USES ingot_capture)
  ingot_library(ingot_lean ingot_api ingot_api_lean ingot_api_runtime)
  add_library(Ingot::ingot_lean ALIAS ingot_lean)
endif()
