ingot_component(ingot_jit
  SOURCES fuse/*.cpp lower/*.cpp
  USES ingot_codegen ingot_runtime_cache
  HIDES ingot_uses_cuda)
ingot_sources(ingot_jit TOGETHER compile/*.cpp expand/*.cpp schedule/*.cpp)
