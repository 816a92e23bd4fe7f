// Turns an element of a value into an expression for one kernel, working back through views and
// elementwise nodes to the values that are in memory.
#pragma once

#include "codegen/spec/kernel.h"
#include "ir/passes/views.h"

namespace ingot::jit {

using namespace ir;  // NOLINT(google-build-using-namespace)

/// The values that have buffers.
struct Memory {
  NodeMap<bool> is_stored;
  /// Concats that no one kernel makes: each input is written into its place by its own.
  NodeMap<bool> is_assembled;
  /// Values that the kernel of their group writes into such a Concat. Others get a kernel for it.
  NodeMap<bool> is_written_in_place;
  /// For such a Concat that is the start of a longer one: that one, in whose buffer it lies.
  NodeMap<Value> host;
  NodeMap<int64_t> minor_axis;  ///< Known from when the kernel that writes the value is built.
  NodeMap<int64_t> spare;       ///< Elements after each run along that axis, which align the next.
  NodeMap<Syms> strides;        ///< Empty if it is dense.
  NodeMap<bool> is_narrowed;    ///< The build chose its type, so it must not overflow unheard.
  /// The users by way of which its buffer is read.
  NodeMap<Values> read_through;
};

/// What a kernel reports: a position of `node` that is out of range, or else its overflow.
struct Check {
  Value node;
  bool is_of_position;

  bool operator==(const Check&) const = default;
};

class Evaluator {
 public:
  using Expr = codegen::Expr;

  explicit Evaluator(const Memory& memory) : memory_(memory) {}

  /// Loads the element, or computes it if `x` is not stored.
  Expr read(Value x, const Place& place);
  /// The same, where the place's positions are checked even if the value does not depend on them.
  Expr read_checked(Value x, const Place& place);
  Expr compute(Value x, const Place& place);
  /// An Elementwise node, given its operands.
  Expr apply(Value x, codegen::Exprs operands);

  /// Of an element of a stored value, or of a view of one.
  codegen::Address address(Value x, const Place& place);
  codegen::Store store(Value x, const Place& place, Expr value);
  /// Readies an element of `x` to be rounded to its type. Gives the fault if that may overflow.
  codegen::FaultNumber watch_rounding(Value x, Expr& value);
  /// Where in its first input a Gather reads, or a Scatter writes, for this place of its positions.
  /// For a Sample, the index ends before the first real position.
  Place locate(Value x, const Place& place);

  /// The values that the kernel's buffers hold.
  [[nodiscard]] const Values& buffers() const { return buffers_; }
  /// The nodes that were computed, some more than once.
  [[nodiscard]] const Values& credited() const { return credited_; }
  void credit(Value x) { credited_.push_back(x); }
  [[nodiscard]] const std::vector<Check>& checks() const { return checks_; }

 private:
  Expr make(codegen::ExprNode::Kind kind, DType type, codegen::Exprs operands = {}) const;
  Expr choose(const Sym& condition, const Expr& a, const Expr& b) const;
  [[nodiscard]] codegen::Exprs positions_in(const Syms& syms) const;

  codegen::FaultNumber number_of(const Check& check);
  Expr narrow(const Expr& wide, DType type);

  Expr compute_literal(Value x, const Place& place) const;
  Expr compute_pad(Value x, const Place& place);
  Expr compute_concat(Value x, const Place& place);

  const Memory& memory_;
  Values buffers_;
  Values credited_;
  std::vector<Check> checks_;
  std::unordered_map<Digest, Expr> unrounded_;  ///< What `narrow` was given, by what it gave.
  std::unordered_map<Digest, Expr> known_;
  std::unordered_map<Digest, std::string> position_names_;
  std::map<std::string, Expr> positions_;
};

}  // namespace ingot::jit
