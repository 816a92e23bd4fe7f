// Element types, and single values of them.
#pragma once

#include <optional>
#include <string_view>
#include <variant>

#include "support/basics.h"

namespace ingot::ir {

/// Numbered as in ONNX. The numbers are part of the public API and of the engine format.
enum class DType : uint8_t {
  Float32 = 1,
  UInt8 = 2,
  Int8 = 3,
  UInt16 = 4,
  Int16 = 5,
  Int32 = 6,
  Int64 = 7,
  Bool = 9,
  Float16 = 10,
  Float64 = 11,
  UInt32 = 12,
  UInt64 = 13,
  BFloat16 = 16,
  // Codes: see `code_bits`.
  Float8E4M3FN = 17,
  Float8E4M3FNUZ = 18,
  Float8E5M2 = 19,
  Float8E5M2FNUZ = 20,
  UInt4 = 21,
  Int4 = 22,
  Float4E2M1 = 23,
  Float8E8M0 = 24,
  UInt2 = 25,
  Int2 = 26,
  Float6E2M3 = 27,
  Float6E3M2 = 28,
};

/// Fails for a number that names no supported type.
DType dtype_from_code(int64_t code);

std::string_view to_string(DType type);
int64_t size_of(DType type);
bool is_float(DType type);
bool is_signed_integer(DType type);

inline bool is_16_bit_float(DType type) { return is_float(type) && size_of(type) == 2; }

/// A code is held in the low bits of a byte, and is moved as if it were a uint8. Only
/// ir/vocabulary/conversions.h knows what number it stands for. Zero for the other types.
int code_bits(DType type);
inline bool is_code(DType type) { return code_bits(type) != 0; }

/// The type that arithmetic on `type` is done in.
inline DType arithmetic_type(DType type) { return is_16_bit_float(type) ? DType::Float32 : type; }

/// A double for floating-point types; otherwise an integer, with uint64 as its bit pattern.
using Scalar = std::variant<int64_t, double>;

double as_double(const Scalar& value);

/// The nearest value of a floating-point `type`. For an integer one, truncates and wraps.
Scalar convert(const Scalar& value, DType type);

Scalar lowest_of(DType type);
Scalar highest_of(DType type);

Scalar read_scalar(const std::byte* address, DType type);
void write_scalar(std::byte* address, DType type, const Scalar& value);

}  // namespace ingot::ir
