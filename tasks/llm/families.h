// What sets each family of language models apart from a Llama.
#pragma once

#include "tasks/checkpoints/checkpoint.h"
#include "tasks/llm/rotary.h"

namespace ingot::tasks {

struct Experts {
  int64_t count = 0;
  int64_t chosen = 0;  ///< By each token.
  int64_t inner = 0;
  bool shares_add_up = true;  ///< The softmax is over those that were chosen, and not over all.
  /// As in gpt-oss: biases, a clamp at this limit, and gates interleaved with what they gate.
  double limit = 0;
  double sharpness = 1;
};

struct Block {
  int64_t window = 0;  ///< Zero if attention sees the whole text.
  std::optional<Rotary> rotary{};
  bool has_experts = false;
};

struct Architecture {
  int64_t words = 0;
  int64_t positions = 0;
  int64_t width = 0;
  int64_t inner = 0;
  int64_t heads = 0;
  int64_t key_heads = 0;
  int64_t head_size = 0;
  double epsilon = 0;
  std::vector<Block> blocks{};
  Experts experts{};

  bool is_gpt2 = false;  ///< It shares only attention with the others.
  bool is_tied = false;
  bool biases_queries = false;  ///< And keys and values.
  bool biases_attention = false;
  bool biases_mlp = false;
  bool normalizes_heads = false;
  bool normalizes_results = false;  ///< Of attention and of the MLP, before they are added.
  bool has_sinks = false;
  bool outgrows_float16 = false;
  std::string gelu{};      ///< ONNX's word for its form. Empty for SiLU.
  double norm_offset = 0;  ///< It is added to each norm's weights.

  double embedding_scale = 1;
  double attention_scale = 1;
  double residual_scale = 1;
  double logit_scale = 1;
  double attention_cap = 0;
  double logit_cap = 0;
};

/// It refuses the settings by which `transformers` would make any family another model. Of a model
/// that also sees pictures, it leaves the part for text in the checkpoint.
Architecture read_architecture(Checkpoint& checkpoint);

}  // namespace ingot::tasks
