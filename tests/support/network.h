// Small graphs with seeded data, whose right answers come from the reference interpreter.
#pragma once

#include <random>

#include "ir/engine/engine.h"
#include "ir/vocabulary/ops.h"
#include "runtime/exec/context.h"

namespace ingot::tests {

using namespace ir;  // NOLINT(google-build-using-namespace)

class Network {
 public:
  explicit Network(DType type = DType::Float32, uint64_t seed = 1)
      : type_(type), generator_(seed) {}

  /// From -1 to 1; or for an integer type, from 0 up to `limit`.
  Value input(Shape shape) { return input(std::move(shape), type_); }
  Value input(Shape shape, DType type, int64_t limit = 100);
  /// With these elements, repeated as needed.
  Value input(Shape shape, DType type, std::vector<Scalar> elements);
  /// Scaled for a sum over `fan_in` of them.
  Value weight(const Ints& shape, int64_t fan_in = 1);
  /// A weight of integers or codes, from 0 up to `limit`.
  Value codes(const Ints& shape, DType type, int64_t limit);
  /// A weight of any bytes, but that those at `exponents` in each block make its scales alike.
  Value blocks(int64_t count, int64_t bytes, const Ints& exponents);
  /// Gives its name.
  std::string output(Value value);

  /// A dynamic size, which takes each of `values` in turn.
  Sym size(const std::string& name, Ints values);
  void alias(const std::string& output, Value input);
  /// Converts a finished float32 network, which then counts as one of `type`.
  void lower_precision(DType type);
  /// Rounds the weights of a finished network's products.
  void quantize(DType codes);

  [[nodiscard]] DType type() const { return type_; }
  Graph& graph() { return engine_->graph; }
  [[nodiscard]] std::shared_ptr<const Engine> engine() const { return engine_; }

  /// One set of values for the dynamic sizes for each round.
  [[nodiscard]] std::vector<SymValues> rounds() const;
  std::vector<Tensor> make_inputs(const SymValues& sizes);

 private:
  struct Filling {
    int64_t limit;
    std::vector<Scalar> elements;
  };

  Value add_weight(const Tensor& tensor);
  Tensor random(DType type, const Ints& shape, double scale, int64_t limit);

  DType type_;
  std::mt19937_64 generator_;
  std::shared_ptr<Engine> engine_ = std::make_shared<Engine>();
  std::vector<Filling> fillings_;
  std::map<std::string, Ints> sizes_;
};

/// Empty if they agree: integers exactly, infinities and NaNs in the same places, and every other
/// element to within `tolerance` of its own size plus that of a typical one.
/// Results that are differences of larger numbers need the size of those, as `scale`.
std::string difference(const Tensor& actual, const Tensor& expected, double tolerance,
                       double scale = 0);

/// A few roundings to the type, or to tf32 on tensor cores.
double tolerance_for(DType type, const codegen::Target& target);

void set_inputs(runtime::Context& context, const std::vector<Tensor>& inputs);

/// One for each subgraph.
std::vector<jit::Plan> plans_of(const Network& network, const codegen::Target& target,
                                jit::Regime regime = {}, int threads = 1);

/// What the context's last subgraph would run now.
const runtime::Inference& inference_of(runtime::Context& context);

/// Runs every round in one context, and the last again with its special kernels. Gives the first
/// difference from the interpreter, or nothing.
std::string compare_with_interpreter(Network& network,
                                     const std::shared_ptr<runtime::Runtime>& runtime,
                                     double scale = 0);

}  // namespace ingot::tests
