# Writes share/ingot/NOTICES.txt: the licence of Ingot, and of all that is compiled into it or shipped
# with it. The texts are those of the packages that the code came from.

set(INGOT_NOTICES ${PROJECT_BINARY_DIR}/share/ingot/NOTICES.txt)
file(WRITE ${INGOT_NOTICES} "Ingot holds or uses the following. Not all of them are in each of its files.\n")

function(ingot_notice title file)
  if(NOT EXISTS "${file}")
    message(WARNING "The licence of ${title} is not in '${file}': add it to ${INGOT_NOTICES} by hand")
    return()
  endif()
  file(READ ${file} text)
  file(APPEND ${INGOT_NOTICES} "\n\n======== ${title} ========\n\n${text}")
endfunction()

function(ingot_package_notices)
  foreach(pair IN LISTS ARGN)
    string(REPLACE = ";" pair "${pair}")
    list(POP_FRONT pair title package)
    ingot_notice("${title}" /usr/share/doc/${package}/copyright)
  endforeach()
endfunction()

ingot_notice("Ingot, and all below that names the Apache License 2.0" ${PROJECT_SOURCE_DIR}/LICENSE)
ingot_package_notices(CLI11=libcli11-dev FlatBuffers=libflatbuffers-dev fmt=libfmt-dev
  "JSON for Modern C++=nlohmann-json3-dev" MiniZip=libminizip-dev PCRE2=libpcre2-dev
  protozero=libprotozero-dev spdlog=libspdlog-dev utf8proc=libutf8proc-dev xxHash=libxxhash-dev
  zlib=zlib1g-dev)
if(INGOT_RUNTIME)
  ingot_package_notices(SpeexDSP=libspeexdsp-dev SQLite=libsqlite3-dev)
  # They come from NVIDIA's wheels, or from a toolkit.
  foreach(part nvrtc nvtx)
    file(GLOB found ${INGOT_FETCHED}/cuda/nvidia*_${part}-*/licenses/*
      ${INGOT_cuda_INCLUDE}/../../../nvidia*_${part}-*/licenses/* /usr/share/doc/cuda-${part}-*/copyright)
    list(APPEND found ${INGOT_cuda_INCLUDE}/../EULA.txt)
    list(GET found 0 found)
    string(TOUPPER ${part} part)
    ingot_notice("NVIDIA's ${part}" ${found})
  endforeach()
endif()
if(INGOT_CPU_MODULE)
  ingot_package_notices(LLVM=llvm-19-dev Zstandard=libzstd-dev)
endif()
if(MINGW)
  ingot_package_notices(MinGW-w64=mingw-w64-common)
endif()
