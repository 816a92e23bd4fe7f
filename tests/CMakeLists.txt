# Static, so that the program also runs on a machine that has only a GPU's driver.
foreach(library gtest gtest_main rapidcheck boost_context)
  find_library(INGOT_${library}_LIBRARY lib${library}.a REQUIRED)
endforeach()

# Tests take longer to compile than to run, but for the emulator.
add_compile_options($<IF:$<STREQUAL:$<TARGET_PROPERTY:NAME>,ingot_emulator>,-O1,-Og>)

ingot_component(ingot_emulator
  SOURCES emulator/block.cpp emulator/tma.cpp emulator/device.cpp
  USES ingot_runtime
  HIDES ${INGOT_boost_context_LIBRARY})
if(CMAKE_CXX_FLAGS MATCHES sanitize=address)
  # It cannot clear its marks from frames that unwind on a fiber's stack.
  target_compile_options(ingot_emulator PRIVATE --param=asan-stack=0)
endif()
ingot_embed(ingot_emulator emulator_headers.inc
  emulator/fragment_layouts.h emulator/graph_intrinsics.cuh emulator/intrinsics.cuh
  emulator/machine.h emulator/pipeline_intrinsics.cuh emulator/signal_intrinsics.cuh
  emulator/warpgroup_intrinsics.cuh)

add_executable(ingot_run_models aot/run_models.cpp support/files.cpp)
target_link_libraries(ingot_run_models PRIVATE ingot_aot ingot_emulator)

add_executable(ingot_tests)
ingot_sources(ingot_tests api/*.cpp capture_replay/*.cpp fuzz/*.cpp jit/*.cpp runtime/*.cpp support/*.cpp)
ingot_sources(ingot_tests TOGETHER
  aot/*_test.cpp emulator/*_test.cpp ir/*.cpp runtime_cache/*.cpp)
target_link_libraries(ingot_tests PRIVATE
  ingot ingot_aot ingot_capture ingot_emulator ingot_replay ingot_tasks ingot_tensor_files
  ingot_uses_cuda ingot_uses_sqlite
  ${INGOT_gtest_main_LIBRARY} ${INGOT_gtest_LIBRARY} ${INGOT_rapidcheck_LIBRARY})

# Little to build under ThreadSanitizer.
add_executable(ingot_thread_tests EXCLUDE_FROM_ALL api/app.cpp api/threads_test.cpp support/files.cpp)
set_target_properties(ingot_thread_tests PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
target_link_libraries(ingot_thread_tests PRIVATE
  ingot ingot_support ${INGOT_gtest_main_LIBRARY} ${INGOT_gtest_LIBRARY})

add_library(ingot_mock_driver SHARED cli/mock_driver.cpp)
target_link_libraries(ingot_mock_driver PRIVATE ingot_uses_cuda)
set_target_properties(ingot_mock_driver PROPERTIES
  OUTPUT_NAME cuda SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/mock-driver)

add_library(ingot_mock_nccl MODULE cli/mock_nccl.cpp)
target_link_libraries(ingot_mock_nccl PRIVATE ingot_uses_cuda ${CMAKE_DL_LIBS})
set_target_properties(ingot_mock_nccl PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/mock-driver)

add_executable(ingot_sharing_app cli/sharing_app.cpp)
target_link_libraries(ingot_sharing_app PRIVATE ingot)

add_library(ingot_mock_profiler MODULE cli/mock_profiler.cpp)
target_include_directories(ingot_mock_profiler SYSTEM PRIVATE ${INGOT_nvtx_INCLUDE})

# A process keeps the kernels that it has compiled, so tests run in a few groups, not one by one.
# ingot_test_group(NAME FILTER [slow]) takes the tests that match, and that no earlier group has.
set(taken NoTest)
macro(ingot_test_group name filter)
  add_test(NAME ${name} COMMAND ingot_tests --gtest_brief=1 --gtest_filter=${filter}-${taken}
           WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES LABELS "${ARGN}")
  string(APPEND taken :${filter})
endmacro()

ingot_test_group(emulated_tactics On/Tactics.*emulated_sm_86 slow)
ingot_test_group(emulated_sm_86 *emulated_sm_86)
ingot_test_group(emulated_hopper_sample *linear_with_epilogue_emulated_sm_90:*attention_without_a_mask_emulated_sm_90)
foreach(target sm_90 sm_120 sm_75 gtx16)
  ingot_test_group(emulated_${target} *emulated_${target} slow)
endforeach()
ingot_test_group(cpu *cpu)
ingot_test_group(gpu *gpu:*gpu_sm_*:*gpu_gtx16:*gpu_without_wgmma)
ingot_test_group(nvrtc_sample For/Compiling.EveryKindOfKernel*sm_86)
ingot_test_group(nvrtc For/Compiling.* slow)
ingot_test_group(others *)
set_tests_properties(gpu PROPERTIES SKIP_REGULAR_EXPRESSION "PASSED  . 0 tests")

if(TARGET ingot_gui)
  find_package(Qt6 REQUIRED COMPONENTS Test)
  add_executable(ingot_gui_tests)
  ingot_sources(ingot_gui_tests gui/*.cpp support/files.cpp)
  target_link_libraries(ingot_gui_tests PRIVATE ingot_gui ingot_support Qt6::Test ${INGOT_gtest_LIBRARY})
  add_test(NAME inspector COMMAND ingot_gui_tests --gtest_brief=1)
  set_tests_properties(inspector PROPERTIES RUN_SERIAL ON TIMEOUT 300)
endif()
