// A tensor in device memory that need not be dense: a frame with gaps, or a CUDA array.
#pragma once

#include "ir/engine/engine.h"
#include "runtime/device/device.h"

namespace ingot::runtime {

struct Surface {
  ir::DType type = ir::DType::Float32;
  Ints shape;
  Address address = 0;  ///< Or a CUarray, which has all the rows, one below the other.
  Ints strides{};       ///< In elements. Empty if it is dense, or an array.
  bool is_array = false;
  size_t device = 0;  ///< Among the runtime's.

  [[nodiscard]] bool is_dense() const { return strides.empty() && !is_array; }
  [[nodiscard]] int64_t dense_bytes() const { return ir::element_count(shape) * size_of(type); }
  /// From its first byte to its last.
  [[nodiscard]] int64_t span_bytes() const;

  bool operator==(const Surface&) const = default;
};

/// Fails unless the port can have this memory. `frame` is null if the port is none.
void check_surface(std::string_view name, const Surface& surface, const ir::Frame* frame,
                   const Device& device);
/// Fails unless kernels can use so many bytes there.
void check_address(std::string_view name, Address address, int64_t bytes);

/// Gives the sizes that a frame's kernels take.
void add_gaps(const ir::Frame& frame, const Surface& surface, ir::SymValues& sizes);

/// Both have one shape, and one of them is dense.
void copy_frame(Queue& queue, const ir::Frame& frame, const Surface& to, const Surface& from);
/// It is not an array.
ir::Tensor download(Queue& queue, const Surface& surface);

}  // namespace ingot::runtime
