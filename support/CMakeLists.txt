ingot_component(ingot_support
  SOURCES *.cpp
  USES ingot_uses_fmt ingot_uses_json
  HIDES ingot_uses_spdlog ingot_uses_xxhash Threads::Threads ${CMAKE_DL_LIBS})
target_include_directories(ingot_support PUBLIC ${PROJECT_SOURCE_DIR}/include)
if(WIN32)
  ingot_sources(ingot_support windows/*.cpp)
else()
  ingot_sources(ingot_support linux/*.cpp)
endif()
if(INGOT_RUNTIME)
  target_compile_definitions(ingot_support PRIVATE INGOT_NVTX)
  target_link_libraries(ingot_support PRIVATE ingot_uses_nvtx)
endif()
