// The layers that decoders share. Products run in the weights' type, and all else in float32.
#pragma once

#include "tasks/checkpoints/adapter.h"
#include "tasks/checkpoints/network.h"
#include "tasks/llm/rotary.h"

namespace ingot::tasks {

/// In tokens. A page of keys is long enough for the longest step of attention.
constexpr int64_t kPageSize = 128;

/// Layers by their checkpoint's names. Activations are [batch, tokens, features].
class Layers {
 public:
  Layers(Checkpoint& checkpoint, ingot_type type, const Adapter* adapter = nullptr)
      : checkpoint_(checkpoint), type_(type), adapter_(adapter) {}

  Network& network() { return network_; }
  Checkpoint& checkpoint() { return checkpoint_; }
  [[nodiscard]] ingot_type type() const { return type_; }
  /// Whether it took the adapter's factors for this layer.
  [[nodiscard]] bool has_adapted(const std::string& layer) const {
    return adapted_.contains(layer);
  }

  /// In float32.
  Term vector(const std::string& name, const Shape& shape);
  Term embed(Term ids, const std::string& layer, int64_t rows, int64_t width);
  /// `is_by_columns` says that the checkpoint has a column for each output.
  Term linear(Term x, const std::string& layer, int64_t inputs, int64_t outputs,
              bool has_bias = false, bool is_by_columns = false);
  Term rms_norm(Term x, const std::string& layer, int64_t width, double epsilon, double offset);
  Term layer_norm(Term x, const std::string& layer, int64_t width, double epsilon);

 private:
  Term multiply(Term x, Term matrix);

  Checkpoint& checkpoint_;
  ingot_type type_;
  const Adapter* adapter_;
  Network network_;
  std::set<std::string> adapted_;
};

struct AttentionSettings {
  int64_t key_heads;
  int64_t head_size;
  double scale;
  double cap = 0;
  int64_t window = 0;
  Term sinks{};
};

/// The inputs of a decoder, and its paged caches. docs/llm.md describes them.
class Decoder {
 public:
  Decoder(Network& network, ingot_type type, int64_t cache_bits);

  [[nodiscard]] Term tokens() const { return tokens_; }
  [[nodiscard]] Term positions() const { return positions_; }

  /// Heads are [batch, tokens, heads, size].
  Term rotate(Term heads, int64_t head_size, const Rotary& rotary);
  /// It writes the new keys and values into the layer's caches. It gives the heads side by side.
  Term attend(int64_t layer, Term q, Term k, Term v, const AttentionSettings& settings);
  /// Of the tokens whose logits are wanted.
  [[nodiscard]] Term wanted(Term x) const;

 private:
  Term write(const std::string& name, ingot_type type, const Shape& each, Term rows);
  Term cached(const std::string& name, Term rows, const AttentionSettings& settings);

  Network& network_;
  ingot_type type_;
  int64_t cache_bits_;
  Term tokens_;
  Term starts_;
  Term pages_;
  Term last_;
  Term positions_;
  Term slots_;
  Term is_long_;
  std::vector<std::pair<Rotary, std::array<Term, 2>>> turns_;  ///< Cosines and sines.
};

}  // namespace ingot::tasks
