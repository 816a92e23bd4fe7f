ingot_component(ingot_aot
  SOURCES
    builder.cpp call.cpp operators.cpp
    onnx/reader.cpp onnx/scope.cpp onnx/structure.cpp onnx/tensor_decoder.cpp onnx/wire.cpp
    ops/activations.cpp ops/arithmetic.cpp ops/attention.cpp ops/convolution.cpp ops/einsum.cpp
    ops/generators.cpp ops/idioms.cpp ops/indexing.cpp ops/interpolation.cpp ops/linear.cpp
    ops/losses.cpp ops/normalization.cpp ops/pools.cpp ops/quantization.cpp ops/reductions.cpp
    ops/resize.cpp ops/sampling.cpp ops/shapes.cpp ops/signals.cpp ops/slicing.cpp
    ops/transposed_convolution.cpp ops/windows.cpp
    passes/optimize.cpp passes/patterns.cpp passes/precision.cpp passes/raise_attention.cpp
    passes/raise_norms.cpp passes/rounding.cpp
  USES ingot_ir
  HIDES ingot_uses_protozero)
