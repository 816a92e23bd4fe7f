// What an operator's lowering sees of its layer.
#pragma once

#include <set>

#include "aot/layer.h"
#include "ir/vocabulary/idioms.h"
#include "support/error.h"

namespace ingot::aot {

// Lowerings are written in the core graph's vocabulary.
using namespace ir;  // NOLINT(google-build-using-namespace)

class Builder;

class Call {
 public:
  /// `inputs` stand in for the layer's own.
  Call(Builder& builder, const Layer& layer, const Values& inputs, std::string name)
      : builder_(builder), layer_(layer), inputs_(inputs), name_(std::move(name)) {}

  [[nodiscard]] const Layer& layer() const { return layer_; }
  [[nodiscard]] int64_t opset() const { return layer_.opset; }
  [[nodiscard]] Graph& graph() const;

  Value input(size_t index);
  /// Null if it was left out.
  Value optional_input(size_t index);
  bool has_input(size_t index);
  /// The same as `optional_input`, but a constant of zeros comes as a literal, which a plan sees.
  Value zero_points(size_t index);
  /// It may be a sequence or an optional, which the others refuse.
  Value any_input(size_t index);
  /// One or more.
  Values inputs();
  /// The first so many, with a null for each that was left out.
  Values inputs_up_to(size_t count);

  // Inputs that decide shapes. What depends on data comes as data-dependent sizes.
  Syms numbers(size_t index);
  Sym number(size_t index);
  /// These must not be negative.
  Syms sizes(size_t index);
  Syms sizes_in(Value list);
  Sym size(size_t index);
  /// Counted from the front.
  Sym axis(size_t index, int64_t rank);
  /// Each element as a scalar, which is a literal if it is a constant.
  Values scalars(size_t index);

  [[nodiscard]] bool has(const std::string& name) const { return layer_.attributes.contains(name); }
  template <class T>
  T attribute(const std::string& name);
  int64_t integer(const std::string& name, int64_t otherwise) { return get(name, otherwise); }
  bool flag(const std::string& name, bool otherwise = false) {
    return integer(name, otherwise ? 1 : 0) != 0;
  }
  double real(const std::string& name, double otherwise) { return get(name, otherwise); }
  Ints list(const std::string& name, const Ints& otherwise) { return get(name, otherwise); }
  /// One of `supported`, of which the first is the default.
  std::string choice(const std::string& name, const Names& supported);
  /// Accepts an attribute that does not change the result.
  void ignore(const std::string& name) { read_.insert(name); }
  /// Fails if the attribute has another value than `supported`.
  void only(const std::string& name, int64_t supported);

  /// Zero stands for `otherwise` too.
  DType type(const std::string& name, DType otherwise);
  Subgraph subgraph(const std::string& name, int64_t input_count, int64_t least_outputs);
  /// A list that was an attribute until some opset, and has been an input since.
  std::optional<Syms> moved_list(const std::string& name, int64_t since, size_t index);

  /// The first output of another operator.
  Value lower_as(const std::string& op, const Values& inputs, const Attributes& attributes);
  /// The outputs of another operator, which gets the attributes that have not been read.
  Values hand_on(const std::string& op, const Values& inputs);
  Value constant(const Tensor& tensor);

  /// Fails if the lowering overlooked an input or an attribute, or gave too few outputs.
  [[nodiscard]] Values finish(Values outputs) const;

 private:
  template <class T>
  T get(const std::string& name, const T& otherwise) {
    return has(name) ? attribute<T>(name) : otherwise;
  }

  Values lower_other(Layer other);

  Builder& builder_;
  const Layer& layer_;
  const Values& inputs_;
  std::string name_;
  std::set<std::string> read_;
  size_t inputs_read_ = 0;
};

/// An axis counted from the front.
int64_t checked_axis(int64_t axis, int64_t rank);
Ints checked_axes(const Ints& axes, int64_t rank);
Syms checked_axes(Graph& graph, const Syms& axes, int64_t rank);

/// Each element of a tensor of fixed shape, as a scalar. Those that do not depend on data are
/// literals, or else arithmetic that the host can do, whatever the rest depend on.
Values elements_apart(Value x, const WeightReader& read);

/// A list of one value for each channel, shaped to broadcast against `x`, which is [N, C, ...].
Value per_channel(Value values, Value x);

}  // namespace ingot::aot
