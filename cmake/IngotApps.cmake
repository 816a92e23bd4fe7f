# For the builds of apps. docs/install.md describes these.

# ingot_add_engine(TARGET MODEL OUTPUT [OPTIONS flag...] [DEPENDS file...])
# Builds the engine again whenever the model, those files or Ingot have changed.
function(ingot_add_engine target model output)
  cmake_parse_arguments(PARSE_ARGV 3 arg "" "" "OPTIONS;DEPENDS")
  if(arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "ingot_add_engine takes flags after OPTIONS, not '${arg_UNPARSED_ARGUMENTS}'")
  endif()
  set(program Ingot::cli)
  if(CMAKE_CROSSCOMPILING)  # Any machine's will do, since engines are portable.
    find_program(INGOT_PROGRAM ingot REQUIRED)
    set(program ${INGOT_PROGRAM})
  endif()
  cmake_path(ABSOLUTE_PATH model)
  cmake_path(ABSOLUTE_PATH output BASE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  cmake_path(GET output PARENT_PATH folder)
  add_custom_command(
    OUTPUT ${output}
    COMMAND ${CMAKE_COMMAND} -E make_directory ${folder}
    COMMAND ${program} build ${model} -o ${output} ${arg_OPTIONS}
    DEPENDS ${program} ${model} ${arg_DEPENDS}
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
    VERBATIM)
  add_custom_target(${target} ALL DEPENDS ${output})
endfunction()

function(_ingot_copy_beside app library)
  if(NOT TARGET Ingot::${library})
    message(FATAL_ERROR "This Ingot was built without Ingot::${library}: see docs/install.md")
  endif()
  get_target_property(kind Ingot::${library} TYPE)
  set(name $<TARGET_FILE_NAME:Ingot::${library}>)
  if(kind STREQUAL SHARED_LIBRARY AND NOT WIN32)
    set(name $<TARGET_SONAME_FILE_NAME:Ingot::${library}>)
  endif()
  add_custom_command(TARGET ${app} POST_BUILD VERBATIM COMMAND ${CMAKE_COMMAND} -E copy_if_different
    $<TARGET_FILE:Ingot::${library}> $<TARGET_FILE_DIR:${app}>/${name})
  set_property(TARGET ${app} APPEND PROPERTY LINK_DEPENDS $<TARGET_FILE:Ingot::${library}>)
endfunction()

# ingot_copy_runtime(APP [LEAN] [TASKS] [CPU] [NVRTC])
# Puts Ingot's files beside the app, and has it look there first, so that its folder can be moved.
function(ingot_copy_runtime app)
  cmake_parse_arguments(PARSE_ARGV 1 arg "LEAN;TASKS;CPU;NVRTC" "" "")
  if(arg_UNPARSED_ARGUMENTS OR (arg_LEAN AND arg_TASKS))
    message(FATAL_ERROR "ingot_copy_runtime takes CPU, NVRTC, and either LEAN or TASKS")
  endif()
  set(library ingot)
  if(arg_LEAN)
    set(library ingot_lean)
  endif()
  _ingot_copy_beside(${app} ${library})
  if(arg_TASKS)
    _ingot_copy_beside(${app} tasks)
  endif()
  if(arg_CPU)
    _ingot_copy_beside(${app} cpu)
  endif()
  if(arg_NVRTC)
    get_property(folder GLOBAL PROPERTY INGOT_NVRTC_FOLDER)
    file(GLOB files ${folder}/*nvrtc*)
    list(FILTER files INCLUDE REGEX "(nvrtc\\.so\\.[0-9]+|builtins\\.so\\.[0-9]+\\.[0-9]+|[0-9]\\.dll)$")
    if(NOT files)
      message(FATAL_ERROR "There is no NVRTC in '${folder}': install Ingot's component nvrtc")
    endif()
    add_custom_command(TARGET ${app} POST_BUILD VERBATIM
      COMMAND ${CMAKE_COMMAND} -E copy_if_different ${files} $<TARGET_FILE_DIR:${app}>)
  endif()
  set_property(TARGET ${app} APPEND PROPERTY BUILD_RPATH $ORIGIN)
  set_property(TARGET ${app} APPEND PROPERTY INSTALL_RPATH $ORIGIN)
endfunction()
