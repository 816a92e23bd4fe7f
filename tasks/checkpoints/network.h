// The builder, in a notation that models are short in.
#pragma once

#include "ingot/builder.hpp"
#include "tasks/checkpoints/matrix.h"

namespace ingot::tasks {

class Network;
using Attributes = std::vector<Attribute>;

/// Something that a network computes. An empty one is an optional input left out.
struct Term {
  Network* network = nullptr;
  Value value{};

  explicit operator bool() const { return network != nullptr; }

  /// An operator whose first input this is.
  [[nodiscard]] Term then(const std::string& op, const std::vector<Term>& more = {},
                          const Attributes& attributes = {}) const;
  [[nodiscard]] Term as(ingot_type type) const;
  /// A 0 keeps a dimension, and a -1 takes what is left.
  [[nodiscard]] Term reshaped(const Shape& shape) const;
  [[nodiscard]] Term unsqueezed(const Ints& axes) const;
  [[nodiscard]] Term permuted(const Ints& order) const;
  [[nodiscard]] Term sliced(int64_t axis, int64_t start, int64_t end, int64_t step = 1) const;
  /// The axis stays, as a dimension of 1.
  [[nodiscard]] Term reduced(const std::string& op, int64_t axis) const;
  /// Its dimensions [first, end), as a list.
  [[nodiscard]] Term sizes(int64_t first, int64_t end) const;
  /// 0, 1, ... for each place along the axis.
  [[nodiscard]] Term places(int64_t axis) const;
  /// Rows of this table. A negative place is out of range, where ONNX would count it from the end.
  [[nodiscard]] Term rows(Term places, const std::string& name) const;

  // Among the network's ranks. With one, they change nothing.

  /// The rank's own among equal parts.
  [[nodiscard]] Term shard(int64_t axis) const;
  [[nodiscard]] Term all_gathered(int64_t axis) const;
  [[nodiscard]] Term all_reduced() const;
  /// The first rank's. Others may have rounded otherwise, which must not change a choice.
  [[nodiscard]] Term agreed() const;
};

inline Term operator+(Term a, Term b) { return a.then("Add", {b}); }
inline Term operator-(Term a, Term b) { return a.then("Sub", {b}); }
inline Term operator*(Term a, Term b) { return a.then("Mul", {b}); }
inline Term operator/(Term a, Term b) { return a.then("Div", {b}); }
inline Term operator<(Term a, Term b) { return a.then("Less", {b}); }
inline Term operator<=(Term a, Term b) { return a.then("LessOrEqual", {b}); }
inline Term operator&(Term a, Term b) { return a.then("And", {b}); }
inline Term where(Term test, Term a, Term b) { return test.then("Where", {a, b}); }
// These take float32.
Term operator+(Term a, double b);
Term operator*(Term a, double b);

class Network {
 public:
  static constexpr int64_t kAny = INGOT_DYNAMIC;

  explicit Network(int64_t ranks = 1) : ranks_(ranks) {}
  Network(const Network&) = delete;
  Network& operator=(const Network&) = delete;

  Builder& builder() { return builder_; }
  [[nodiscard]] int64_t ranks() const { return ranks_; }
  Term input(const std::string& name, ingot_type type, const Shape& shape,
             const std::vector<std::string>& labels = {});
  void output(const std::string& name, Term x) { builder_.output(name, x.value); }

  Term real(double x);
  Term integer(int64_t x);
  Term list(const Ints& numbers);
  Term constant(const std::string& name, const TensorView& view) {
    return {this, builder_.constant(name, view)};
  }

  /// Its values are read by `finish`. A real one is converted to `type`.
  Term weight(const std::string& name, const StoredTensor& tensor, ingot_type type = 0);
  /// With its last dimension for the inputs, as `type`.
  Term matrix(const std::string& layer, const Matrix& stored, ingot_type type);

  /// An operator may have its domain before it, with a dot.
  std::vector<Term> add_many(size_t outputs, const std::string& op, const std::vector<Term>& inputs,
                             const Attributes& attributes = {});
  Term add(const std::string& op, const std::vector<Term>& inputs,
           const Attributes& attributes = {}) {
    return add_many(1, op, inputs, attributes).front();
  }
  /// The layers that follow have this name, which plans and errors show.
  void name_layers(std::string name) { name_ = std::move(name); }

  /// `options` are those of a build.
  Engine finish(const Options& options);

 private:
  int64_t ranks_;
  Builder builder_;
  std::string name_;
  StoredTensors pending_;
  std::map<std::string, Term> weights_;
};

/// Refits a few at a time, so that they are not all in memory twice.
Engine filled_with(Engine engine, const StoredTensors& tensors);

/// The option `dtype`, or else `usual`.
ingot_type product_type(const std::optional<std::string>& name, ingot_type usual);

}  // namespace ingot::tasks
