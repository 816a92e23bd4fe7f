add_executable(find_edges find_edges.cpp)
target_link_libraries(find_edges PRIVATE Ingot::ingot)

add_executable(rank_sentences rank_sentences.cpp)
target_link_libraries(rank_sentences PRIVATE Ingot::ingot)

add_executable(run_from_c run_from_c.c)
target_link_libraries(run_from_c PRIVATE Ingot::ingot)
