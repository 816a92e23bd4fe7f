#include "ir/dtype.h"

#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include "support/error.h"

namespace ingot::ir {
namespace {

struct Traits {
  DType type;
  std::string_view name;
  int bits;
  bool is_signed;
  int fraction_bits;  ///< Zero for integers.
  int code_bits = 0;
};

constexpr std::array kTypes{
    Traits{DType::Float32, "float32", 32, true, 23},
    Traits{DType::Float16, "float16", 16, true, 10},
    Traits{DType::Int64, "int64", 64, true, 0},
    Traits{DType::Bool, "bool", 8, false, 0},
    Traits{DType::BFloat16, "bfloat16", 16, true, 7},
    Traits{DType::Float64, "float64", 64, true, 52},
    Traits{DType::Int8, "int8", 8, true, 0},
    Traits{DType::UInt8, "uint8", 8, false, 0},
    Traits{DType::Int16, "int16", 16, true, 0},
    Traits{DType::UInt16, "uint16", 16, false, 0},
    Traits{DType::Int32, "int32", 32, true, 0},
    Traits{DType::UInt32, "uint32", 32, false, 0},
    Traits{DType::UInt64, "uint64", 64, false, 0},
    Traits{DType::Float8E4M3FN, "float8e4m3fn", 8, false, 0, 8},
    Traits{DType::Float8E4M3FNUZ, "float8e4m3fnuz", 8, false, 0, 8},
    Traits{DType::Float8E5M2, "float8e5m2", 8, false, 0, 8},
    Traits{DType::Float8E5M2FNUZ, "float8e5m2fnuz", 8, false, 0, 8},
    Traits{DType::Float8E8M0, "float8e8m0", 8, false, 0, 8},
    Traits{DType::Float6E2M3, "float6e2m3", 8, false, 0, 6},
    Traits{DType::Float6E3M2, "float6e3m2", 8, false, 0, 6},
    Traits{DType::Float4E2M1, "float4e2m1", 8, false, 0, 4},
    Traits{DType::Int4, "int4", 8, false, 0, 4},
    Traits{DType::UInt4, "uint4", 8, false, 0, 4},
    Traits{DType::Int2, "int2", 8, false, 0, 2},
    Traits{DType::UInt2, "uint2", 8, false, 0, 2},
};

const Traits& traits(DType type) { return *std::ranges::find(kTypes, type, &Traits::type); }

/// The layout of a 16-bit floating-point type.
struct ShortFloat {
  explicit ShortFloat(DType type)
      : fraction_bits(traits(type).fraction_bits),
        bias((1 << (14 - fraction_bits)) - 1),
        infinity((2 * bias + 1) << fraction_bits) {}

  [[nodiscard]] double decode(uint64_t bits) const {
    const auto magnitude = static_cast<int>(bits & 0x7FFF);
    const int exponent = std::max(magnitude >> fraction_bits, 1);
    const int significand = magnitude - ((exponent - 1) << fraction_bits);
    double value = std::ldexp(significand, exponent - bias - fraction_bits);
    if (magnitude >= infinity) value = magnitude == infinity ? INFINITY : NAN;
    return (bits & 0x8000) != 0 ? -value : value;
  }

  [[nodiscard]] uint64_t encode(double value) const {
    const uint64_t sign = std::signbit(value) ? 0x8000 : 0;
    if (std::isnan(value)) return 0x7FFF;
    if (std::isinf(value)) return sign | infinity;
    const int exponent = std::max(std::ilogb(value), 1 - bias);
    const double significand =
        std::nearbyint(std::ldexp(std::abs(value), fraction_bits - exponent));
    // A significand that rounds up to the next power of two carries into the exponent.
    const int magnitude = ((exponent + bias - 1) << fraction_bits) + static_cast<int>(significand);
    return sign | std::min(magnitude, infinity);
  }

  int fraction_bits;
  int bias;
  int infinity;
};

int64_t truncate(double value) {
  constexpr double kLimit = 0x1p63;
  if (std::isnan(value)) return 0;
  if (value >= 2 * kLimit) return -1;
  if (value >= kLimit) return static_cast<int64_t>(static_cast<uint64_t>(value));
  return static_cast<int64_t>(std::max(value, -kLimit));
}

uint64_t encode(const Scalar& value, DType type) {
  const double real = as_double(value);
  if (type == DType::Bool) return real != 0 ? 1 : 0;
  if (type == DType::Float64) return std::bit_cast<uint64_t>(real);
  if (type == DType::Float32) return std::bit_cast<uint32_t>(static_cast<float>(real));
  if (is_float(type)) return ShortFloat(type).encode(real);
  return std::holds_alternative<double>(value) ? truncate(real) : std::get<int64_t>(value);
}

Scalar decode(uint64_t bits, DType type) {
  if (type == DType::Float64) return std::bit_cast<double>(bits);
  if (type == DType::Float32) return std::bit_cast<float>(static_cast<uint32_t>(bits));
  if (is_float(type)) return ShortFloat(type).decode(bits);
  if (type == DType::Bool) return int64_t{bits != 0 ? 1 : 0};
  const int unused = 64 - traits(type).bits;
  if (traits(type).is_signed) return static_cast<int64_t>(bits << unused) >> unused;
  return static_cast<int64_t>(bits << unused >> unused);
}

}  // namespace

DType dtype_from_code(int64_t code) {
  for (const Traits& known : kTypes) {
    if (static_cast<int64_t>(known.type) == code) return known.type;
  }
  fail(Fault::Unsupported, "element type {} (as ONNX numbers them) is not supported; use one of {}",
       code, join(transformed(kTypes, [](const Traits& known) { return known.name; })));
}

std::string_view to_string(DType type) { return traits(type).name; }
int64_t size_of(DType type) { return traits(type).bits / 8; }
int code_bits(DType type) { return traits(type).code_bits; }
bool is_float(DType type) { return traits(type).fraction_bits != 0; }
bool is_signed_integer(DType type) { return traits(type).is_signed && !is_float(type); }

double as_double(const Scalar& value) {
  return std::visit([](auto x) { return static_cast<double>(x); }, value);
}

Scalar convert(const Scalar& value, DType type) { return decode(encode(value, type), type); }

Scalar lowest_of(DType type) {
  if (is_float(type)) return -std::numeric_limits<double>::infinity();
  return traits(type).is_signed ? decode(uint64_t{1} << (traits(type).bits - 1), type) : int64_t{0};
}

Scalar highest_of(DType type) {
  if (is_float(type)) return std::numeric_limits<double>::infinity();
  return convert(~std::get<int64_t>(lowest_of(type)), type);
}

static_assert(std::endian::native == std::endian::little);

Scalar read_scalar(const std::byte* address, DType type) {
  uint64_t bits = 0;
  std::memcpy(&bits, address, size_of(type));
  return decode(bits, type);
}

void write_scalar(std::byte* address, DType type, const Scalar& value) {
  const uint64_t bits = encode(value, type);
  std::memcpy(address, &bits, size_of(type));
}

}  // namespace ingot::ir
