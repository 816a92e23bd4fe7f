#include "ir/interpreter/regions.h"

#include <cmath>

namespace ingot::ir {
namespace {

/// Along one axis.
struct BinSamples {
  BinSamples(const RoiAlign& op, double start, double step, int64_t size)
      : count(op.samples > 0 ? static_cast<double>(op.samples) : std::fmax(std::ceil(step), 0)) {
    const auto end = static_cast<double>(size);
    // Those of a huge bin are at least half a pixel apart.
    const double first =
        op.samples > 0 ? 0 : std::fmax(std::floor((-1 - start) * count / step) - 1, 0);
    for (int64_t i = 0; i < std::max(op.samples, 2 * size + 8); ++i) {
      const double number = first + static_cast<double>(i);
      const double place = start + (number + 0.5) * step / count;
      if (number < count && place >= -1 && place <= end)
        inside.push_back(std::clamp(place, 0.0, end - 1));
    }
  }

  double count;
  std::vector<double> inside;
};

}  // namespace

double pool_bin(const RoiAlign& op, const std::vector<Array>& inputs, const Ints& index) {
  const Array& x = inputs[0];
  const int64_t image =
      std::clamp<int64_t>(std::get<int64_t>(at(inputs[1], {index[0]})), 0, x.shape[0] - 1);
  const auto along = [&](int64_t axis) {
    const double step = real_at(inputs[2], {index[0], axis + 2});
    const double start = real_at(inputs[2], {index[0], axis});
    return BinSamples(op, start + static_cast<double>(index[axis + 2]) * step, step,
                      x.shape[axis + 2]);
  };
  const BinSamples down = along(0);
  const BinSamples across = along(1);
  const double count = down.count * across.count;
  const bool has_zeros =
      count == 0 || static_cast<double>(down.inside.size() * across.inside.size()) != count;
  double largest = has_zeros ? 0 : -HUGE_VAL;
  double total = 0;
  for (const double row : down.inside) {
    for (const double column : across.inside) {
      for (int corner = 0; corner < 4; ++corner) {
        const double i = std::floor(row) + (corner >> 1);
        const double j = std::floor(column) + (corner & 1);
        const Ints pixel{image, index[1], std::min(static_cast<int64_t>(i), x.shape[2] - 1),
                         std::min(static_cast<int64_t>(j), x.shape[3] - 1)};
        const double term =
            real_at(x, pixel) * (1 - std::abs(row - i)) * (1 - std::abs(column - j));
        largest = term > largest || std::isnan(term) ? term : largest;
        total += term;
      }
    }
  }
  return op.takes_largest ? largest : total / std::fmax(count, 1);
}

}  // namespace ingot::ir
