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

/// It has three bits of fraction, and its least normal number is 2⁻⁶.
Code nearest_float8(double value) {
  const double size = std::min(std::abs(value), kLargestFloat8);
  const int exponent = std::ilogb(std::max(size, 0x1p-6));
  const double steps = std::nearbyint(std::ldexp(size, 3 - exponent));
  return {(exponent + 6) * 8 + static_cast<int>(steps) + (value < 0 ? 0x80 : 0),
          std::copysign(std::ldexp(steps, exponent - 3), value)};
}

/// The integers from `lowest` to `highest` stand for (integer - zero) × scale. If there are none,
/// the codes are floats.
struct Grid {
  double scale;
  int lowest = 0;
  int highest = 0;
  int zero = 0;

  [[nodiscard]] Code nearest(double value) const {
    if (scale == 0) return {zero, 0};
    if (lowest == highest) {
      const Code code = nearest_float8(value / scale);
      return {code.bits, code.number * scale};
    }
    const double place = std::clamp<double>(value / scale + zero, lowest, highest);
    // NOLINTNEXTLINE(bugprone-incorrect-roundings)
    const int integer = static_cast<int>(place - lowest + 0.5) + lowest;
    return {integer, (integer - zero) * scale};
  }
};

Grid grid_for(std::span<const float> block, DType code_type, DType scale_type) {
  const auto [least, most] = std::ranges::minmax(block);
  const double low = std::min(least, 0.0F);
  const double high = std::max(most, 0.0F);
  const auto stored = [&](double scale) { return as_double(convert(scale, scale_type)); };
  if (code_type == DType::Float8E4M3FN) return {stored(std::max(high, -low) / kLargestFloat8)};
  if (code_type == DType::Int8) return {stored(std::max(high, -low) / 127), -127, 127};
  Grid grid{stored((high - low) / 15), 0, 15};
  grid.zero = grid.nearest(-low).bits;
  return grid;
}

/// A matrix of integers of 4 or 8 bits, whose rows start at bytes.
class Packer {
 public:
  Packer(const Tensor& outline, int64_t bits)
      : width_(outline.shape[1]), bits_(bits), bytes_(outline.byte_size()) {}

  void set(int64_t row, int64_t column, int value) {
    bytes_[row * width_ + column * bits_ / 8] |= static_cast<std::byte>(value)
                                                 << column * bits_ % 8;
  }
  SharedBytes bytes() && { return SharedBytes::holding(std::move(bytes_)); }

 private:
  int64_t width_;
  int64_t bits_;
  std::vector<std::byte> bytes_;
};

}  // namespace

Rows::Rows(const Quantized& format)
    : outer(element_count(part(format.shape, 0, format.first_axis))),
      length(element_count(part(format.shape, format.first_axis, format.end_axis))),
      inner(element_count(part(format.shape, format.end_axis, std::ssize(format.shape)))) {}

std::vector<Tensor> round_to_codes(const Tensor& weight, const std::string& name, DType codes,
                                   Quantized& format) {
  const Rows rows(format);
  const bool has_bytes = format.bits == 8;
  const int64_t block = has_bytes ? rows.length : kBlockOfFourBits;
  const int64_t blocks = ceil_div(rows.length, block);
  const DType byte_type = codes == DType::Float8E4M3FN ? codes : DType::Int8;
  std::vector<Tensor> parts{
      {has_bytes ? byte_type : DType::UInt8,
       {rows.count(), ceil_div(rows.length * format.bits, int64_t{8})},
       {}},
      {has_bytes ? DType::Float32 : format.type, {rows.count(), blocks}, {}},
      {DType::UInt8, {rows.count(), ceil_div(blocks * format.bits, int64_t{8})}, {}}};
  format.error = std::nullopt;
  if (weight.has_data()) {
    Packer packed(parts[0], format.bits);
    Packer zeros(parts[2], format.bits);
    const DType scale_type = parts[1].type;
    std::vector<std::byte> scales(parts[1].byte_size());
    std::vector<float> values(rows.length);
    double energy = 0;
    double noise = 0;
    for (int64_t row = 0; row < rows.count(); ++row) {
      Stage::poll();
      read_row(weight, rows, row, values);
      check(std::ranges::all_of(values, [](float x) { return std::isfinite(x); }),
            "the weight '{}' has an infinity or a NaN, which no code stands for: exempt its node "
            "with keep_fp32",
            name);
      for (int64_t i = 0; i < blocks; ++i) {
        const int64_t end = std::min((i + 1) * block, rows.length);
        const Grid grid =
            grid_for({&values[i * block], values.data() + end}, parts[0].type, scale_type);
        write_scalar(&scales[(row * blocks + i) * size_of(scale_type)], scale_type, grid.scale);
        zeros.set(row, i, grid.zero);
        for (int64_t column = i * block; column < end; ++column) {
          const double value = values[column];
          const Code code = grid.nearest(value);
          const double change = code.number - value;
          packed.set(row, column, code.bits);
          energy += value * value;
          noise += change * change;
        }
      }
    }
    parts[0].data = std::move(packed).bytes();
    parts[1].data = SharedBytes::holding(std::move(scales));
    parts[2].data = std::move(zeros).bytes();
    format.error = energy == 0 ? 0 : std::sqrt(noise / energy);
  }
  parts.resize(format.parts(name).size());
  return parts;
}

}  // namespace ingot::ir
