// What every entry point of the C ABI does: checks its pointers, and lets no exception out.
#pragma once

#include <atomic>
#include <functional>

#include "ingot/ingot.h"
#include "ir/engine/engine.h"
#include "support/json.h"
#include "support/statuses.h"

struct ingot_array {
  explicit ingot_array(ingot::ir::Tensor contents);

  ingot::ir::Tensor tensor;
  ingot_tensor view;
};

struct ingot_engine {
  explicit ingot_engine(ingot::ir::Engine contents);

  std::shared_ptr<const ingot::ir::Engine> engine;
  std::deque<ingot::Ints> shapes;
  std::vector<ingot_port> inputs;
  std::vector<ingot_port> outputs;
  std::atomic<int64_t> owners = 1;
};

namespace ingot::api {

ingot_status guard(const std::function<void()>& call) noexcept;

/// The handle is null unless `make` succeeds.
template <class T, class Make>
void give(T** handle, const Make& make) {
  required(handle, "place for the result") = nullptr;
  *handle = new T{make()};
}

template <class T, class Make>
ingot_status create(T** handle, const Make& make) {
  return guard([&] { give(handle, make); });
}

/// With the version of reports in front.
std::string to_report(const Json& contents);

/// It is null unless `make` succeeds, and ingot_free frees it.
void give_report(char** result, const std::function<std::string()>& make);

inline ingot_status report(char** result, const std::function<std::string()>& make) {
  return guard([&] { give_report(result, make); });
}

inline Bytes bytes_at(const void* data, size_t size) {
  return required(static_cast<const std::byte*>(data), size, "data");
}
SharedBytes copy_of(const void* data, size_t size);
/// A file's bytes, for an ingot_array.
inline ir::Tensor as_tensor(SharedBytes file) {
  return {ir::DType::UInt8, {std::ssize(file.bytes)}, std::move(file)};
}

Ints shape_of(const ingot_tensor& tensor);
bool is_dense(const ingot_tensor& tensor);
/// Of host memory. It refers to the caller's elements if they are dense.
ir::Tensor borrow(const ingot_tensor& tensor);
ir::Tensor copy_of(const ingot_tensor& tensor);

}  // namespace ingot::api
