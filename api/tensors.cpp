#include <cstring>

#include "api/boundary.h"
#include "ir/interpreter/interpreter.h"
#include "ir/vocabulary/conversions.h"

using namespace ingot;       // NOLINT(google-build-using-namespace)
using namespace ingot::api;  // NOLINT(google-build-using-namespace)

namespace {

std::optional<ir::DType> known_type(ingot_type type) {
  try {
    return ir::dtype_from_code(type);
  } catch (const std::exception&) {
    return std::nullopt;
  }
}

/// Copies the dimensions from `axis` on, and gives where the next element goes.
std::byte* gather(const ingot_tensor& tensor, size_t axis, const std::byte* from, std::byte* to,
                  int64_t size) {
  if (axis == tensor.rank) return std::copy_n(from, size, to);
  if (axis + 1 == tensor.rank && tensor.strides[axis] == 1)
    return std::copy_n(from, size * tensor.shape[axis], to);
  for (int64_t i = 0; i < tensor.shape[axis]; ++i) {
    to = gather(tensor, axis + 1, from + i * tensor.strides[axis] * size, to, size);
  }
  return to;
}

/// As a Cast layer would.
ir::Tensor convert_codes(const ir::Tensor& from, ir::DType to) {
  ir::Graph graph;
  const ir::Value x = graph.add_input("x", from.type, {from.shape.begin(), from.shape.end()});
  graph.add_output("y", ir::converted(x, to));
  return interpret(graph, {}, {from})[0];
}

}  // namespace

Ints api::shape_of(const ingot_tensor& tensor) {
  const std::span shape = required(tensor.shape, tensor.rank, "tensor's shape");
  return {shape.begin(), shape.end()};
}

bool api::is_dense(const ingot_tensor& tensor) {
  if (ir::element_count(shape_of(tensor)) == 0 || tensor.strides == nullptr) return true;
  int64_t stride = 1;
  for (size_t i = tensor.rank; i-- > 0; stride *= tensor.shape[i]) {
    if (tensor.shape[i] != 1 && tensor.strides[i] != stride) return false;
  }
  return true;
}

ir::Tensor api::borrow(const ingot_tensor& tensor) {
  check(tensor.memory == INGOT_HOST, "the tensor must be in the host's memory");
  ir::Tensor result{ir::dtype_from_code(tensor.type), shape_of(tensor), {}};
  result.data.bytes =
      required(static_cast<const std::byte*>(tensor.data), result.byte_size(), "tensor's data");
  if (is_dense(tensor)) return result;
  std::vector<std::byte> dense(result.byte_size());
  gather(tensor, 0, result.data.bytes.data(), dense.data(), size_of(result.type));
  result.data = SharedBytes::holding(std::move(dense));
  return result;
}

ir::Tensor api::copy_of(const ingot_tensor& tensor) {
  ir::Tensor result = borrow(tensor);
  if (!result.data.owner)
    result.data = SharedBytes::holding({result.data.bytes.begin(), result.data.bytes.end()});
  return result;
}

ingot_array::ingot_array(ir::Tensor contents)
    : tensor(std::move(contents)),
      view{static_cast<ingot_type>(tensor.type),
           INGOT_HOST,
           tensor.shape.size(),
           tensor.shape.data(),
           nullptr,
           tensor.data.bytes.data()} {}

const char* ingot_type_name(ingot_type type) {
  const std::optional<ir::DType> known = known_type(type);
  return known ? &to_string(*known).front() : nullptr;
}

size_t ingot_type_size(ingot_type type) {
  const std::optional<ir::DType> known = known_type(type);
  return known ? size_of(*known) : 0;
}

ingot_status ingot_array_convert(const ingot_tensor* tensor, ingot_type type, ingot_array** array) {
  return create(array, [&] {
    if (required(tensor, "tensor").type == type) return copy_of(*tensor);
    const ir::Tensor from = borrow(*tensor);
    const ir::DType to = ir::dtype_from_code(type);
    if (is_code(from.type) || is_code(to)) return convert_codes(from, to);
    const int64_t count = ir::element_count(from.shape);
    std::vector<std::byte> data(count * size_of(to));
    for (int64_t i = 0; i < count; ++i) {
      const std::array value{read_scalar(&from.data.bytes[i * size_of(from.type)], from.type)};
      write_scalar(&data[i * size_of(to)], to,
                   compute_element(ir::Opcode::Cast, from.type, to, value));
    }
    return ir::Tensor{to, from.shape, SharedBytes::holding(std::move(data))};
  });
}

const ingot_tensor* ingot_array_tensor(const ingot_array* array) {
  return array != nullptr ? &array->view : nullptr;
}
void ingot_array_destroy(ingot_array* array) { delete array; }
