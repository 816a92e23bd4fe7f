foreach(source any_size.cpp chat.c find_edges.cpp own_operator.cpp own_stream.c
               rank_sentences.cpp run_from_c.c swap_weights.cpp upscale_video.cpp)
  cmake_path(GET source STEM sample)
  add_executable(${sample} ${source})
  target_link_libraries(${sample} PRIVATE Ingot::ingot)
endforeach()
target_link_libraries(own_stream PRIVATE ${CMAKE_DL_LIBS})
target_link_libraries(chat PRIVATE Ingot::tasks)
