ingot_component(ingot_jit
  SOURCES
    assumptions.cpp bind.cpp branches.cpp cpu_compiler.cpp cut_chains.cpp evaluator.cpp formula.cpp
    fusion.cpp hazards.cpp invariance.cpp kernel_builder.cpp layouts.cpp lower.cpp
    lower_attention.cpp lower_norms.cpp lower_products.cpp
    merge_siblings.cpp narrow_products.cpp nvrtc.cpp packed_weights.cpp plan.cpp prologues.cpp
    script.cpp sliding_window.cpp storage.cpp stretch.cpp views.cpp
  USES ingot_aot ingot_codegen ingot_runtime_cache
  HIDES ingot_uses_cuda)
