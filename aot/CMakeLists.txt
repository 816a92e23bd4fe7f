ingot_component(ingot_aot
  SOURCES *.cpp */*.cpp
  USES ingot_ir
  HIDES ingot_uses_protozero)
