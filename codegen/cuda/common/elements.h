// The generated edges of the kernels of composite operations, which read and make single elements.
#pragma once

#include "codegen/cuda/common/body.h"

namespace ingot::codegen::cuda {

/// See team.cuh and tickets.cuh.
constexpr int64_t kBroadcastBytes = 16;
constexpr int64_t kTicketCounters = 2;

/// A functor's parameters, and the kernel's loops in terms of them.
struct Signature {
  /// An Index for each loop.
  explicit Signature(const Loops& loops);
  Signature(std::string list, Lanes of_loops)
      : parameters(std::move(list)), lanes(std::move(of_loops)) {}

  std::string parameters;
  Lanes lanes;
};

// The functors that these define must be called only within their loops. Where there are several
// lanes, their elements are Vectors.

/// Defines `name`, which gives `value`.
void print_reader(Source& source, std::string_view name, const Expr& value,
                  const Signature& signature);
inline void print_reader(Source& source, std::string_view name, const Operand& operand) {
  print_reader(source, name, operand.value, Signature(operand.loops));
}

/// Defines `epilogue`, which also takes each of the result's `parts`, and makes the stores.
void print_writer(Source& source, const Signature& signature, int parts = 1);

}  // namespace ingot::codegen::cuda
