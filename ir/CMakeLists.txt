add_custom_command(
  OUTPUT engine_generated.h
  COMMAND ${INGOT_FLATC} --cpp --no-warnings -o ${CMAKE_CURRENT_BINARY_DIR}
          ${CMAKE_CURRENT_SOURCE_DIR}/engine.fbs
  DEPENDS engine.fbs)

ingot_component(ingot_ir
  SOURCES
    coordinates.cpp dtype.cpp engine.cpp engine_generated.h engine_reader.cpp engine_writer.cpp
    flow.cpp fold.cpp graph.cpp graph_interpreter.cpp interpreter.cpp op.cpp opcode.cpp ops.cpp
    print.cpp random_weights.cpp rewrite.cpp
    simplify.cpp sizes.cpp sym.cpp sym_simplify.cpp sym_walk.cpp tensor.cpp verify.cpp
  USES ingot_support
  HIDES ingot_uses_flatbuffers)
