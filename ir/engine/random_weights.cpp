#include "ir/engine/weights.h"

#include <cmath>
#include <random>

namespace ingot::ir {

void invent_weight(const Tensor& weight, uint64_t seed, const std::function<void(Bytes)>& write) {
  // A prime, so that rows differ although the values repeat.
  constexpr int64_t kPeriod = 65521;
  constexpr int64_t kPeriodsInPiece = 32;
  const int64_t count = element_count(weight.shape);
  if (count == 0) return;

  // A vector may be a variance, so it is positive. Anything else is scaled for the sums it is in.
  const int64_t longest = weight.shape.empty() ? 1 : std::ranges::max(weight.shape);
  const bool is_vector = longest == count;
  const double scale =
      is_vector ? 0.5 : 1.5 / std::sqrt(std::max(longest, count / weight.shape[0]));
  std::mt19937_64 generator(seed);
  const int64_t size = size_of(weight.type);
  std::vector<std::byte> piece(std::min(count, kPeriod * kPeriodsInPiece) * size);
  for (int64_t i = 0; i < std::min(count, kPeriod); ++i) {
    const uint64_t bits = generator();
    const double magnitude = static_cast<double>(bits % 1024 + 32) / 1056 * scale;
    if (!is_vector && (weight.type == DType::Int8 || weight.type == DType::UInt8)) {
      // A matrix of bytes holds quantized weights, which use their whole range.
      piece[i] = static_cast<std::byte>(bits);
      continue;
    }
    if (is_code(weight.type)) {
      // Scales are powers near 1. Other codes lack one bit, and so are finite.
      piece[i] = static_cast<std::byte>(weight.type == DType::Float8E8M0
                                            ? 125 + bits % 4
                                            : bits % (1 << code_bits(weight.type)) & ~0x40);
      continue;
    }
    write_scalar(&piece[i * size], weight.type,
                 is_vector || bits >> 63 != 0 ? magnitude : -magnitude);
  }
  for (int64_t start = kPeriod * size; start < std::ssize(piece); start += kPeriod * size) {
    std::copy_n(piece.begin(), std::min(kPeriod * size, std::ssize(piece) - start),
                piece.begin() + start);
  }
  for (int64_t offset = 0; offset < count * size; offset += std::ssize(piece)) {
    write(Bytes(piece).first(std::min(std::ssize(piece), count * size - offset)));
  }
}

}  // namespace ingot::ir
