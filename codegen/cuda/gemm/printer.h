// Instantiates matmul.cuh and matmul_pipeline.cuh.
#pragma once

#include "codegen/cuda/gemm/tiling.h"

namespace ingot::codegen::cuda::gemm {

inline Sym all_rows(const MatrixProduct& product) {
  return product.batch.extent * product.m.extent;
}

/// A generic kernel soon gives way to one for the shape at hand, so it had better be quick to come
/// by. A language model keeps its own for all prompts.
bool is_stopgap(const Kernel& kernel);

ProductSizes estimate_sizes(const MatrixProduct& product, const Kernel& kernel,
                            const Target& target, const ir::SymValues& sizes);

Program print(const MatrixProduct& product, const Kernel& kernel, const Target& target,
              const Tiling& tiling, const ProductSizes& typical);

}  // namespace ingot::codegen::cuda::gemm
