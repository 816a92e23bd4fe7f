ingot_component(ingot_gui
  SOURCES cache_view.cpp canvas.cpp charts.cpp code_pane.cpp compare_view.cpp details.cpp
    engine_file.cpp facts.cpp graph_view.cpp kernels_view.cpp layout.cpp memory_view.cpp
    model_facts.cpp model_view.cpp outline.cpp overview.cpp painting.cpp profile_view.cpp
    roofline.cpp session.cpp setup_bar.cpp table.cpp task.cpp theme.cpp trace_view.cpp widgets.cpp
    window.cpp words.cpp
  USES ingot Qt6::Svg Qt6::Widgets)
target_compile_definitions(ingot_gui PUBLIC QT_NO_KEYWORDS)

add_executable(ingot_inspector main.cpp)
set_target_properties(ingot_inspector PROPERTIES OUTPUT_NAME ingot-inspector)
target_include_directories(ingot_inspector SYSTEM PRIVATE ${PROJECT_BINARY_DIR})
target_link_libraries(ingot_inspector PRIVATE ingot_gui)
ingot_embed(ingot_inspector icon.inc ingot-inspector.svg)
add_dependencies(ingot_inspector ingot_cli)
