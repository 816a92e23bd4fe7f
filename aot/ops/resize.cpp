// Resize: as a Sample if it blends the pixels of an image, and else one dimension at a time.
#include <cmath>

#include "aot/operators.h"
#include "ir/vocabulary/flow.h"
#include "ir/vocabulary/interpolation.h"

namespace ingot::aot {
namespace {

/// The scale is numerator / denominator, exactly.
struct Stretch {
  int64_t axis = 0;
  Sym length;
  Sym numerator;
  Sym denominator;
  Value scale{};            ///< If data gives it. The fraction is then a little less.
  bool is_rounded = false;  ///< It may be the nearest float32 to what is meant, as for 0.6.
};

/// The places (step · i + start) / divisor.
struct Ramp {
  Sym step;
  Sym start;
  Sym divisor;
};

using Stretches = std::vector<Stretch>;

Stretch stretch_by(double scale, Value x, int64_t axis) {
  check(scale > 1e-6 && scale < 1e6, "the scale {} is out of range", scale);
  int64_t denominator = 1;
  for (scale = static_cast<float>(scale); scale != std::floor(scale); scale *= 2) denominator *= 2;
  const auto numerator = static_cast<int64_t>(scale);
  // Runtimes multiply in float32, where 0.7 × 10 is 7, and models are made to fit that. So allow
  // an inexact scale half of its last place.
  constexpr int64_t kInexact = 1 << 20;
  const bool is_rounded = numerator >= kInexact;
  const Sym length = is_rounded ? x->dim(axis) * (2 * numerator + 1) / (2 * denominator)
                                : x->dim(axis) * numerator / denominator;
  return {axis, length, numerator, denominator, {}, is_rounded};
}

Stretch stretch_by(Value scale, Value x, int64_t axis) {
  check(is_float(scale->type), "its scales must be reals");
  if (const std::optional<double> known = uniform_value(scale)) return stretch_by(*known, x, axis);
  scale = cast(scale, DType::Float32);
  const Sym length = measured(size_like(scale, x->dim(axis)) * scale);
  x->graph->require(non_negative(length), "a scale is negative");
  const Sym brief = abbreviated(*x->graph, length);
  return {axis, brief, brief, x->dim(axis), scale, true};
}

Stretches stretches_by(const Values& scales, Value x, const Ints& axes) {
  check(scales.size() == axes.size(), "it needs one scale for each axis");
  return transformed(count_up(0, std::ssize(axes)),
                     [&](int64_t i) { return stretch_by(scales[i], x, axes[i]); });
}

/// Gives all the smallest of their scales, or the largest.
Stretches in_proportion(Stretches stretches, Value x, bool takes_smallest) {
  if (stretches.empty()) return {};
  Sym numerator = stretches[0].numerator;
  Sym denominator = stretches[0].denominator;
  for (const Stretch& other : stretches) {
    const Sym excess = other.numerator * denominator - numerator * other.denominator;
    const Sym stays = non_negative(takes_smallest ? excess : -excess);
    numerator = select(stays, numerator, other.numerator);
    denominator = select(stays, denominator, other.denominator);
  }
  for (Stretch& stretch : stretches) {
    const Sym length = (x->dim(stretch.axis) * numerator * 2 + denominator) / (denominator * 2);
    stretch = {stretch.axis, length, numerator, denominator};
  }
  return stretches;
}

Stretches read_stretches(Call& call) {
  const Value x = call.input(0);
  const Ints axes = checked_axes(call.list("axes", count_up(0, x->rank())), x->rank());
  const std::string policy =
      call.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  const Value sizes = call.optional_input(3);
  if (!sizes || product(sizes->shape) == 0) {
    if (call.opset() >= 9) return stretches_by(call.scalars(call.opset() < 11 ? 1 : 2), x, axes);
    const auto as_scalar = [&](double scale) {
      return filled(call.graph(), DType::Float32, {}, scale);
    };
    return stretches_by(transformed(call.attribute<Reals>("scales"), as_scalar), x, axes);
  }
  const Syms lengths = call.sizes(3);
  check(lengths.size() == axes.size(), "it needs one size for each axis");
  const Stretches stretches = transformed(count_up(0, std::ssize(axes)), [&](int64_t i) {
    return Stretch{axes[i], lengths[i], lengths[i], x->dim(axes[i])};
  });
  return policy == "stretch" ? stretches : in_proportion(stretches, x, policy == "not_larger");
}

class Resizer {
 public:
  explicit Resizer(Call& call)
      : graph_(call.graph()),
        mode_(call.choice("mode", {"nearest", "linear", "cubic"})),
        real_type_(call.input(0)->type == DType::Float64 ? DType::Float64 : DType::Float32) {
    if (call.opset() < 11) return;
    coordinates_ = call.choice("coordinate_transformation_mode",
                               {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel",
                                "align_corners", "asymmetric", "tf_half_pixel_for_nn", kCrop});
    rounding_ =
        call.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"});
    slope_ = call.real("cubic_coeff_a", -0.75);
    antialiases_ = call.flag("antialias");
    excludes_outside_ = call.flag("exclude_outside");
    beyond_ = call.real("extrapolation_value", 0);
    if (coordinates_ == kCrop && call.optional_input(1)) region_ = cast(call.input(1), real_type_);
  }

  [[nodiscard]] Value resize(Value x, const Stretches& stretches) const {
    if (const Value y = sampled(x, stretches)) return y;
    Value y = mode_ == "nearest" ? x : as_real(x);
    Value is_inside = filled(graph_, DType::Bool, {}, 1.0);
    for (int64_t i = 0; i < std::ssize(stretches); ++i) {
      const Stretch& stretch = stretches[i];
      const Sym& size = x->dim(stretch.axis);
      if (coordinates_ != kCrop) {
        y = along(y, stretch);
        continue;
      }
      // The division comes last, so that its rounding moves no place off a tie or over an edge.
      const Sym steps = max(stretch.length - 1, 1);
      const Value multiple =
          steps_into_image(stretch.length, i, std::ssize(stretches)) * real(size - 1);
      const Value fits =
          both(at_most(real(0), multiple), at_most(multiple, real(steps) * real(size - 1)));
      is_inside = both(is_inside, placed_at(fits, stretch.axis, x->rank()));
      y = read(y, stretch, multiple / real(steps));
    }
    return where(is_inside, mode_ == "nearest" ? y : saturated(y, x->type),
                 scalar_like(x, beyond_));
  }

 private:
  static constexpr const char* kCrop = "tf_crop_and_resize";

  [[nodiscard]] Value real(const Sym& size) const {
    return cast(size_value(graph_, size), real_type_);
  }
  [[nodiscard]] Value count_to(const Sym& length) const {
    return cast(iota(graph_, {length}, 0), real_type_);
  }
  [[nodiscard]] Value scale_of(const Stretch& stretch) const {
    if (stretch.scale) return cast(stretch.scale, real_type_);
    return real(stretch.numerator) / real(stretch.denominator);
  }

  /// Null unless the last two axes alone are stretched, by a filter that Sample has.
  [[nodiscard]] Value sampled(Value x, Stretches stretches) const {
    std::erase_if(stretches, [](const Stretch& s) { return s.numerator == s.denominator; });
    const bool is_plain =
        mode_ == "linear" || (mode_ == "cubic" && slope_ == -0.75 && !excludes_outside_);
    const int64_t first = x->rank() - 2;
    if (!is_plain || antialiases_ || coordinates_ == kCrop || !is_float(x->type) ||
        stretches.size() != 2 || stretches[0].axis != first || stretches[1].axis != first + 1)
      return {};
    const Shape shape =
        concatenated(part(x->shape, 0, first), {stretches[0].length, stretches[1].length});
    Values places =
        transformed(count_up(0, first), [&](int64_t axis) { return iota(graph_, shape, axis); });
    for (const Stretch& stretch : stretches) {
      const Sym& size = x->dim(stretch.axis);
      const Value place = source_place(size, stretch);
      places.push_back(
          placed_at(mode_ == "linear" ? kept_within(place, size) : place, stretch.axis, x->rank()));
    }
    const Sample op{mode_ == "linear" ? Sample::Filter::Linear : Sample::Filter::Cubic,
                    Sample::Border::Edge};
    return cast(sample(as_real(x), places, op), x->type);
  }

  [[nodiscard]] Value along(Value x, const Stretch& stretch) const {
    if (stretch.numerator == stretch.denominator) return x;
    const std::optional<Sym> factor = divide_exactly(stretch.numerator, stretch.denominator);
    if (factor && only_repeats()) return repeat_each(x, stretch.axis, *factor);
    const Sym& size = x->dim(stretch.axis);
    // A rounded scale is divided by in float32, as other runtimes do, where 3 / 0.6 is 5.
    if (mode_ != "nearest" || (stretch.is_rounded && coordinates_ != "align_corners"))
      return read(x, stretch, source_place(size, stretch));
    const Value positions = nearest(exact_places(size, stretch), stretch.length);
    return take(x, stretch.axis, kept_within(positions, size));
  }

  /// Whether a whole scale gives each element that many times.
  [[nodiscard]] bool only_repeats() const {
    if (mode_ != "nearest") return false;
    if (coordinates_ == "asymmetric") return rounding_ == "floor";
    return coordinates_ == "half_pixel" && rounding_.starts_with("round");
  }

  [[nodiscard]] Value source_place(const Sym& size, const Stretch& stretch) const {
    const Value place = count_to(stretch.length);
    if (coordinates_ == "align_corners")
      return place * real(size - 1) / real(max(stretch.length - 1, 1));
    const Value scale = scale_of(stretch);
    if (coordinates_ == "asymmetric") return place / scale;
    if (coordinates_ == "tf_half_pixel_for_nn")
      return where(equal(scale, real(1)), place, (place + 0.5) / scale);
    const Value centered = (place + 0.5) / scale - 0.5;
    if (coordinates_ == "half_pixel") return centered;
    if (coordinates_ == "pytorch_half_pixel")
      return centered * real(non_negative(stretch.length - 2));
    return centered + (real(size) - real(stretch.length) / scale) * 0.5;
  }

  /// The same in integers. The nearest element jumps at a tie, which no rounding may miss.
  [[nodiscard]] Ramp exact_places(const Sym& size, const Stretch& stretch) const {
    const Sym& length = stretch.length;
    const Sym& n = stretch.numerator;
    const Sym& d = stretch.denominator;
    if (coordinates_ == "align_corners") return {size - 1, 0, max(length - 1, 1)};
    if (coordinates_ == "asymmetric") return {d, 0, n};
    if (coordinates_ == "tf_half_pixel_for_nn") return {d * 2, select(equal(n, d), 0, d), n * 2};
    if (coordinates_ == "half_pixel") return {d * 2, d - n, n * 2};
    if (coordinates_ == "pytorch_half_pixel")
      return {d * 2, (d - n) * non_negative(length - 2), n * 2};
    return {d * 2, d - n + size * n - length * d, n * 2};
  }

  /// Where each element of a crop stands, if the image is as many steps long as the crop. It is for
  /// the i-th of `count` axes. The region lists their starts, and then their ends.
  [[nodiscard]] Value steps_into_image(const Sym& length, int64_t i, int64_t count) const {
    const Value bounds = region_ ? reshape(region_, {2, count}) : unsqueeze(count_to(2), 1);
    const auto bound = [&](int64_t which) {
      return reshape(slice(slice(bounds, 0, which, 1), 1, region_ ? i : 0, 1), {});
    };
    // A lone element stands in the middle.
    const Value step = count_to(length) + real(equal(length, 1)) * 0.5;
    return bound(0) * (real(max(length - 1, 1)) - step) + bound(1) * step;
  }

  [[nodiscard]] Value read(Value x, const Stretch& stretch, Value place) const {
    if (mode_ == "cubic" || (mode_ == "linear" && antialiases_)) return filter(x, stretch, place);
    const Sym& size = x->dim(stretch.axis);
    const auto at = [&](Value whole) {
      return take(x, stretch.axis, kept_within(cast(whole, DType::Int64), size));
    };
    place = kept_within(place, size);
    if (mode_ == "nearest") return at(nearest(place));
    const Value below = unary(Opcode::Floor, place);
    const Value weight = placed_at(cast(place - below, x->type), stretch.axis, x->rank());
    return at(below) + (at(below + 1) - at(below)) * weight;
  }

  [[nodiscard]] Value nearest(Value place) const {
    if (rounding_ == "round_prefer_floor") return unary(Opcode::Ceil, place - 0.5);
    if (rounding_ == "round_prefer_ceil") return unary(Opcode::Floor, place + 0.5);
    return unary(rounding_ == "floor" ? Opcode::Floor : Opcode::Ceil, place);
  }

  /// A negative place gives at most 0.
  [[nodiscard]] Value nearest(const Ramp& places, const Sym& length) const {
    const auto& [step, start, divisor] = places;
    Sym nudge = 0;
    if (rounding_ == "round_prefer_floor") nudge = (divisor - 1) / 2;
    if (rounding_ == "round_prefer_ceil") nudge = divisor / 2;
    if (rounding_ == "ceil") nudge = divisor - 1;
    const Value i = iota(graph_, {length}, 0);
    return (i * size_like(i, step) + size_like(i, start + nudge)) / size_like(i, divisor);
  }

  /// Sums the elements around each place. Against aliasing, the filter widens as the image shrinks.
  [[nodiscard]] Value filter(Value x, const Stretch& stretch, Value place) const {
    const int64_t axis = stretch.axis;
    Sym reach = mode_ == "cubic" ? 2 : 1;
    if (antialiases_) reach = max(reach, ceil_div(reach * stretch.denominator, stretch.numerator));
    const Value centers = unsqueeze(place, 1);
    const Value taps = unary(Opcode::Floor, centers) + count_to(reach * 2) - real(reach - 1);
    Value distance = taps - centers;
    if (antialiases_) distance = distance * minimum(scale_of(stretch), real(1));
    Value weights = mode_ == "cubic" ? cubic_filter(distance, slope_) : linear_filter(distance);
    if (excludes_outside_) weights = or_zero(is_within(taps, x->dim(axis)), weights);
    if (excludes_outside_ || antialiases_) weights = weights / sum(weights, {1});

    const Value near = take(x, axis, kept_within(cast(taps, DType::Int64), x->dim(axis)));
    const Value terms = near * placed_at(cast(weights, x->type), axis, near->rank());
    return without_axes(sum(terms, {axis + 1}), {axis + 1});
  }

  Graph& graph_;
  std::string mode_;
  DType real_type_;
  std::string coordinates_ = "asymmetric";
  std::string rounding_ = "floor";
  double slope_ = -0.75;
  bool antialiases_ = false;
  bool excludes_outside_ = false;
  double beyond_ = 0;  ///< What a crop gives outside the image.
  Value region_;
};

Value resize(Call& call) { return Resizer(call).resize(call.input(0), read_stretches(call)); }

}  // namespace

Operators resize_operators() { return {{"Resize", resize}, {"Upsample", resize}}; }

}  // namespace ingot::aot
