ingot_component(ingot_runtime
  SOURCES */*.cpp device/*/*.cpp
  USES ingot_jit
  HIDES ingot_uses_cuda)
