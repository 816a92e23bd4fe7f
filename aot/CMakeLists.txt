ingot_component(ingot_aot
  SOURCES
    branching.cpp builder.cpp builder_ports.cpp call.cpp compounds.cpp looping.cpp measuring.cpp
    network.cpp operators.cpp plugin.cpp plugin_words.cpp refit.cpp safetensors.cpp
    onnx/reader.cpp onnx/scope.cpp onnx/structure.cpp onnx/tensor_decoder.cpp onnx/wire.cpp
    ops/activations.cpp ops/arithmetic.cpp ops/attention.cpp ops/blocks.cpp ops/control.cpp
    ops/conversions.cpp ops/convolution.cpp ops/detection.cpp ops/einsum.cpp ops/fourier.cpp
    ops/generators.cpp ops/idioms.cpp ops/indexing.cpp ops/interpolation.cpp ops/linear.cpp
    ops/losses.cpp ops/microsoft_attention.cpp ops/microsoft_fusions.cpp ops/microsoft_weights.cpp
    ops/ngrams.cpp ops/normalization.cpp ops/packing.cpp ops/pools.cpp ops/prefixes.cpp
    ops/quantization.cpp ops/random.cpp ops/recurrent.cpp ops/reductions.cpp ops/resize.cpp
    ops/sampling.cpp ops/scattering.cpp ops/sequences.cpp ops/shapes.cpp ops/signals.cpp
    ops/slicing.cpp ops/sorting.cpp ops/transposed_convolution.cpp ops/windows.cpp
    passes/frames.cpp passes/grow_in_place.cpp passes/integer_rounding.cpp passes/optimize.cpp passes/patterns.cpp
    passes/port_types.cpp passes/precision.cpp passes/quantize.cpp passes/raise_attention.cpp
    passes/raise_norms.cpp passes/rounding.cpp
  USES ingot_ir
  HIDES ingot_uses_json ingot_uses_protozero)
