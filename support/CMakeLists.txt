ingot_component(ingot_support
  SOURCES
    background.cpp format.cpp hash.cpp log.cpp os_linux.cpp progress.cpp ranges.cpp thread_pool.cpp
  HIDES ingot_uses_spdlog ingot_uses_xxhash Threads::Threads ${CMAKE_DL_LIBS})
if(INGOT_RUNTIME)
  set_source_files_properties(ranges.cpp PROPERTIES
    COMPILE_OPTIONS "-DINGOT_NVTX;-isystem${INGOT_nvtx_INCLUDE}")
endif()
