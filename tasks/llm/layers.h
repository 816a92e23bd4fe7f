// Layers by their checkpoint's names. Products run in the weights' type, and all else in float32.
#pragma once

#include "tasks/checkpoints/adapter.h"
#include "tasks/checkpoints/network.h"

namespace ingot::tasks {

struct Linear {
  std::string name;
  int64_t inputs;
  Ints outputs;  ///< One layer may have several results, side by side.
  bool has_bias = false;
  bool is_by_columns = false;  ///< The checkpoint has a column for each output.
};

/// Activations are [batch, tokens, features]. Several ranks share the work as in Megatron-LM: one
/// layer spreads its outputs over them, and the next collects its inputs from them.
class Layers {
 public:
  Layers(Checkpoint& checkpoint, ingot_type type, const Adapter* adapter = nullptr,
         int64_t ranks = 1)
      : checkpoint_(checkpoint), type_(type), adapter_(adapter), network_(ranks) {}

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
  /// Each rank does all of it.
  Term linear(Term x, const Linear& layer);
  /// Gives the rank's own part of each result.
  std::vector<Term> spread(Term x, const Linear& layer);
  /// Takes the rank's own part of the inputs, and gives all ranks the whole result.
  Term collect(Term x, const Linear& layer);
  Term rms_norm(Term x, const std::string& layer, int64_t width, double epsilon, double offset);
  Term layer_norm(Term x, const std::string& layer, int64_t width, double epsilon);

 private:
  /// Each matrix has a row for each of its outputs. Those that the layer lacks are empty.
  struct Weights {
    std::string name;
    Term matrix{};
    Term order{};  ///< Of the inputs that its columns are for.
    Term lora_down{};
    Term lora_up{};
    Term bias{};
  };

  Weights weights_of(const Linear& layer);
  Term multiply(Term x, Term matrix);
  /// `in_order` is `x` as the matrix wants it.
  Term product(Term x, Term in_order, const Weights& weights);
  Term apply(Term x, const Weights& weights);

  Checkpoint& checkpoint_;
  ingot_type type_;
  const Adapter* adapter_;
  Network network_;
  std::set<std::string> adapted_;
};

}  // namespace ingot::tasks
