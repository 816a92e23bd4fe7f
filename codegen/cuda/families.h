// The CUDA back end is a list of families of kernels. Each is a folder with its templates, the
// printer of the source that instantiates them, and its configs ranked by their cost.
#pragma once

#include <bit>

#include "codegen/program.h"

namespace ingot::codegen::cuda {

struct Family {
  /// What runs the kernel where no tuner has chosen, each for the sizes that it `suits`. None, if
  /// the family cannot run it on this target or leaves it to a later one.
  Programs (*programs)(const Kernel& kernel, const Target& target);
  /// All that might be good for these sizes, the cheapest first. It may be null.
  Candidates (*candidates)(const Kernel& kernel, const Target& target,
                           const ir::SymValues& sizes) = nullptr;
  /// Whether the JIT should keep this composite operation for it, rather than expand it. If so,
  /// `programs` must take it at any sizes. It may be null.
  bool (*takes)(const ir::Node& node, const Target& target) = nullptr;
  /// See estimate_clocks. The kernel's sizes are constants. Zero if it leaves the kernel to a later
  /// one. If it is null, the kernel is taken to wait for memory alone.
  double (*clocks)(const Kernel& kernel, const Target& target) = nullptr;
};

/// The clocks that so much work takes, shared among all the SMs, which each do `per_clock`.
inline double clocks_for(const Sym& work, double per_clock, const Target& target) {
  return static_cast<double>(work.constant()) /
         (per_clock * static_cast<double>(target.processors));
}
inline int64_t bits_for(const Sym& count) {
  return std::bit_width(static_cast<uint64_t>(count.constant()));
}

/// Those that suit only some kernels come before those that suit all.
std::span<const Family> families();

/// One of the .cuh files in these folders, which generated source includes by its name alone.
struct Header {
  const char* name;
  const char* text;
};

std::span<const Header> headers();

}  // namespace ingot::codegen::cuda
