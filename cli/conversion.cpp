// Tensors come as NumPy made them, in float64 and int64, whatever type a model takes.
#include <fmt/format.h>

#include <cmath>
#include <limits>

#include "cli/arguments.h"
#include "cli/tensor_files.h"

namespace ingot::cli {
namespace {

std::vector<double> values_of(const TensorView& tensor) {
  return Array::convert(tensor, INGOT_FLOAT64).to_vector<double>();
}

/// Tells a value that a conversion kept, or merely rounded, from one that it changed.
class Fit {
 public:
  Fit(ingot_type from, ingot_type to) : may_round_(is_float(from) && is_float(to)) {
    // Floats of 8 bits and fewer saturate, as do integers, which a double may then round up.
    const std::vector<double> huge{std::numeric_limits<double>::infinity()};
    if (may_round_) largest_ = values_of(Array::convert({huge, {1}}, to))[0];
    if (is_float(from) && to == INGOT_INT64) largest_ = std::nextafter(0x1p63, 0);
    if (is_float(from) && to == INGOT_UINT64) largest_ = std::nextafter(0x1p64, 0);
  }

  bool operator()(double before, double after) const {
    if (!may_round_) return before == after && before <= largest_;
    if (!std::isfinite(before)) return before == after || (std::isnan(before) && std::isnan(after));
    return std::isfinite(after) && !(std::abs(before) > largest_);
  }

 private:
  bool may_round_;
  double largest_ = std::numeric_limits<double>::infinity();
};

TensorView elements(const TensorView& tensor, size_t first, size_t count) {
  const auto* bytes = static_cast<const std::byte*>(tensor.data);
  return {tensor.type, bytes + first * ingot_type_size(tensor.type), {static_cast<int64_t>(count)}};
}

Shape index_of(size_t place, const Shape& shape) {
  Shape index(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; place /= shape[axis])
    index[axis] = static_cast<int64_t>(place % shape[axis]);
  return index;
}

}  // namespace

Array converted(const TensorView& tensor, const Port& port, const std::string& path) {
  constexpr size_t kPiece = 1 << 16;
  Array result = Array::convert(tensor, port.type);
  if (tensor.type == port.type) return result;
  const Fit fits(tensor.type, port.type);
  for (size_t first = 0; first < tensor.size(); first += kPiece) {
    const size_t count = std::min(kPiece, tensor.size() - first);
    const std::vector<double> before = values_of(elements(tensor, first, count));
    const std::vector<double> after = values_of(elements(result, first, count));
    for (size_t i = 0; i < count; ++i) {
      if (fits(before[i], after[i])) continue;
      wrong_usage(fmt::format("'{}' has {} at {}, which does not fit the {} of '{}': change it",
                              path, to_text(elements(tensor, first + i, 1)),
                              to_string(index_of(first + i, tensor.shape)),
                              ingot_type_name(port.type), port.name));
    }
  }
  return result;
}

std::string to_text(const TensorView& tensor) {
  const Array array = Array::convert(tensor, tensor.type);
  const auto list = [](const auto& values) { return fmt::to_string(fmt::join(values, ",")); };
  if (is_float(array.type)) return list(array.to_vector<double>());
  if (array.type == INGOT_UINT64) return list(array.to_vector<uint64_t>());
  return list(array.to_vector<int64_t>());
}

}  // namespace ingot::cli
