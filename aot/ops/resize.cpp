// Resize, one dimension at a time.
#include <cmath>

#include "aot/operators.h"

namespace ingot::aot {
namespace {

/// The scale is numerator / denominator, exactly.
struct Stretch {
  Sym length;
  Sym numerator;
  Sym denominator;
};

Stretch stretch_by(double scale, const Sym& size) {
  check(scale > 1e-6 && scale < 1e6, "the scale {} is out of range", scale);
  int64_t denominator = 1;
  for (scale = static_cast<float>(scale); scale != std::floor(scale); scale *= 2) denominator *= 2;
  const auto numerator = static_cast<int64_t>(scale);
  // Runtimes multiply in float32, where 0.7 × 10 is 7, and models are made to fit that. So allow
  // an inexact scale half of its last place.
  constexpr int64_t kInexact = 1 << 20;
  if (numerator >= kInexact)
    return {size * (2 * numerator + 1) / (2 * denominator), numerator, denominator};
  return {size * numerator / denominator, numerator, denominator};
}

class Resizer {
 public:
  explicit Resizer(Call& call) : graph_(call.graph()) {
    linear_ = call.choice("mode", {"nearest", "linear"}) == "linear";
    if (call.opset() < 11) return;
    coordinates_ = call.choice("coordinate_transformation_mode",
                               {"half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"});
    rounding_ =
        call.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"});
    call.choice("keep_aspect_ratio_policy", {"stretch"});
    call.only("antialias", 0);
    // These three change only the modes that were just refused.
    call.ignore("cubic_coeff_a");
    call.ignore("exclude_outside");
    call.ignore("extrapolation_value");
  }

  [[nodiscard]] Value along(Value x, int64_t axis, const Stretch& stretch) const {
    if (stretch.numerator == stretch.denominator) return x;
    const std::optional<Sym> factor = divide_exactly(stretch.numerator, stretch.denominator);
    if (factor && only_repeats()) return repeat(x, axis, *factor);

    const Value last = real(x->dim(axis) - 1);
    const Value place = minimum(maximum(source_place(x->dim(axis), stretch), real(0)), last);
    const auto read = [&](Value whole) { return take(x, axis, cast(whole, DType::Int64)); };
    if (!linear_) return read(nearest(place));
    check(is_float(x->type), "linear resizing takes floating-point input");
    const Value below = unary(Opcode::Floor, place);
    const Value weight = reshape(cast(place - below, arithmetic_type(x->type)),
                                 concatenated({stretch.length}, Shape(x->rank() - axis - 1, 1)));
    const Value first = widened(read(below));
    return cast(first + (widened(read(minimum(below + 1, last))) - first) * weight, x->type);
  }

 private:
  [[nodiscard]] Value real(const Sym& size) const {
    return cast(size_value(graph_, size), DType::Float32);
  }

  /// Whether a whole scale gives each element that many times.
  [[nodiscard]] bool only_repeats() const {
    if (linear_) return false;
    if (coordinates_ == "asymmetric") return rounding_ == "floor";
    return coordinates_ == "half_pixel" && rounding_.starts_with("round");
  }

  static Value repeat(Value x, int64_t axis, const Sym& factor) {
    Shape repeated = unsqueeze(x, axis + 1)->shape;
    repeated[axis + 1] = factor;
    Shape merged = x->shape;
    merged[axis] = merged[axis] * factor;
    return reshape(broadcast_to(unsqueeze(x, axis + 1), repeated), merged);
  }

  [[nodiscard]] Value source_place(const Sym& size, const Stretch& stretch) const {
    const Value place = cast(iota(graph_, {stretch.length}, 0), DType::Float32);
    if (coordinates_ == "align_corners")
      return place * real(size - 1) / real(max(stretch.length - 1, 1));
    const Value scale = real(stretch.numerator) / real(stretch.denominator);
    if (coordinates_ == "asymmetric") return place / scale;
    const Value centered = (place + 0.5) / scale - 0.5;
    return coordinates_ == "half_pixel" ? centered
                                        : centered * real(non_negative(stretch.length - 2));
  }

  [[nodiscard]] Value nearest(Value place) const {
    if (rounding_ == "round_prefer_floor") return unary(Opcode::Ceil, place - 0.5);
    if (rounding_ == "round_prefer_ceil") return unary(Opcode::Floor, place + 0.5);
    return unary(rounding_ == "floor" ? Opcode::Floor : Opcode::Ceil, place);
  }

  Graph& graph_;
  bool linear_ = false;
  std::string coordinates_ = "asymmetric";
  std::string rounding_ = "floor";
};

Value resize(Call& call) {
  Value x = call.input(0);
  const Resizer resizer(call);
  const Ints axes = checked_axes(call.list("axes", count_up(0, x->rank())), x->rank());
  const Value sizes = call.optional_input(3);
  const bool by_size = sizes && product(sizes->shape) != 0;
  const Syms lengths = by_size ? call.sizes(3) : Syms();
  const Reals scales = by_size ? Reals() : call.reals(call.opset() < 11 ? 1 : 2);
  check(lengths.size() + scales.size() == axes.size(), "it needs one scale or size for each axis");
  for (size_t i = 0; i < axes.size(); ++i) {
    const Sym size = x->dim(axes[i]);
    x = resizer.along(
        x, axes[i], by_size ? Stretch{lengths[i], lengths[i], size} : stretch_by(scales[i], size));
  }
  return x;
}

}  // namespace

Operators resize_operators() { return {{"Resize", resize}}; }

}  // namespace ingot::aot
