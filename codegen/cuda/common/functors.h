// The generated edges of hand-written kernels: where operands are, and what becomes of sums.
#pragma once

#include "codegen/cuda/common/body.h"
#include "codegen/cuda/families.h"

namespace ingot::codegen::cuda {

/// See fragments.cuh.
constexpr int kRun = 8;
constexpr int kRunGroup = 4 * kRun;

/// The size of a SharedRows, of shared_rows.cuh.
inline int64_t bytes_of_rows(int64_t rows, int64_t row_bytes, bool by_pieces) {
  const int64_t pieces = round_up(row_bytes, 32) / kVectorBytes;
  return (by_pieces ? pieces * (rows | 1) : rows * (pieces | 1)) * kVectorBytes;
}

/// See half_sums.cuh.
inline bool sums_in_half(const MatrixProduct& product, const Target& target) {
  return product.result == DType::Float16 && target.sums_in_fp16();
}

inline double clocks_of_epilogue(const MatrixProduct& product, const Kernel& kernel,
                                 const Target& target) {
  return clocks_for(cost_of_stores(kernel, {product.batch, product.m, product.n}), 100, target);
}

/// If so, its loads need not wait for the kernel before.
bool reads_constants_only(const Expr& expr, const Kernel& kernel);

/// Defines `name`, a functor that gives the Piece at `address`.
void print_operand(Source& source, std::string_view name, std::string_view parameters,
                   const Address& address, Lanes lanes);

/// How a main loop goes along K.
struct Walk {
  Sym steps;
  int64_t pieces = 0;       ///< In a step.
  int64_t pieces_of_b = 1;  ///< That one call gives, and that its `piece` counts as one.
  bool loads_b = false;     ///< Into registers, even if it needs no expanding.
};

/// Defines `b`, and `a` unless a prologue makes that, as matmul_copies.cuh wants them. For block
/// scales, also `a_scales` and `b_scales`.
void print_operands(Source& source, const MatrixProduct& product, const Walk& walk,
                    const Target& target);

/// Defines `epilogue`, as finish_runs in epilogue.cuh wants it, for runs of `width`.
void print_epilogue(Source& source, const Loop& batch, const Loop& rows, const Loop& columns,
                    int width);

/// The lanes of a functor with the parameters `batch`, `row` and `run`.
Lanes lanes_of_run(const Loop& batch, const Loop& rows, const Loop& columns, int width);

}  // namespace ingot::codegen::cuda
