ingot_component(ingot_codegen
  SOURCES *.cpp cpu/*.cpp cuda/*.cpp cuda/*/*.cpp spec/*.cpp
  USES ingot_ir)

file(GLOB kernel_headers RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS cuda/*/*.cuh)
ingot_embed(ingot_codegen kernel_headers.inc ${kernel_headers})

if(INGOT_CPU_MODULE)
  add_subdirectory(llvm)
endif()
