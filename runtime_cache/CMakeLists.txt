ingot_component(ingot_runtime_cache
  SOURCES cache.cpp database.cpp location.cpp store.cpp
  USES ingot_support
  HIDES ingot_uses_sqlite)
