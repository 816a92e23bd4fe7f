add_custom_command(
  OUTPUT engine_generated.h
  COMMAND ${INGOT_FLATC} --cpp --no-warnings -o ${CMAKE_CURRENT_BINARY_DIR}
          ${CMAKE_CURRENT_SOURCE_DIR}/engine/engine.fbs
  DEPENDS engine/engine.fbs)

ingot_component(ingot_ir
  SOURCES *.cpp */*.cpp
  USES ingot_support
  HIDES ingot_uses_flatbuffers)
target_sources(ingot_ir PRIVATE engine_generated.h)
