// Filling a cache for GPUs that this machine need not have.
#pragma once

#include "codegen/target.h"
#include "ir/engine/engine.h"
#include "runtime_cache/cache.h"

namespace ingot::runtime {

struct Warmed {
  int64_t compiled = 0;
  int64_t cached = 0;  ///< They were there already.
  std::string driver;  ///< The oldest that can load them all.
};

/// Compiles every kernel that any card of the target's architecture needs, for any shapes; and the
/// special ones for `sizes`. Kernels that need a newer driver than this NVRTC's do are replaced.
Warmed warm(const std::shared_ptr<const ir::Engine>& engine, const codegen::Target& target,
            const std::optional<ir::SymValues>& sizes, const std::string& cache_path, int threads);

}  // namespace ingot::runtime
