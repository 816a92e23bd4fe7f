ingot_component(ingot_codegen
  SOURCES cpu/*.cpp
  USES ingot_ir)
ingot_sources(ingot_codegen TOGETHER *.cpp spec/*.cpp)
# Each family has a namespace of its own.
ingot_sources(ingot_codegen TOGETHER cuda/*.cpp cuda/*/*.cpp)

file(GLOB kernel_headers RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS cuda/*/*.cuh)
ingot_embed(ingot_codegen kernel_headers.inc ${kernel_headers})

if(INGOT_CPU_MODULE)
  add_subdirectory(llvm)
endif()
