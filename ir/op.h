// The operations of the core graph. A node adds its inputs, its type and its shape to one of these.
//
// Each lists its attributes in `fields`, which is all that hashing, printing, substitution and
// the engine file need. Names and the order of fields are stored in engines: add to the end.
#pragma once

#include <tuple>

#include "ir/composite_ops.h"
#include "ir/flow_ops.h"
#include "ir/opcode.h"
#include "ir/rank_ops.h"
#include "ir/sym.h"

namespace ingot::ir {

using Shape = Syms;

/// An element known at build time: an integer, which may depend on sizes, or a real number.
using Element = std::variant<Sym, double>;

// Sources

struct Input {
  static constexpr std::string_view kName = "input";
  std::string name;
  auto fields() { return std::tie(name); }
};

/// An entry of the engine's table of weights. Kernels never depend on its values.
struct Weight {
  static constexpr std::string_view kName = "weight";
  int64_t index = 0;
  auto fields() { return std::tie(index); }
};

/// A small tensor, or one element that fills any shape.
struct Literal {
  static constexpr std::string_view kName = "literal";
  std::vector<Element> elements;
  auto fields() { return std::tie(elements); }
};

/// Each element is its own index along `axis`.
struct Iota {
  static constexpr std::string_view kName = "iota";
  int64_t axis = 0;
  auto fields() { return std::tie(axis); }
};

// Views: they only move elements, so they become index arithmetic and cost no kernel.

struct Reshape {
  static constexpr std::string_view kName = "reshape";
  static auto fields() { return std::tie(); }
};

/// Repeats the dimensions that are 1. Keeps the rank.
struct Broadcast {
  static constexpr std::string_view kName = "broadcast";
  static auto fields() { return std::tie(); }
};

/// Dimension i of the result is dimension order[i] of the input.
struct Transpose {
  static constexpr std::string_view kName = "transpose";
  Ints order;
  auto fields() { return std::tie(order); }
};

/// y[i] = x[starts + i * steps]
struct Slice {
  static constexpr std::string_view kName = "slice";
  Syms starts;
  Ints steps;
  auto fields() { return std::tie(starts, steps); }
};

/// y[i] = x[i - before], or outside x, the second input, which is a scalar.
struct Pad {
  static constexpr std::string_view kName = "pad";
  Syms before;
  auto fields() { return std::tie(before); }
};

struct Concat {
  static constexpr std::string_view kName = "concat";
  int64_t axis = 0;
  auto fields() { return std::tie(axis); }
};

/// Sliding windows over the last dimensions: y[..., o, k] = x[..., o * strides + k * dilations].
/// A pool is a Reduce of this, and a convolution a MatMul.
struct Unfold {
  static constexpr std::string_view kName = "unfold";
  Ints strides;
  Ints dilations;
  auto fields() { return std::tie(strides, dilations); }
};

// Computations

/// All inputs have the result's shape.
struct Elementwise {
  static constexpr std::string_view kName = "elementwise";
  Opcode opcode = Opcode::Copy;
  auto fields() { return std::tie(opcode); }
};

/// (x, p, q, ...): y[i] = x[p[i], q[i], ...], with one int64 input of the result's shape for each
/// dimension of x. Negative positions count from the end; others out of range fail the run.
struct Gather {
  static constexpr std::string_view kName = "gather";
  static auto fields() { return std::tie(); }
};

/// (x, updates, p, q, ...): y = x, then y[p[i], q[i], ...] = updates[i].
struct Scatter {
  static constexpr std::string_view kName = "scatter";
  static auto fields() { return std::tie(); }
};

/// Combines along `axes`, which stay as dimensions of 1, with Add, Mul, Min or Max.
struct Reduce {
  static constexpr std::string_view kName = "reduce";
  Opcode combiner = Opcode::Add;
  Ints axes;
  auto fields() { return std::tie(combiner, axes); }
};

enum class Norm : uint8_t {
  Standard,    ///< (x - mean) / sqrt(variance + epsilon)
  Rms,         ///< x / sqrt(mean(x²) + epsilon)
  Softmax,     ///< exp(x) / sum(exp(x))
  LogSoftmax,  ///< x - log(sum(exp(x)))
};

/// Statistics are never narrower than float32.
struct Normalize {
  static constexpr std::string_view kName = "normalize";
  Norm norm = Norm::Standard;
  Ints axes;
  double epsilon = 0;
  auto fields() { return std::tie(norm, axes, epsilon); }
};

/// [..., M, K] × [..., K, N], with equal leading dimensions.
struct MatMul {
  static constexpr std::string_view kName = "matmul";
  static auto fields() { return std::tie(); }
};

/// [N, C, ...] by [M, C / groups, ...]. Padding is a Pad in front of it.
struct Conv {
  static constexpr std::string_view kName = "conv";
  Ints strides;
  Ints dilations;
  int64_t groups = 1;
  auto fields() { return std::tie(strides, dilations, groups); }
};

/// (Q [..., M, D], K [..., N, D], V [..., N, E]): softmax(Q Kᵀ · scale + bias) V. K and V may have
/// fewer heads than Q, along the axis before N: each then serves a group of adjacent ones.
///
/// A bias [..., M, N] may follow. It is an expression, which the kernel computes where it needs it.
/// Two int64 [..., 1, 1] may come last: the place of the first query among the keys, and the number
/// of keys that are valid. See AttentionInputs. Or an int32 hint may, which only the JIT adds.
struct Attention {
  static constexpr std::string_view kName = "attention";
  static constexpr int64_t kUnbounded = -1;

  double scale = 1;
  bool zero_if_masked = false;  ///< A row whose scores are all -∞ gives 0 rather than NaN.
  double cap = 0;  ///< If it is positive, a score is cap · tanh(score / cap) before its bias.
  // How many keys a query sees on each side of its own place. A causal mask has none after.
  int64_t keys_before = kUnbounded;
  int64_t keys_after = kUnbounded;
  auto fields() { return std::tie(scale, zero_if_masked, cap, keys_before, keys_after); }
};

/// A plugin: CUDA C++ that runs once for each of `threads`. Its outputs lie end to end in the
/// result, which is a list.
struct Custom {
  static constexpr std::string_view kName = "custom";
  std::string name;
  std::string body;
  /// What the body calls its inputs, outputs, integers and reals, with commas between them.
  std::string variables;
  Sym threads;
  Ints ranks;       ///< Of the outputs.
  Syms dimensions;  ///< Theirs, one after another.
  Syms integers;
  std::vector<double> reals;
  auto fields() {
    return std::tie(name, body, variables, threads, ranks, dimensions, integers, reals);
  }

  [[nodiscard]] std::vector<Shape> output_shapes() const;
};

/// A value of a builder that is made of several tensors. No engine has one: see aot/compounds.h.
struct Compound {
  static constexpr std::string_view kName = "compound";
  enum class Kind : uint8_t { List, Packed, Optional, Either };
  Kind kind = Kind::List;
  Sym detail{};
  auto fields() { return std::tie(kind, detail); }
};

using Op =
    std::variant<Input, Weight, Literal, Iota, Reshape, Broadcast, Transpose, Slice, Pad, Concat,
                 Unfold, Elementwise, Gather, Scatter, Reduce, Normalize, MatMul, Conv, Attention,
                 Sort, Scan, Compact, Nms, Fft, Recurrence, Sample, RoiAlign, Dequantize,
                 DecodeBlocks, PagedAttention, Custom, Compound, Constraint, flow::Measure,
                 flow::Draw, flow::Branch, flow::Merge, flow::Loop, flow::Carried, flow::Repeat,
                 flow::Final, flow::Trim, flow::Collective, flow::Shard>;

/// An attribute of any operation, in one form.
struct Field {
  std::vector<Element> elements;
  std::string text;
};

std::string_view name_of(const Op& op);
std::vector<Field> fields_of(Op op);
/// The inverse of the two above. Fails for a name or fields that no operation has.
Op make_op(std::string_view name, const std::vector<Field>& fields);

}  // namespace ingot::ir
