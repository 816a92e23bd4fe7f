ingot_component(ingot_runtime
  SOURCES *.cpp
  USES ingot_jit
  HIDES ingot_uses_cuda)
