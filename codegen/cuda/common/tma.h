// Operands that TMA can fetch: those whose addresses are sums of strides.
#pragma once

#include "codegen/cuda/common/source.h"

namespace ingot::codegen::cuda {

/// See pipeline.cuh.
constexpr int64_t kBoxWidth = 64;
constexpr int64_t kBoxRowBytes = 128;
constexpr int64_t kBarrierBytes = 256;

/// A warp, or a whole warpgroup if consumers that hold this many values need its registers.
constexpr int64_t producer_threads(int64_t consumers, int64_t values) {
  return consumers > 256 || (consumers == 256 && values > 80) ? 128 : 32;
}

/// Matrices in one buffer that differ only in where they start.
struct Matrices {
  TensorMap map;  ///< Without its box.
  Loops which;
  Sym start;  ///< Of `which`, in pieces.
};

bool can_use_tma(DType type, const Kernel& kernel, const Target& target);
/// The functions below count elements of 16 bits. This makes such elements of a loop's bytes.
void take_in_pairs(Loop& bytes, std::initializer_list<Address*> addresses);

std::optional<Matrices> as_matrices(const Address& address, Loops which, const Loop& rows,
                                    const Loop& columns);
/// The same, but each group of rows is a matrix, whose rows arrive each in its slot.
std::optional<Matrices> as_groups(const Address& address, Loops which, const Loop& rows,
                                  const Loop& columns);
/// Without its box.
std::optional<TensorMap> as_windows(const MatrixProduct& product);

// These define `name`, as the class of the same name in pipeline.cuh. A box has `rows`, or one
// group.
void print_matrices(Source& source, std::string_view name, Matrices matrices, int64_t rows);
void print_windows(Source& source, std::string_view name, const MatrixProduct& product,
                   int64_t rows);

}  // namespace ingot::codegen::cuda
