# The writer is part of the library.
ingot_component(ingot_capture
  SOURCES *.cpp
  USES ingot_aot
  HIDES ingot_uses_json)
target_include_directories(ingot_capture PUBLIC ${PROJECT_SOURCE_DIR}/include)
target_compile_definitions(ingot_capture PRIVATE INGOT_VERSION="${PROJECT_VERSION}")
