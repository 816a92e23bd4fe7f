ingot_component(ingot_aot
  SOURCES *.cpp onnx/*.cpp ops/*.cpp passes/*.cpp
  USES ingot_ir
  HIDES ingot_uses_json ingot_uses_protozero)
