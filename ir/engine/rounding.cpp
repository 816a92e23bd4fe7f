#include "ir/engine/weights.h"

#include <bit>
#include <cstring>
#include "support/progress.h"

namespace ingot::ir {
namespace {

constexpr uint32_t kSign = 0x8000'0000;
constexpr uint32_t kInfinity = 0x7F80'0000;
constexpr uint32_t kLeastNormalHalf = std::bit_cast<uint32_t>(0x1p-14F);
constexpr uint32_t kHalfInfinity = 0x7C00;
constexpr uint32_t kBFloatInfinity = kInfinity >> 16;
constexpr uint16_t kNaN = 0x7FFF;
constexpr size_t kPollStride = 1 << 20;

/// The bits of an element. Files do not align them.
uint32_t bits_at(const Tensor& weight, size_t index) {
  uint32_t bits = 0;
  std::memcpy(&bits, &weight.data.bytes[index * sizeof(bits)], sizeof(bits));
  return bits;
}

/// Halves go to the even neighbour, and a carry goes on into the exponent.
uint32_t without_low_bits(uint32_t bits, int count) {
  return (bits + (1U << (count - 1)) - 1 + (bits >> count & 1)) >> count;
}

uint32_t narrow_magnitude(uint32_t bits, DType type) {
  if (type == DType::BFloat16) return without_low_bits(bits, 16);
  // The last place of 0.5 is float16's smallest step, so this sum does the rounding.
  if (bits < kLeastNormalHalf)
    return std::bit_cast<uint32_t>(std::bit_cast<float>(bits) + 0.5F) -
           std::bit_cast<uint32_t>(0.5F);
  constexpr uint32_t kRebias = (127 - 15) << 23;
  return std::min(without_low_bits(bits - kRebias, 13), kHalfInfinity);
}

}  // namespace

bool fits(const Tensor& weight, DType type) {
  uint32_t largest = 0;
  for (size_t i = 0; i < weight.data.bytes.size() / sizeof(float); ++i) {
    if (i % kPollStride == 0) Stage::poll();
    const uint32_t magnitude = bits_at(weight, i) & ~kSign;
    if (magnitude < kInfinity) largest = std::max(largest, magnitude);
  }
  if (type == DType::BFloat16) return narrow_magnitude(largest, type) < kBFloatInfinity;
  return largest == 0 ||
         (largest >= kLeastNormalHalf && narrow_magnitude(largest, type) < kHalfInfinity);
}

Tensor rounded(const Tensor& weight, DType type) {
  std::vector<std::byte> bytes(weight.data.bytes.size() / 2);
  for (size_t i = 0; i < bytes.size() / sizeof(uint16_t); ++i) {
    if (i % kPollStride == 0) Stage::poll();
    const uint32_t bits = bits_at(weight, i);
    const uint32_t magnitude = bits & ~kSign;
    const auto narrow = static_cast<uint16_t>(
        magnitude > kInfinity ? kNaN : (bits & kSign) >> 16 | narrow_magnitude(magnitude, type));
    std::memcpy(&bytes[i * sizeof(narrow)], &narrow, sizeof(narrow));
  }
  return {type, weight.shape, SharedBytes::holding(std::move(bytes))};
}

}  // namespace ingot::ir
