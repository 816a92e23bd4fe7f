// Layouts follow demand. A heavy kernel reads its operands straight from memory, along a given
// axis; that fixes how the value behind each operand is stored, with no copy between the two.
#pragma once

#include "ir/passes/views.h"
#include "jit/expand/expand.h"

namespace ingot::jit {

using namespace ir;  // NOLINT(google-build-using-namespace)

/// The last axis of `x`, which is the minor one of a row-major layout.
inline int64_t last_axis(Value x) { return std::max<int64_t>(x->rank() - 1, 0); }

/// A value that gets a row-major buffer of its own.
Value copy(Value x);

/// The parts of a value, each of its shape, from which codegen::Nibbles can be made.
struct Nibbles {
  Value codes;
  Value high;  ///< May be null.
  Value zero;
  Value scale;
  Value offset;
};

/// The factors of a value, each of its shape, from which codegen::BlockScales can be made.
struct ScaledCodes {
  Value codes;
  Value scales;
};

class Layouts {
 public:
  /// Tries to have `x` lie in memory so that it can be read along `axis` in aligned pieces of
  /// `width` elements. If the width is 1, elements need only be adjacent.
  bool try_demand(Value x, int64_t axis, int64_t width);
  /// `x`, or if that fails, a copy of it. What is expanded in registers needs no layout.
  Value demand(Value x, int64_t axis, int64_t width);

  /// Says that kernels compute `x` as they read it, although it is made of weights.
  void expand_in_registers(Value x, const std::optional<Nibbles>& nibbles = {}) {
    expanded_.emplace(x->digest, nibbles);
  }
  [[nodiscard]] bool is_expanded_in_registers(Value x) const {
    return expanded_.contains(x->digest);
  }
  [[nodiscard]] std::optional<Nibbles> nibbles_of(Value x) const {
    return is_expanded_in_registers(x) ? expanded_.at(x->digest) : std::nullopt;
  }

  /// Says that tensor cores take the operand `x` as these.
  void pass_as_codes(Value x, const ScaledCodes& parts) {
    expand_in_registers(x);
    scaled_.emplace(x->digest, parts);
  }
  [[nodiscard]] std::optional<ScaledCodes> scaled_codes_of(Value x) const {
    return scaled_.contains(x->digest) ? std::optional(scaled_.at(x->digest)) : std::nullopt;
  }

  /// Says that the product `x` rounds no more than its types do.
  void keep_exact(Value x) { exact_.insert(x->digest); }
  [[nodiscard]] bool is_exact(Value x) const { return exact_.contains(x->digest); }

  /// Says that the Reduce `x` sums small blocks of a product's result, as its epilogue could.
  void total_in_epilogue(Value x) { totals_.insert(x->digest); }
  [[nodiscard]] bool is_total_for_epilogue(Value x) const { return totals_.contains(x->digest); }

  /// Says that `x` is a frame's memory, whose strides the app decides. It meets no demand.
  void set_strides(Value x, Syms strides) { strides_[x->digest] = std::move(strides); }
  [[nodiscard]] bool has_strides(Value x) const { return strides_.contains(x->digest); }
  /// Empty if it is dense.
  [[nodiscard]] Syms strides_of(Value x) const {
    return has_strides(x) ? strides_.at(x->digest) : Syms();
  }

  /// The minor axis of a value that must be stored.
  [[nodiscard]] std::optional<int64_t> minor_axis(Value x) const;

 private:
  std::unordered_map<Digest, int64_t> demands_;
  std::unordered_map<Digest, Syms> strides_;
  std::unordered_map<Digest, std::optional<Nibbles>> expanded_;
  std::unordered_map<Digest, ScaledCodes> scaled_;
  std::unordered_set<Digest> exact_;
  std::unordered_set<Digest> totals_;
};

}  // namespace ingot::jit
