ingot_component(ingot_support
  SOURCES
    background.cpp format.cpp hash.cpp lazy_file.cpp log.cpp os.cpp progress.cpp ranges.cpp
    thread_pool.cpp
  HIDES ingot_uses_spdlog ingot_uses_xxhash Threads::Threads ${CMAKE_DL_LIBS})
if(WIN32)
  target_sources(ingot_support PRIVATE
    windows_files.cpp windows_permissions.cpp windows_process.cpp windows_text.cpp)
else()
  target_sources(ingot_support PRIVATE linux_files.cpp linux_process.cpp)
endif()
if(INGOT_RUNTIME)
  set_source_files_properties(ranges.cpp PROPERTIES
    COMPILE_OPTIONS "-DINGOT_NVTX;-isystem${INGOT_nvtx_INCLUDE}")
endif()
