# How every part of Ingot is compiled.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_OPTIMIZE_DEPENDENCIES ON)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

find_program(INGOT_CCACHE ccache)
if(INGOT_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_COMMAND} -E env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR}
      CCACHE_DEPEND=1 ${INGOT_CCACHE})
endif()

if(MSVC)
  add_compile_options(/bigobj /permissive- /utf-8 /Zc:preprocessor)
else()
  add_compile_options(-Wall -Wextra -Wpedantic -Wshadow $<$<BOOL:${INGOT_WERROR}>:-Werror>)
  # Arm's defaults differ, and an engine must get the same bytes on any machine.
  add_compile_options(-ffp-contract=off -fsigned-char)
endif()
if(WIN32)
  add_compile_definitions(NOMINMAX WIN32_LEAN_AND_MEAN)
  add_compile_definitions($<$<NOT:$<CXX_COMPILER_ID:Clang>>:_WIN32_WINNT=0x0A00>)  # Zig sets it.
endif()
if(MINGW)
  add_compile_options(-Wa,-mbig-obj)
  # No DLL of the compiler's need be shipped, and a stack is as large as on Linux.
  add_link_options(-static LINKER:--stack,8388608)
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  # GCC 12 reports these falsely inside std::string, std::variant and std::vector.
  add_compile_options(-Wno-restrict -Wno-maybe-uninitialized -Wno-array-bounds
                      -Wno-stringop-overflow -Wno-free-nonheap-object)
  if(CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 13)
    # It takes any call with a temporary argument for one that returns it.
    add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-Wno-dangling-reference>)
  endif()
  # A folder is one unit, so its files' local types are not in the main file.
  add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-Wno-subobject-linkage>)
  # Most files then compile before GCC has to collect its garbage.
  add_compile_options(--param=ggc-min-heapsize=524288)
endif()

# ingot_sources(TARGET pattern...)
# Adds the files that match. Most of a small file's compile time goes to its headers and their
# templates, so those of one call and one folder are compiled as one unit. Names in their anonymous
# namespaces must therefore differ. With TOGETHER, all folders make one unit.
function(ingot_sources target)
  cmake_parse_arguments(PARSE_ARGV 1 arg TOGETHER "" "")
  file(GLOB files RELATIVE ${PROJECT_SOURCE_DIR} CONFIGURE_DEPENDS ${arg_UNPARSED_ARGUMENTS})
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR})
  if(NOT INGOT_UNITY)
    list(TRANSFORM files PREPEND ${PROJECT_SOURCE_DIR}/)
    target_sources(${target} PRIVATE ${files})
    return()
  endif()
  while(files)
    list(GET files 0 first)
    cmake_path(GET first PARENT_PATH folder)
    set(together ${files})
    if(NOT arg_TOGETHER)
      list(FILTER together INCLUDE REGEX "^${folder}/[^/]+$")
    endif()
    list(REMOVE_ITEM files ${together})
    list(TRANSFORM together REPLACE ".+" "#include \"\\0\"  // NOLINT(bugprone-suspicious-include)\n")
    string(JOIN "" contents ${together})
    string(MAKE_C_IDENTIFIER ${first} name)
    set(unit ${PROJECT_BINARY_DIR}/units/${target}/${name}.cpp)
    file(CONFIGURE OUTPUT ${unit} CONTENT "${contents}")
    target_sources(${target} PRIVATE ${unit})
  endwhile()
endfunction()

# ingot_component(NAME SOURCES pattern... [USES target...] [HIDES target...])
# A static library whose headers are included from the project's root.
function(ingot_component name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;USES;HIDES")
  add_library(${name} STATIC)
  ingot_sources(${name} ${arg_SOURCES})
  target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_include_directories(${name} SYSTEM PRIVATE ${PROJECT_BINARY_DIR})
  target_link_libraries(${name} PUBLIC ${arg_USES} PRIVATE ${arg_HIDES})
endfunction()

# ingot_embed(TARGET OUTPUT file...)
# Writes OUTPUT, a list of {"name", "contents"} initializers, for the target to include.
function(ingot_embed target output)
  list(TRANSFORM ARGN PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/ OUTPUT_VARIABLE files)
  set(script ${PROJECT_SOURCE_DIR}/cmake/Embed.cmake)
  add_custom_command(
    OUTPUT ${output}
    COMMAND ${CMAKE_COMMAND} "-DFILES=${files}" -DOUTPUT=${output} -P ${script}
    DEPENDS ${files} ${script}
    VERBATIM)
  target_sources(${target} PRIVATE ${output})
endfunction()

# Apps bring their own SQLite, fmt and LLVM, so nothing but a C ABI is exported. And a library's calls
# of its own functions stay within it, whichever other is loaded.
set(INGOT_EXPORTS_ONLY_C
  LINKER:--version-script=${PROJECT_SOURCE_DIR}/api/exports.map LINKER:-Bsymbolic-functions)

# ingot_library(NAME part...)
# A shared library with a C ABI.
function(ingot_library name)
  add_library(${name} SHARED)
  target_include_directories(${name} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  target_compile_features(${name} INTERFACE cxx_std_20)
  target_link_libraries(${name} PRIVATE ${ARGN})
  if(WIN32)
    set_target_properties(${name} PROPERTIES PREFIX "" IMPORT_PREFIX "" IMPORT_SUFFIX .lib)
  else()
    # A compiling thread may outlive the last handle, so the library is never unloaded.
    target_link_options(${name} PRIVATE ${INGOT_EXPORTS_ONLY_C} LINKER:-z,nodelete
      $<$<NOT:$<BOOL:${INGOT_FUZZ}>>:LINKER:--no-undefined>)
    set_target_properties(${name} PROPERTIES SOVERSION 1)
  endif()
  if(INGOT_CPU_MODULE)
    add_dependencies(${name} ingot_cpu)
  endif()
endfunction()
