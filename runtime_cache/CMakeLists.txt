ingot_component(ingot_runtime_cache
  SOURCES *.cpp
  USES ingot_support
  HIDES ingot_uses_sqlite)
