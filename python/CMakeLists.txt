# The Python package. It is part of Ingot's build, or a project of its own against a ready library:
#
#   cmake -S python -B build-python -DINGOT_LIBRARY=/path/to/libingot.so
#
# Either way, the package can be imported from this folder's build folder.
cmake_minimum_required(VERSION 3.25)
if(NOT TARGET Ingot::ingot)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "")
  project(IngotPython LANGUAGES CXX)
  find_library(INGOT_LIBRARY NAMES ingot libingot.so.1 REQUIRED)
  add_library(Ingot::ingot SHARED IMPORTED)
  set_target_properties(Ingot::ingot PROPERTIES
    IMPORTED_LOCATION ${INGOT_LIBRARY}
    INTERFACE_INCLUDE_DIRECTORIES ${CMAKE_CURRENT_SOURCE_DIR}/../include
    INTERFACE_COMPILE_FEATURES cxx_std_20)
  cmake_path(GET INGOT_LIBRARY PARENT_PATH beside)
  find_library(INGOT_TASKS_LIBRARY NAMES ingot_tasks libingot_tasks.so.1 HINTS ${beside} REQUIRED)
  add_library(Ingot::tasks SHARED IMPORTED)
  set_target_properties(Ingot::tasks PROPERTIES IMPORTED_LOCATION ${INGOT_TASKS_LIBRARY})
endif()

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

set(package ${CMAKE_CURRENT_BINARY_DIR}/ingot)
nanobind_add_module(ingot_python NB_STATIC NB_SUPPRESS_WARNINGS native/calls.cpp native/module.cpp)
target_compile_options(nanobind-static PRIVATE -w)
target_link_libraries(ingot_python PRIVATE Ingot::ingot Ingot::tasks)
set_target_properties(ingot_python PROPERTIES
  OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${package} INSTALL_RPATH $ORIGIN/lib)

if(SKBUILD)
  install(TARGETS ingot_python LIBRARY DESTINATION . COMPONENT python)
  return()
endif()

# What pip would install, as links to the sources.
file(MAKE_DIRECTORY ${package})
file(GLOB sources RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS
  ingot/*.py ingot/*.pyi ingot/py.typed ingot/executorch ingot/llm ingot/torch)
foreach(source IN LISTS sources)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${source} ${CMAKE_CURRENT_BINARY_DIR}/${source} SYMBOLIC)
endforeach()
if(TARGET ingot_cli)
  file(CREATE_LINK ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} ${package}/bin SYMBOLIC)
  file(CREATE_LINK ${CMAKE_LIBRARY_OUTPUT_DIRECTORY} ${package}/lib SYMBOLIC)
endif()
set(metadata ${CMAKE_CURRENT_BINARY_DIR}/ingot_rt.dist-info)
file(WRITE ${metadata}/METADATA "Name: ingot-rt\n")
file(WRITE ${metadata}/entry_points.txt "[torch_dynamo_backends]\ningot = ingot.torch:backend\n")
