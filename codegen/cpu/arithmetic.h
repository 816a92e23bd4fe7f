// The scalar operations of ir/opcode.h, on vectors.
#pragma once

#include "codegen/cpu/function.h"

namespace ingot::codegen::cpu {

/// `type` is that of the operands. Not for a Cast.
Value apply(Function& function, Opcode opcode, DType type, const std::vector<Value>& operands);
Value cast(Function& function, const Value& x, DType from, DType to);

/// The LLVM type of an element in memory, and the ways between that and a register.
std::string memory_type(DType type);
Value widen(Function& function, const Value& stored, DType type);
Value narrow(Function& function, const Value& x, DType type);

// Functions of float32 that stay in vector registers, each good to a few units in the last place.

Value polynomial_exp(Function& f, const Value& x);
Value polynomial_tanh(Function& f, const Value& x);
Value polynomial_erf(Function& f, const Value& x);

}  // namespace ingot::codegen::cpu
