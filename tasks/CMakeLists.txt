# Clients of the public API: what apps do with models, from a file to a result.
add_library(ingot_tasks_code OBJECT)
ingot_sources(ingot_tasks_code TOGETHER *.cpp text/*.cpp)
ingot_sources(ingot_tasks_code jinja/*.cpp checkpoints/*.cpp llm/*.cpp)
target_compile_definitions(ingot_tasks_code PRIVATE
  INGOT_TASKS_EXPORTS INGOT_RUNTIME=$<BOOL:${INGOT_RUNTIME}>)
target_link_libraries(ingot_tasks_code
  PUBLIC ingot ingot_support PRIVATE ingot_uses_pcre2 ingot_uses_utf8proc)
if(INGOT_RUNTIME)
  ingot_sources(ingot_tasks_code chat/*.cpp pictures/*.cpp speech/*.cpp)
  target_link_libraries(ingot_tasks_code PRIVATE ingot_uses_speexdsp)
endif()

ingot_library(ingot_tasks ingot_tasks_code)
target_link_libraries(ingot_tasks PUBLIC ingot)
set_target_properties(ingot_tasks PROPERTIES EXPORT_NAME tasks INSTALL_RPATH $ORIGIN)
add_library(Ingot::tasks ALIAS ingot_tasks)
