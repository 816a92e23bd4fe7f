# The writer is part of the library.
ingot_component(ingot_capture
  SOURCES *.cpp
  USES ingot_ir)
target_include_directories(ingot_capture PUBLIC ${PROJECT_SOURCE_DIR}/include)
target_compile_definitions(ingot_capture PRIVATE INGOT_VERSION="${PROJECT_VERSION}")

ingot_component(ingot_capture_builder SOURCES builder/*.cpp USES ingot_aot ingot_capture)
