# Static, so that the program also runs on a machine that has only a GPU's driver.
foreach(library gtest gtest_main rapidcheck boost_context)
  find_library(INGOT_${library}_LIBRARY lib${library}.a REQUIRED)
endforeach()

file(GLOB test_sources CONFIGURE_DEPENDS */*.cpp)
add_executable(ingot_tests ${test_sources})
target_include_directories(ingot_tests SYSTEM PRIVATE ${PROJECT_BINARY_DIR})
target_compile_options(ingot_tests PRIVATE -O1)
target_link_libraries(ingot_tests PRIVATE
  ingot ingot_runtime ingot_uses_sqlite ${INGOT_gtest_main_LIBRARY} ${INGOT_gtest_LIBRARY}
  ${INGOT_rapidcheck_LIBRARY} ${INGOT_boost_context_LIBRARY})
ingot_embed(ingot_tests emulator_headers.inc
  emulator/intrinsics.cuh emulator/machine.h emulator/warpgroup_intrinsics.cuh)
