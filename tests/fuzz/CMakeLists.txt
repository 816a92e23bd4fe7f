add_executable(ingot_fuzz readers.cpp ../support/files.cpp)
target_link_libraries(ingot_fuzz PRIVATE ingot_replay ingot_tasks ingot_tensor_files)
target_link_options(ingot_fuzz PRIVATE -fsanitize=fuzzer)
