#include "ir/engine/weights.h"

#include <cmath>
#include <cstring>

#include "support/progress.h"

namespace ingot::ir {
namespace {

/// The number for each bit pattern.
std::vector<float> tabulate(DType type) {
  std::vector<float> table(1 << 16);
  for (size_t i = 0; i < table.size(); ++i) {
    const auto bits = static_cast<uint16_t>(i);
    table[i] =
        static_cast<float>(as_double(read_scalar(reinterpret_cast<const std::byte*>(&bits), type)));
  }
  return table;
}

void read_row(const Tensor& weight, const Rows& rows, int64_t row, std::span<float> values) {
  static const std::vector<float> kHalves = tabulate(DType::Float16);
  static const std::vector<float> kBFloats = tabulate(DType::BFloat16);
  const std::vector<float>& table = weight.type == DType::Float16 ? kHalves : kBFloats;
  const int64_t size = size_of(weight.type);
  int64_t at = (row / rows.inner * rows.length * rows.inner + row % rows.inner) * size;
  for (float& value : values) {
    if (weight.type == DType::Float32) {
      std::memcpy(&value, &weight.data.bytes[at], sizeof value);
    } else {
      uint16_t bits = 0;
      std::memcpy(&bits, &weight.data.bytes[at], sizeof bits);
      value = table[bits];
    }
    at += rows.inner * size;
  }
}

struct Code {
  int bits;
  double number;  ///< That it stands for.
};

Code nearest_float(double value, DType type) {
  const bool is_byte = type == DType::Float8E4M3FN;
  const int fraction_bits = is_byte ? 3 : 1;
  const int least_exponent = is_byte ? -6 : 0;
  const double size = std::min(std::abs(value), is_byte ? kLargestFloat8 : kLargestFloat4);
  const int exponent = std::ilogb(std::max(size, std::ldexp(1.0, least_exponent)));
  const double steps = std::nearbyint(std::ldexp(size, fraction_bits - exponent));
  const int sign = value < 0 ? 1 << (code_bits(type) - 1) : 0;
  return {((exponent - least_exponent) << fraction_bits) + static_cast<int>(steps) + sign,
          std::copysign(std::ldexp(steps, exponent - fraction_bits), value)};
}

/// A code stands for (its number - zero) × scale. Integers go from `lowest` to `highest`.
struct Grid {
  DType codes;
  double scale;
  int lowest = 0;
  int highest = 0;
  int zero = 0;

  [[nodiscard]] Code nearest(double value) const {
    if (scale == 0) return {zero, 0};
    if (lowest == highest) {
      const Code code = nearest_float(value / scale, codes);
      return {code.bits, code.number * scale};
    }
    const double place = std::clamp<double>(value / scale + zero, lowest, highest);
    // NOLINTNEXTLINE(bugprone-incorrect-roundings)
    const int integer = static_cast<int>(place - lowest + 0.5) + lowest;
    return {integer, (integer - zero) * scale};
  }
};

double peak_of(std::span<const float> values) {
  const auto [least, most] = std::ranges::minmax(values);
  return std::max(-least, most);
}

double nearest_in(DType type, double value) { return as_double(convert(value, type)); }

/// A matrix whose rows start at bytes.
class Packer {
 public:
  Packer(DType type, int64_t rows, int64_t columns, int64_t bits)
      : matrix_{type, {rows, ceil_div(columns * bits, 8 * size_of(type))}, {}}, bits_(bits) {}

  void allocate() { bytes_.resize(matrix_.byte_size()); }
  void set_code(int64_t row, int64_t column, int value) {
    *at(row, column) |= static_cast<std::byte>(value) << column * bits_ % 8;
  }
  void set_real(int64_t row, int64_t column, double value) {
    write_scalar(at(row, column), matrix_.type, value);
  }
  Tensor finish() {
    if (!bytes_.empty()) matrix_.data = SharedBytes::holding(std::move(bytes_));
    return matrix_;
  }

 private:
  std::byte* at(int64_t row, int64_t column) {
    return &bytes_[row * matrix_.shape[1] * size_of(matrix_.type) + column * bits_ / 8];
  }

  Tensor matrix_;
  int64_t bits_;
  std::vector<std::byte> bytes_;
};

/// Rounds a weight, row by row.
class Rounder {
 public:
  Rounder(const Quantized& format, DType codes)
      : rows_(format),
        code_type_(format.is_nvfp4                ? DType::Float4E2M1
                   : format.bits == 4             ? DType::UInt4
                   : codes == DType::Float8E4M3FN ? codes
                                                  : DType::Int8),
        block_(format.bits == 8  ? rows_.length
               : format.is_nvfp4 ? kBlockOfNvfp4
                                 : kBlockOfFourBits),
        scale_type_(format.bits == 8  ? DType::Float32
                    : format.is_nvfp4 ? DType::Float8E4M3FN
                                      : format.type),
        codes_(format.bits == 8 ? code_type_ : DType::UInt8, rows_.count(), rows_.length,
               format.bits),
        scales_(scale_type_, rows_.count(), blocks(), 8 * size_of(scale_type_)),
        extras_(format.is_nvfp4 ? Packer(DType::Float32, rows_.count(), 1, 32)
                                : Packer(DType::UInt8, rows_.count(), blocks(), format.bits)) {}

  /// Gives the error.
  double round(const Tensor& weight, const std::string& name) {
    for (Packer* part : {&codes_, &scales_, &extras_}) part->allocate();
    std::vector<float> values(rows_.length);
    for (int64_t row = 0; row < rows_.count(); ++row) {
      Stage::poll();
      read_row(weight, rows_, row, values);
      check(std::ranges::all_of(values, [](float x) { return std::isfinite(x); }),
            "the weight '{}' has an infinity or a NaN, which no code stands for: exempt its node "
            "with keep_fp32",
            name);
      round_row(row, values);
    }
    return energy_ == 0 ? 0 : std::sqrt(noise_ / energy_);
  }

  std::vector<Tensor> parts() { return {codes_.finish(), scales_.finish(), extras_.finish()}; }

 private:
  [[nodiscard]] int64_t blocks() const { return ceil_div(rows_.length, block_); }

  void round_row(int64_t row, std::span<const float> values) {
    double row_scale = 1;
    if (code_type_ == DType::Float4E2M1) {
      row_scale = nearest_in(DType::Float32, peak_of(values) / (kLargestFloat8 * kLargestFloat4));
      extras_.set_real(row, 0, row_scale);
    }
    for (int64_t start = 0; start < rows_.length; start += block_) {
      const int64_t end = std::min(start + block_, rows_.length);
      const Grid grid =
          choose_grid(row, start / block_, values.subspan(start, end - start), row_scale);
      for (int64_t column = start; column < end; ++column) {
        const double value = values[column];
        const Code code = grid.nearest(value);
        codes_.set_code(row, column, code.bits);
        energy_ += value * value;
        noise_ += (code.number - value) * (code.number - value);
      }
    }
  }

  /// And stores it.
  Grid choose_grid(int64_t row, int64_t place, std::span<const float> block, double row_scale) {
    if (code_type_ == DType::Float4E2M1) {
      const Code scale = Grid{scale_type_, row_scale}.nearest(peak_of(block) / kLargestFloat4);
      scales_.set_code(row, place, scale.bits);
      return {code_type_, scale.number};
    }
    const auto stored = [&](double scale) {
      scales_.set_real(row, place, scale);
      return nearest_in(scale_type_, scale);
    };
    if (code_type_ == DType::Float8E4M3FN)
      return {code_type_, stored(peak_of(block) / kLargestFloat8)};
    if (code_type_ == DType::Int8) return {code_type_, stored(peak_of(block) / 127), -127, 127};
    const auto [least, most] = std::ranges::minmax(block);
    const double low = std::min(least, 0.0F);
    Grid grid{code_type_, stored((std::max(most, 0.0F) - low) / 15), 0, 15};
    grid.zero = grid.nearest(-low).bits;
    extras_.set_code(row, place, grid.zero);
    return grid;
  }

  Rows rows_;
  DType code_type_;
  int64_t block_;
  DType scale_type_;
  Packer codes_;
  Packer scales_;
  Packer extras_;  ///< Zero points, or the scales of rows.
  double energy_ = 0;
  double noise_ = 0;
};

}  // namespace

Rows::Rows(const Quantized& format)
    : outer(element_count(part(format.shape, 0, format.first_axis))),
      length(element_count(part(format.shape, format.first_axis, format.end_axis))),
      inner(element_count(part(format.shape, format.end_axis, std::ssize(format.shape)))) {}

std::vector<Tensor> round_to_codes(const Tensor& weight, const std::string& name, DType codes,
                                   Quantized& format) {
  Rounder rounder(format, codes);
  format.error = weight.has_data() ? std::optional(rounder.round(weight, name)) : std::nullopt;
  std::vector<Tensor> parts = rounder.parts();
  parts.resize(format.parts(name).size());
  return parts;
}

}  // namespace ingot::ir
