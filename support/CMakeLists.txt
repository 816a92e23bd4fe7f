ingot_component(ingot_support
  SOURCES format.cpp hash.cpp log.cpp os_linux.cpp thread_pool.cpp
  HIDES ingot_uses_spdlog ingot_uses_xxhash Threads::Threads ${CMAKE_DL_LIBS})
