# Clients of the public API: what apps do with models, from a file to a result.
add_library(ingot_tasks_code OBJECT)
file(GLOB entries RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS */*.cpp)
ingot_sources(ingot_tasks_code *.cpp ${entries})
target_compile_definitions(ingot_tasks_code PRIVATE
  INGOT_TASKS_EXPORTS INGOT_RUNTIME=$<BOOL:${INGOT_RUNTIME}>)
target_link_libraries(ingot_tasks_code PUBLIC ingot ingot_support)

ingot_library(ingot_tasks ingot_tasks_code)
target_link_libraries(ingot_tasks PUBLIC ingot)
add_library(Ingot::tasks ALIAS ingot_tasks)
