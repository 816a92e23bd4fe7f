#include "runtime/memory/surface.h"

#include "runtime/memory/scratch.h"

namespace ingot::runtime {
namespace {

int64_t row_count(const ir::Frame& frame, const Surface& surface) {
  return ir::element_count(part(surface.shape, 0, frame.pitched_axes()));
}

int64_t row_bytes(const ir::Frame& frame, const Surface& surface) {
  return ir::element_count(part(surface.shape, frame.pitched_axes(), std::ssize(surface.shape))) *
         size_of(surface.type);
}

/// The unused elements after each step along each axis. Nothing if steps overlap or go backwards.
std::optional<Ints> gaps_of(const Surface& surface) {
  Ints gaps(surface.shape.size());
  int64_t inner = 1;
  for (int64_t axis = std::ssize(surface.strides) - 1; axis >= 0; --axis) {
    const int64_t size = surface.shape[axis];
    if (size == 1) continue;
    const int64_t stride = surface.strides[axis];
    if (stride < inner || stride > ir::kLargestSize / size) return std::nullopt;
    gaps[axis] = stride - inner;
    inner = stride * size;
  }
  return gaps;
}

/// Where the element with this place in row-major order lies, in bytes.
int64_t offset_of(const Surface& surface, int64_t flat) {
  int64_t offset = surface.strides.empty() ? flat : 0;
  for (size_t axis = surface.strides.size(); axis-- > 0; flat /= surface.shape[axis])
    offset += flat % surface.shape[axis] * surface.strides[axis];
  return offset * size_of(surface.type);
}

}  // namespace

int64_t Surface::span_bytes() const {
  const int64_t count = ir::element_count(shape);
  return count == 0 ? 0 : offset_of(*this, count - 1) + size_of(type);
}

void check_address(std::string_view name, Address address, int64_t bytes) {
  check(bytes == 0 || (address != 0 && address % codegen::kVectorBytes == 0),
        "the memory for '{}' must start at a multiple of {} bytes, and not at null", name,
        codegen::kVectorBytes);
}

void check_surface(std::string_view name, const Surface& surface, const ir::Frame* frame,
                   const Device& device) {
  if (!surface.is_array) check_address(name, surface.address, surface.dense_bytes());
  if (surface.is_dense()) return;
  if (frame == nullptr) {
    fail(Fault::Unsupported,
         "'{}' {}, as on the device only a frame may: make it dense, or build the engine with "
         "input_frame or output_frame",
         name, surface.is_array ? "lies in a CUDA array" : "has strides");
  }
  if (surface.is_array) {
    check(surface.address != 0, "the CUDA array for '{}' is null", name);
    const ArraySize wanted{row_count(*frame, surface), row_bytes(*frame, surface),
                           size_of(surface.type)};
    check(device.measure_array(surface.address) == wanted,
          "the CUDA array for '{}', [{}], must be a plain one of {} with {} rows of {} bytes", name,
          join(surface.shape), surface.type, wanted.rows, wanted.row_bytes);
    return;
  }
  const std::optional<Ints> gaps = gaps_of(surface);
  check(gaps && std::all_of(gaps->begin() + frame->pitched_axes(), gaps->end(),
                            [](int64_t gap) { return gap == 0; }),
        "the frame '{}', [{}], has the strides [{}]: each row must be dense, and come after the "
        "one before. Strides count elements",
        name, join(surface.shape), join(surface.strides));
}

void add_gaps(const ir::Frame& frame, const Surface& surface, ir::SymValues& sizes) {
  const Ints gaps = *gaps_of(surface);
  for (int64_t axis = 0; axis < frame.pitched_axes(); ++axis)
    sizes[frame.gap(axis)] = surface.strides.empty() ? 0 : gaps[axis];
}

// Rows that are evenly spaced go together: an array's, or else those of one plane.
void copy_frame(Queue& queue, const ir::Frame& frame, const Surface& to, const Surface& from) {
  const int64_t bytes = row_bytes(frame, to);
  const int64_t count = row_count(frame, to);
  const int64_t together =
      to.is_array || from.is_array ? count : to.shape[frame.pitched_axes() - 1];
  for (int64_t first = 0; first < count && bytes > 0; first += together) {
    const auto rows_of = [&](const Surface& surface) {
      const auto offset = [&](int64_t row) {
        return offset_of(surface, row * bytes / size_of(surface.type));
      };
      return Rows{surface.address + offset(first), together > 1 ? offset(1) : bytes,
                  surface.is_array};
    };
    queue.copy_rows(rows_of(to), rows_of(from), bytes, together);
  }
}

ir::Tensor download(Queue& queue, const Surface& surface) {
  if (surface.strides.empty()) return download(queue, surface.type, surface.shape, surface.address);
  std::vector<std::byte> whole(surface.span_bytes());
  queue.download(whole, surface.address);
  const Ints gaps = *gaps_of(surface);
  int64_t run = 1;
  for (int64_t axis = std::ssize(gaps) - 1; axis >= 0 && gaps[axis] == 0; --axis)
    run *= surface.shape[axis];
  std::vector<std::byte> dense;
  dense.reserve(surface.dense_bytes());
  for (int64_t first = 0; first < ir::element_count(surface.shape); first += run) {
    const auto start = whole.begin() + offset_of(surface, first);
    dense.insert(dense.end(), start, start + run * size_of(surface.type));
  }
  return {surface.type, surface.shape, SharedBytes::holding(std::move(dense))};
}

}  // namespace ingot::runtime
