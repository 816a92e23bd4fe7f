ingot_component(ingot_jit
  SOURCES */*.cpp
  USES ingot_codegen ingot_runtime_cache
  HIDES ingot_uses_cuda)
