# Everything is header-only or linked statically, so that libingot needs only the C++ runtime.
# scripts/setup installs it all.

find_package(Threads REQUIRED)

function(ingot_header_library name header)
  find_path(INGOT_${name}_INCLUDE ${header} ${ARGN} REQUIRED)
  add_library(ingot_uses_${name} INTERFACE)
  target_include_directories(ingot_uses_${name} SYSTEM INTERFACE ${INGOT_${name}_INCLUDE})
endfunction()

function(ingot_static_library name header archive)
  ingot_header_library(${name} ${header})
  find_library(INGOT_${name}_LIBRARY NAMES lib${archive}.a ${archive} REQUIRED)
  target_link_libraries(ingot_uses_${name} INTERFACE ${INGOT_${name}_LIBRARY})
endfunction()

ingot_header_library(cli11 CLI/CLI.hpp)
ingot_header_library(flatbuffers flatbuffers/flatbuffers.h)
# It must be the headers' own, and some Python packages put another on the PATH.
file(REAL_PATH ${INGOT_flatbuffers_INCLUDE}/flatbuffers flatbuffers_headers)
find_program(INGOT_FLATC flatc HINTS ${flatbuffers_headers}/../../bin REQUIRED)
ingot_header_library(fmt fmt/format.h)
ingot_header_library(json nlohmann/json.hpp)
ingot_header_library(protozero protozero/pbf_reader.hpp)
ingot_header_library(spdlog spdlog/spdlog.h)
ingot_header_library(xxhash xxhash.h)
ingot_static_library(minizip minizip/unzip.h minizip)
ingot_static_library(pcre2 pcre2.h pcre2-8)
ingot_static_library(utf8proc utf8proc.h utf8proc)
find_library(INGOT_ZLIB_LIBRARY NAMES libz.a z REQUIRED)
target_link_libraries(ingot_uses_minizip INTERFACE ${INGOT_ZLIB_LIBRARY})
target_compile_definitions(ingot_uses_fmt INTERFACE FMT_HEADER_ONLY)
target_compile_definitions(ingot_uses_pcre2 INTERFACE PCRE2_CODE_UNIT_WIDTH=8 PCRE2_STATIC)
target_compile_definitions(ingot_uses_utf8proc INTERFACE UTF8PROC_STATIC)
target_compile_definitions(ingot_uses_spdlog INTERFACE SPDLOG_FMT_EXTERNAL)

if(INGOT_RUNTIME)
  ingot_static_library(speexdsp speex/speex_resampler.h speexdsp)
  ingot_static_library(sqlite sqlite3.h sqlite3)
  target_link_libraries(ingot_uses_sqlite INTERFACE ${CMAKE_DL_LIBS})

  # Headers only: the driver and NVRTC are opened at run time. They come from scripts/setup, a
  # toolkit or a wheel's build environment, and are fetched if none of those has them.
  set(INGOT_FETCHED ${PROJECT_SOURCE_DIR}/.deps)
  set(cuda_folders ENV CUDA_PATH /usr/local/cuda PATH_SUFFIXES include nvidia/cu13/include)
  find_path(INGOT_cuda_INCLUDE nvrtc.h HINTS ${INGOT_FETCHED}/cuda ${cuda_folders})
  if(NOT INGOT_cuda_INCLUDE OR EXISTS ${PROJECT_BINARY_DIR}/fetched)
    set(INGOT_FETCHED ${PROJECT_BINARY_DIR}/fetched)
    execute_process(COMMAND ${PROJECT_SOURCE_DIR}/scripts/fetch-nvrtc ${INGOT_FETCHED}
                    COMMAND_ERROR_IS_FATAL ANY)
  endif()
  ingot_header_library(cuda nvrtc.h HINTS ${INGOT_FETCHED}/cuda ${cuda_folders})
  ingot_header_library(nvtx nvtx3/nvToolsExt.h HINTS ${INGOT_cuda_INCLUDE})
  if(EXISTS ${INGOT_FETCHED}/nvrtc AND NOT CMAKE_CROSSCOMPILING)
    file(MAKE_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
    file(CREATE_LINK ${INGOT_FETCHED}/nvrtc ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/nvrtc SYMBOLIC)
    set_property(GLOBAL PROPERTY INGOT_NVRTC_FOLDER ${INGOT_FETCHED}/nvrtc)
  elseif(WIN32)
    set_property(GLOBAL PROPERTY INGOT_NVRTC_FOLDER ${INGOT_cuda_INCLUDE}/../nvrtc)
  else()
    set_property(GLOBAL PROPERTY INGOT_NVRTC_FOLDER ${INGOT_cuda_INCLUDE}/../lib64)
  endif()
endif()
