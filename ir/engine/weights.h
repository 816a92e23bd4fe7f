// The values of an engine's weights: reading, rounding, replacing and making them up.
#pragma once

#include <functional>

#include "ir/engine/engine.h"
#include "ir/passes/rewrite.h"
#include "ir/tensor.h"

namespace ingot::ir {

// Rounds float32 weights to a 16-bit type, fast enough for billions of them.

/// Whether the largest finite magnitude is zero or a normal number of `type`. If so, no element
/// overflows, and what underflows is negligible beside it.
bool fits(const Tensor& weight, DType type);

/// Each element is what `convert` gives.
Tensor rounded(const Tensor& weight, DType type);

// Rounds a weight to the nearest codes, fast enough for billions of elements.

constexpr int64_t kBlockOfFourBits = 32;
constexpr int64_t kBlockOfNvfp4 = 16;
constexpr double kLargestFloat8 = 448;  ///< Of float8e4m3fn.
constexpr double kLargestFloat4 = 6;

/// A weight as [outer, length, inner]. Its parts have a row for each place of the outer and inner.
struct Rows {
  explicit Rows(const Quantized& format);
  [[nodiscard]] int64_t count() const { return outer * inner; }

  int64_t outer;
  int64_t length;
  int64_t inner;
};

/// Gives the parts of a weight that has the format's type and shape, and sets the format's error.
///
/// With 8 bits, codes are int8, or float8e4m3fn if `codes` says so, and each row has one float32
/// scale. With 4 bits, each block has a scale of the weight's type and a zero point, and two codes
/// or zero points share a byte. NVFP4's blocks have a float8e4m3fn scale, and its rows a float32.
std::vector<Tensor> round_to_codes(const Tensor& weight, const std::string& name, DType codes,
                                   Quantized& format);

/// Makes up values for a stripped weight, and passes them to `write` piece by piece. They depend
/// on the seed alone, are never zero, and are small enough that activations stay finite.
void invent_weight(const Tensor& weight, uint64_t seed, const std::function<void(Bytes)>& write);

// New values for an engine's weights, by the names that the model gave them.

using NamedTensors = std::map<std::string, Tensor>;

struct RefitOptions {
  bool ignore_unknown = false;
  bool partial = true;  ///< Weights that are not given keep their values.
};

/// A copy that shares the weights, with its graph rewritten.
Engine rewritten(const Engine& engine, const Rewriter::Rule& rule);

/// Floating-point values are rounded to the weight's type. It fails, listing all that is wrong,
/// unless every tensor can be used and one is. Those of a lazy file need not have been fetched.
Engine refit(const Engine& engine, const NamedTensors& given, const RefitOptions& options);

// The safetensors format: the length of a JSON header, that header, and then the elements.

bool looks_like_safetensors(Bytes file);

/// The elements stay in `file`, and are not fetched. Errors speak of it as `name`.
NamedTensors read_safetensors(const SharedBytes& file, const std::string& name);

}  // namespace ingot::ir
