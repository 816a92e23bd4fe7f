// Functions of float32 that stay in vector registers, each good to a few units in the last place.
#pragma once

#include "codegen/cpu/function.h"

namespace ingot::codegen::cpu {

Value polynomial_exp(Function& f, const Value& x);
Value polynomial_tanh(Function& f, const Value& x);
Value polynomial_erf(Function& f, const Value& x);

}  // namespace ingot::codegen::cpu
