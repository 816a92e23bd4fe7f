# The files that both programs read and write.
ingot_component(ingot_tensor_files
  SOURCES
    conversion.cpp file_sets.cpp frames.cpp inputs.cpp npy.cpp npz.cpp outline.cpp outputs.cpp
    pictures.cpp tensor_files.cpp
  USES ingot ingot_support
  HIDES ingot_uses_minizip)
if(WIN32)
  target_sources(ingot_tensor_files PRIVATE picture_codec_wic.cpp)
  target_link_libraries(ingot_tensor_files PRIVATE ole32 windowscodecs)
else()
  target_sources(ingot_tensor_files PRIVATE picture_codec_vips.cpp)
endif()

add_executable(ingot_cli)
ingot_sources(ingot_cli
  arguments.cpp engine_commands.cpp main.cpp progress_bar.cpp replay_command.cpp reports.cpp)
ingot_sources(ingot_cli task_commands.cpp)
set_target_properties(ingot_cli PROPERTIES OUTPUT_NAME ingot EXPORT_NAME cli)
add_executable(Ingot::cli ALIAS ingot_cli)
target_compile_definitions(ingot_cli PRIVATE INGOT_RUNTIME=$<BOOL:${INGOT_RUNTIME}>)
target_link_libraries(ingot_cli PRIVATE
  ingot_replay ingot_tasks ingot_tensor_files ingot_uses_cli11)

if(INGOT_RUNTIME)
  ingot_sources(ingot_cli
    bundle_check.cpp bundle_command.cpp cache_command.cpp calibrate_command.cpp fitting.cpp
    labels.cpp ranks.cpp results.cpp run_command.cpp runtime_commands.cpp)
  add_dependencies(ingot_cli ingot_lean)

  add_executable(ingot_exec)
  ingot_sources(ingot_exec exec/*.cpp)
  set_target_properties(ingot_exec PROPERTIES OUTPUT_NAME ingot-exec)
  target_link_libraries(ingot_exec PRIVATE ingot_tensor_files)
endif()
