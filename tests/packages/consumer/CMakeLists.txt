# An app's project. It takes Ingot from INGOT_SOURCE if that is set, and else finds it installed.
cmake_minimum_required(VERSION 3.25)
project(Consumer LANGUAGES CXX)

if(INGOT_SOURCE)
  include(FetchContent)
  FetchContent_Declare(Ingot GIT_REPOSITORY ${INGOT_SOURCE} GIT_TAG origin/HEAD)
  FetchContent_MakeAvailable(Ingot)
else()
  find_package(Ingot 0.1 REQUIRED)
endif()

add_executable(app rank_sentences.cpp)
target_link_libraries(app PRIVATE Ingot::ingot)
ingot_copy_runtime(app CPU NVRTC)
ingot_add_engine(engine model.onnx model.ingot OPTIONS --precision fp16)

# A program on an older C++ can still use the C header.
add_executable(old_app old_app.cpp)
set_target_properties(old_app PROPERTIES CXX_STANDARD 11)
target_link_libraries(old_app PRIVATE Ingot::c)
