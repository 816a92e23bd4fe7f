#include "aot/operators.h"

namespace ingot::aot {

const Operators& all_operators() {
  static const Operators kTable = [] {
    Operators all;
    for (const auto family : {activation_operators,
                              arithmetic_operators,
                              attention_operators,
                              collective_operators,
                              control_operators,
                              conversion_operators,
                              convolution_operators,
                              detection_operators,
                              einsum_operators,
                              fourier_operators,
                              generator_operators,
                              indexing_operators,
                              linear_operators,
                              loss_operators,
                              microsoft_attention_operators,
                              microsoft_fusion_operators,
                              microsoft_grouped_attention_operators,
                              microsoft_quantized_operators,
                              microsoft_weight_operators,
                              ngram_operators,
                              normalization_operators,
                              packing_operators,
                              paging_operators,
                              pool_operators,
                              prefix_operators,
                              quantization_operators,
                              random_operators,
                              recurrent_operators,
                              reduction_operators,
                              resize_operators,
                              retired_operators,
                              sampling_operators,
                              scattering_operators,
                              sequence_operators,
                              shape_operators,
                              signal_operators,
                              slicing_operators,
                              sorting_operators,
                              tensorrt_nms_operators,
                              transposed_convolution_operators}) {
      all = concatenated(std::move(all), family());
    }
    std::ranges::sort(all, {}, &Operator::name);
    return all;
  }();
  return kTable;
}

const Operator& find_operator(const Layer& layer) {
  const bool is_standard = layer.domain.empty() || layer.domain == "ai.onnx";
  if (is_standard && (layer.opset < kOldestOpset || layer.opset > kNewestOpset)) {
    fail(Fault::Unsupported, "opset {} is not supported: export with one from {} to {}",
         layer.opset, kOldestOpset, kNewestOpset);
  }
  check(layer.output_count > 0, "a layer needs at least one output");
  // TensorRT finds its plugins by name alone, so exporters give them all sorts of domains.
  const bool has_no_domain = is_standard || layer.op.ends_with("_TRT");
  const std::string name = has_no_domain ? layer.op : layer.domain + "." + layer.op;
  const auto found = std::ranges::lower_bound(all_operators(), name, {}, &Operator::name);
  const bool is_plain = layer.op.find('.') == std::string::npos;
  if (found != all_operators().end() && found->name == name && is_plain) return *found;
  if (layer.domain == "com.microsoft.nchwc") {
    fail(Fault::Unsupported,
         "ONNX Runtime laid this model out for one processor, and the file does not say which: use "
         "the original, or save it at the level ORT_ENABLE_EXTENDED");
  }
  if (is_standard) {
    fail(Fault::Unsupported,
         "this operator is not supported: express it with those in docs/operators.md");
  }
  fail(Fault::Unsupported,
       "this operator of the domain '{}' is not supported: export with standard ONNX operators "
       "only, or add a plugin",
       layer.domain);
}

Values lower(Call& call) {
  return std::visit([&](auto lowering) { return Values{lowering(call)}; },
                    find_operator(call.layer()).lowering);
}

}  // namespace ingot::aot
