#include "ir/tensor.h"

#include "support/error.h"

namespace ingot::ir {

int64_t element_count(const Ints& shape) {
  constexpr int64_t kLimit = int64_t{1} << 56;
  int64_t count = 1;
  for (const int64_t size : shape) {
    if (size < 0 || (size > 0 && count > kLimit / size)) {
      fail(Fault::Argument, "[{}] is not a possible shape", join(shape));
    }
    count *= size;
  }
  return count;
}

Tensor Tensor::of(DType type, Ints shape, const std::vector<Scalar>& values) {
  check(std::ssize(values) == element_count(shape), "{} values cannot fill the shape [{}]",
        values.size(), join(shape));
  const auto size = static_cast<size_t>(size_of(type));
  std::vector<std::byte> bytes(values.size() * size);
  for (size_t i = 0; i < values.size(); ++i) write_scalar(&bytes[i * size], type, values[i]);
  return {type, std::move(shape), SharedBytes::holding(std::move(bytes))};
}

std::vector<Scalar> Tensor::values() const {
  const auto size = static_cast<size_t>(size_of(type));
  std::vector<Scalar> result(data.bytes.size() / size);
  for (size_t i = 0; i < result.size(); ++i) result[i] = read_scalar(&data.bytes[i * size], type);
  return result;
}

}  // namespace ingot::ir
