ingot_component(ingot_runtime
  SOURCES exec/*.cpp tools/*.cpp
  USES ingot_jit
  HIDES ingot_uses_cuda)
ingot_sources(ingot_runtime TOGETHER device/*.cpp device/*/*.cpp)
ingot_sources(ingot_runtime TOGETHER kernels/*.cpp memory/*.cpp ranks/*.cpp)
