#include "aot/operators.h"
#include "ir/vocabulary/conversions.h"

namespace ingot::aot {
namespace {

Value cast_to(Call& call, DType type) {
  using enum Narrowing::Direction;
  const std::string mode = call.choice("round_mode", {"up", "down", "nearest"});
  return converted(call.input(0), type,
                   {call.flag("saturate", true), mode == "up"     ? Up
                                                 : mode == "down" ? Down
                                                                  : Nearest});
}

Value cast_by_code(Call& call) {
  return cast_to(call, dtype_from_code(call.attribute<int64_t>("to")));
}
Value cast_like(Call& call) { return cast_to(call, call.input(1)->type); }

Value cast_bits(Call& call) {
  const Value x = call.input(0);
  const DType type = dtype_from_code(call.attribute<int64_t>("to"));
  const auto width = [](DType t) { return is_code(t) ? code_bits(t) : 8 * size_of(t); };
  check(width(type) == width(x->type), "{} and {} differ in width", x->type, type);
  // Kernels hold 16-bit reals as float32, so bits that passed through one might not all return.
  return bitcast(x->is(Opcode::Bitcast) ? x->inputs[0] : x, type);
}

}  // namespace

Operators conversion_operators() {
  return {{"BitCast", cast_bits, "A 16-bit NaN may lose its payload"},
          {"Cast", cast_by_code},
          {"CastLike", cast_like}};
}

}  // namespace ingot::aot
