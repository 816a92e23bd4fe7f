ingot_component(ingot_codegen
  SOURCES
    expr.cpp kernel.cpp lanes.cpp program.cpp specialize.cpp target.cpp
    cpu/arithmetic.cpp cpu/attention.cpp cpu/body.cpp cpu/foreign.cpp cpu/function.cpp
    cpu/loops.cpp cpu/matmul.cpp cpu/polynomials.cpp
    cuda/attention.cpp cuda/body.cpp cuda/boxes.cpp cuda/foreign.cpp cuda/functors.cpp
    cuda/halo_convolution.cpp cuda/headers.cpp cuda/loops.cpp cuda/matmul.cpp cuda/passes.cpp
    cuda/prologue.cpp cuda/source.cpp cuda/thin_matmul.cpp cuda/tiling.cpp cuda/tiling_cost.cpp
  USES ingot_ir)

file(GLOB kernel_headers RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS cuda/kernels/*.cuh)
ingot_embed(ingot_codegen kernel_headers.inc ${kernel_headers})

if(INGOT_CPU_MODULE)
  add_subdirectory(llvm)
endif()
