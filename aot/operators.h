// The table of operators. A new one is a function and a line in its family's file, under ops/.
#pragma once

#include "aot/call.h"

namespace ingot::aot {

struct Operator {
  std::string_view name;  ///< After its domain and a dot, unless that is the default one.
  std::variant<Value (*)(Call&), Values (*)(Call&)> lowering;
  std::string_view note{};  ///< For the manual: a limit, or a cost that users would not expect.
};

using Operators = std::vector<Operator>;

Operators activation_operators();
Operators arithmetic_operators();
Operators attention_operators();
Operators collective_operators();
Operators control_operators();
Operators conversion_operators();
Operators convolution_operators();
Operators detection_operators();
Operators einsum_operators();
Operators fourier_operators();
Operators generator_operators();
Operators indexing_operators();
Operators linear_operators();
Operators loss_operators();
Operators microsoft_attention_operators();
Operators microsoft_fusion_operators();
Operators microsoft_grouped_attention_operators();
Operators microsoft_quantized_operators();
Operators microsoft_weight_operators();
Operators ngram_operators();
Operators normalization_operators();
Operators packing_operators();
Operators paging_operators();
Operators pool_operators();
Operators prefix_operators();
Operators quantization_operators();
Operators random_operators();
Operators recurrent_operators();
Operators reduction_operators();
Operators resize_operators();
Operators retired_operators();
Operators sampling_operators();
Operators scattering_operators();
Operators sequence_operators();
Operators shape_operators();
Operators signal_operators();
Operators slicing_operators();
Operators sorting_operators();
Operators tensorrt_nms_operators();
Operators transposed_convolution_operators();

/// In alphabetical order.
const Operators& all_operators();

/// Fails, with the cure, unless the layer's operator, domain and opset are supported.
const Operator& find_operator(const Layer& layer);

/// Adds the nodes that compute the layer's outputs.
Values lower(Call& call);

}  // namespace ingot::aot
