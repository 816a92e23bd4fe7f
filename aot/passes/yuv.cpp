// Chroma is sited as H.264, HEVC and AV1 have it by default: on the even columns, and halfway
// between two rows. It is enlarged and shrunk by a triangle filter.
#include "aot/passes/yuv.h"

#include <numeric>

#include "ir/vocabulary/idioms.h"

namespace ingot::aot {
namespace {

using namespace ir;  // NOLINT(google-build-using-namespace)

constexpr int64_t kRowAxis = 1;
constexpr int64_t kColumnAxis = 2;
constexpr int64_t kChannelAxis = 3;

/// A signal, from 0 to 1 for luma and from −½ to ½ for chroma, has the code zero + signal · range.
struct Coding {
  double zero;
  double range;
  int bits;

  static Coding of_luma(const Yuv& format) {
    const int unit = 1 << (format.bits - 8);
    if (format.is_full_range) return {0, 256.0 * unit - 1, format.bits};
    return {16.0 * unit, 219.0 * unit, format.bits};
  }
  static Coding of_chroma(const Yuv& format) {
    const int unit = 1 << (format.bits - 8);
    return {128.0 * unit, format.is_full_range ? 256.0 * unit - 1 : 224.0 * unit, format.bits};
  }

  /// What is stored for a code of 1.
  [[nodiscard]] double step(DType type) const { return 1 << (8 * size_of(type) - bits); }

  [[nodiscard]] Value decode(Value stored, DType type) const {
    return stored * (1 / (step(type) * range)) - zero / range;
  }
  [[nodiscard]] Value encode(Value signal, DType type) const {
    const Value code = unary(Opcode::Round, clamp(signal * range + zero, 0, (1 << bits) - 1));
    return cast(code * step(type), type);
  }
};

Value channel_of(Value x, int64_t which) { return slice(x, kChannelAxis, which, 1); }

/// Gives `count` places. Place i sums those of `x` from i · step − 1 on. Past its edges `x` repeats
/// them, which is done by moving weights, so that each tap is a view.
Value filtered(Value x, int64_t axis, const std::vector<double>& weights, int64_t step,
               const Sym& count) {
  const Value origins = count_along(*x->graph, count, axis, x->rank()) * static_cast<double>(step);
  Value total;
  for (auto tap = weights.begin(); tap != weights.end(); ++tap) {
    if (*tap == 0) continue;
    const int64_t offset = tap - weights.begin() - 1;
    Value weight = scalar_like(x, *tap);
    const auto add_at = [&](const Sym& edge, double beyond) {
      if (beyond != 0)
        weight = where(equal(origins, size_like(origins, edge - offset)), weight + beyond, weight);
    };
    if (offset == 0) add_at(0, weights[0]);
    if (offset >= 0) add_at(x->dim(axis) - 1, std::accumulate(tap + 1, weights.end(), 0.0));
    const Value term =
        slice(window_on(x, axis, offset, count * step), axis, 0, count, step) * weight;
    total = total ? total + term : term;
  }
  return total;
}

Value enlarged(Value chroma, const Shape& luma) {
  const Value blocks =
      cast(repeat_each(repeat_each(chroma, kRowAxis, 2), kColumnAxis, 2), DType::Float32);
  const Value tall = filtered(blocks, kRowAxis, {0.25, 0.5, 0.25}, 1, luma[kRowAxis]);
  return filtered(tall, kColumnAxis, {0, 0.5, 0.5}, 1, luma[kColumnAxis]);
}

Value halved(Value plane) {
  const Shape shape = chroma_shape(plane->shape);
  const Value narrow = filtered(plane, kColumnAxis, {0.25, 0.5, 0.25}, 2, shape[kColumnAxis]);
  return filtered(narrow, kRowAxis, {0.125, 0.375, 0.375, 0.125}, 2, shape[kRowAxis]);
}

}  // namespace

Shape chroma_shape(const Shape& luma) {
  return {luma[0], ceil_div(luma[kRowAxis], Sym(2)), ceil_div(luma[kColumnAxis], Sym(2)), 2};
}

Value to_rgb(const YuvPlanes& planes, const Yuv& format) {
  const auto [red, blue] = format.matrix;
  const auto chroma = [&](int64_t which) {
    const Value stored = enlarged(channel_of(planes.chroma, which), planes.luma->shape);
    return Coding::of_chroma(format).decode(stored, format.type());
  };
  const Value y = Coding::of_luma(format).decode(cast(planes.luma, DType::Float32), format.type());
  const Value more_blue = chroma(0) * (2 - 2 * blue);
  const Value more_red = chroma(1) * (2 - 2 * red);
  const Value less_green = (more_red * red + more_blue * blue) * (1 / (1 - red - blue));
  const Value rgb = concat({y + more_red, y - less_green, y + more_blue}, kChannelAxis);
  return clamp(rgb, 0, 1) * white_of(format.type());
}

YuvPlanes to_yuv(Value rgb, const Yuv& format) {
  const auto [red, blue] = format.matrix;
  const double green = 1 - red - blue;
  const Value stored = settled(rgb);
  // No epilogue follows a slice with a step, so the model's last kernel stores pixels, not floats.
  const auto color = [&](int64_t which) {
    return cast(slice(stored, kChannelAxis, which, 1, 3), DType::Float32);
  };
  const double level = 1 / white_of(format.type());
  const Value y = color(0) * (red * level) + color(1) * (green * level) + color(2) * (blue * level);

  const auto pair = [&, of_u = level / (2 - 2 * blue), of_v = level / (2 - 2 * red)](double u,
                                                                                     double v) {
    return complex(scalar_like(y, u * of_u), scalar_like(y, v * of_v));
  };
  const Value uv = color(0) * pair(-red, 1 - red) + color(1) * pair(-green, -green) +
                   color(2) * pair(1 - blue, -blue);
  return {Coding::of_luma(format).encode(y, format.type()),
          Coding::of_chroma(format).encode(halved(uv), format.type())};
}

}  // namespace ingot::aot
