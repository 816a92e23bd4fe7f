# The player is a client of the public API.
ingot_component(ingot_replay
  SOURCES
    build_player.cpp field.cpp onnx_writer.cpp player.cpp program_writer.cpp recipe.cpp steps.cpp
    trace.cpp
  USES ingot ingot_ir
  HIDES ingot_uses_protozero)
target_compile_definitions(ingot_replay PRIVATE INGOT_RUNTIME=$<BOOL:${INGOT_RUNTIME}>)
if(INGOT_RUNTIME)
  ingot_sources(ingot_replay
    bench.cpp cutter.cpp devices.cpp lender.cpp lineage.cpp reducer.cpp run_player.cpp
    trial_finder.cpp)
endif()
