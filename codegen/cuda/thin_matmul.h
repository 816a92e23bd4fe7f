// Products of a few rows, whose time goes to reading the second operand.
#pragma once

#include "codegen/program.h"

namespace ingot::codegen::cuda {

constexpr int64_t kMostThinRows = 16;

/// For which sizes these programs beat tiles, with no tuner to ask.
Sym prefers_thin(const MatrixProduct& product, const Target& target);

/// The most promising first. There are none unless tensor cores take its type, of 16 bits.
Candidates thin_matmuls(const MatrixProduct& product, const Kernel& kernel, const Target& target,
                        const ir::SymValues& sizes);

}  // namespace ingot::codegen::cuda
