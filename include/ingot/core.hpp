// Errors, options, tensors and engines.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "ingot/ingot.h"

namespace ingot::inline v1 {

class Exception : public std::runtime_error {
 public:
  Exception(ingot_status status, const std::string& message)
      : std::runtime_error(message), status_(status) {}
  [[nodiscard]] ingot_status status() const { return status_; }
  /// Whether another device might do.
  [[nodiscard]] bool is_of_device() const {
    return status_ == INGOT_ERROR_DEVICE ||
           (status_ >= INGOT_ERROR_NO_DRIVER && status_ <= INGOT_ERROR_DEVICE_LOST);
  }
  [[nodiscard]] const char* user_message() const { return ingot_user_message(status_); }

 private:
  ingot_status status_;
};

using Shape = std::vector<int64_t>;
/// Keys and values. Some keys may come more than once.
using Options = std::vector<std::pair<std::string, std::string>>;

namespace abi {

inline void check(ingot_status status) {
  if (status != INGOT_OK) throw Exception(status, ingot_last_error());
}

inline std::vector<ingot_option> list(const Options& options) {
  std::vector<ingot_option> result;
  for (const auto& [key, value] : options) result.push_back({key.c_str(), value.c_str()});
  result.push_back({});
  return result;
}

/// Calls a function whose last parameter takes a new handle.
template <class T, class Function, class... Arguments>
std::unique_ptr<T, void (*)(T*)> make(void (*destroy)(T*), Function function,
                                      Arguments... arguments) {
  T* handle = nullptr;
  check(function(arguments..., &handle));
  return {handle, destroy};
}

/// Exceptions must not cross C. One that a callback throws comes back as `otherwise`.
template <class Result, class Call>
Result shielded(Result otherwise, const Call& call) noexcept {
  try {
    return call();
  } catch (...) {
    return otherwise;
  }
}

template <class Function, class... Arguments>
std::string report(Function function, Arguments... arguments) {
  return make(ingot_free, function, arguments...).get();
}

}  // namespace abi

template <class T>
constexpr ingot_type type_of() {
  static_assert(std::is_arithmetic_v<T> && sizeof(T) <= 8);
  constexpr bool kSigned = std::is_signed_v<T>;
  if (std::is_same_v<T, bool>) return INGOT_BOOL;
  if (std::is_floating_point_v<T>) return sizeof(T) == 4 ? INGOT_FLOAT32 : INGOT_FLOAT64;
  if (sizeof(T) == 1) return kSigned ? INGOT_INT8 : INGOT_UINT8;
  if (sizeof(T) == 2) return kSigned ? INGOT_INT16 : INGOT_UINT16;
  if (sizeof(T) == 4) return kSigned ? INGOT_INT32 : INGOT_UINT32;
  return kSigned ? INGOT_INT64 : INGOT_UINT64;
}

/// Someone else's elements.
struct TensorView {
  TensorView(ingot_type of_type, const void* elements, Shape of_shape,
             ingot_memory in_memory = INGOT_HOST)
      : type(of_type), memory(in_memory), data(elements), shape(std::move(of_shape)) {}

  template <class T>
  TensorView(const std::vector<T>& elements, Shape of_shape)
      : TensorView(type_of<T>(), elements.data(), std::move(of_shape)) {
    if (size() != elements.size()) {
      throw Exception(INGOT_ERROR_ARGUMENT, "the shape has " + std::to_string(size()) +
                                                " elements, but the vector has " +
                                                std::to_string(elements.size()));
    }
  }

  [[nodiscard]] size_t size() const {
    size_t count = 1;
    for (const int64_t dimension : shape) count *= static_cast<size_t>(dimension);
    return count;
  }

  /// Valid while this is.
  [[nodiscard]] ingot_tensor to_c() const {
    if (!strides.empty() && strides.size() != shape.size()) {
      throw Exception(INGOT_ERROR_ARGUMENT,
                      "a tensor needs one stride for each dimension, or none");
    }
    return {type, memory, shape.size(), shape.data(), strides.empty() ? nullptr : strides.data(),
            data};
  }

  static TensorView from_c(const ingot_tensor& tensor) {
    TensorView view(tensor.type, tensor.data, {tensor.shape, tensor.shape + tensor.rank},
                    tensor.memory);
    if (tensor.strides != nullptr)
      view.strides.assign(tensor.strides, tensor.strides + tensor.rank);
    return view;
  }

  ingot_type type;
  ingot_memory memory;
  const void* data;
  Shape shape;
  Shape strides;  ///< In elements. Empty for dense and row-major.
};

/// A dense tensor on the host that owns its elements. Copies share them.
class Array : public TensorView {
 public:
  explicit Array(std::shared_ptr<ingot_array> handle)
      : TensorView(from_c(*ingot_array_tensor(handle.get()))), handle_(std::move(handle)) {}

  static Array read_onnx(const std::string& path) {
    return Array(abi::make(ingot_array_destroy, ingot_array_read_onnx, path.c_str()));
  }
  static Array convert(const TensorView& view, ingot_type to) {
    const ingot_tensor tensor = view.to_c();
    return Array(abi::make(ingot_array_destroy, ingot_array_convert, &tensor, to));
  }

  [[nodiscard]] std::span<const std::byte> bytes() const {
    return {static_cast<const std::byte*>(data), size() * ingot_type_size(type)};
  }
  /// The elements, converted if they are of another type.
  template <class T>
  [[nodiscard]] std::vector<T> to_vector() const {
    const Array same = type == type_of<T>() ? *this : convert(*this, type_of<T>());
    const T* first = static_cast<const T*>(same.data);
    return std::vector<T>(first, first + size());
  }

 private:
  std::shared_ptr<ingot_array> handle_;
};

struct Port {
  std::string name;
  ingot_type type;
  Shape shape;  ///< With INGOT_DYNAMIC for what only a run decides.
};

/// Copies share one engine.
class Engine {
 public:
  explicit Engine(std::shared_ptr<ingot_engine> handle) : handle_(std::move(handle)) {}

  static Engine open(const std::string& path) {
    return Engine(abi::make(ingot_engine_destroy, ingot_engine_open, path.c_str()));
  }
  static Engine open(const std::string& path, const Options& options) {
    return Engine(abi::make(ingot_engine_destroy, ingot_engine_open_with_options, path.c_str(),
                            abi::list(options).data()));
  }
  static Engine from_memory(std::span<const std::byte> bytes) {
    return Engine(
        abi::make(ingot_engine_destroy, ingot_engine_from_memory, bytes.data(), bytes.size()));
  }

  void save(const std::string& path) const { abi::check(ingot_engine_save(get(), path.c_str())); }
  [[nodiscard]] Array to_memory() const {
    return Array(abi::make(ingot_array_destroy, ingot_engine_to_memory, get()));
  }

  /// These give an engine with other weights, and leave this one as it is.
  [[nodiscard]] Engine refit(const std::map<std::string, TensorView>& weights,
                             const Options& options = {}) const {
    std::vector<const char*> names;
    std::vector<ingot_tensor> tensors;
    for (const auto& [name, view] : weights) {
      names.push_back(name.c_str());
      tensors.push_back(view.to_c());
    }
    return Engine(abi::make(ingot_engine_destroy, ingot_engine_refit, get(), names.data(),
                            tensors.data(), names.size(), abi::list(options).data()));
  }
  [[nodiscard]] Engine refit_from_file(const std::string& path, const Options& options = {}) const {
    return Engine(abi::make(ingot_engine_destroy, ingot_engine_refit_from_file, get(), path.c_str(),
                            abi::list(options).data()));
  }
  [[nodiscard]] Engine refit_from_memory(std::span<const std::byte> bytes,
                                         const Options& options = {}) const {
    return Engine(abi::make(ingot_engine_destroy, ingot_engine_refit_from_memory, get(),
                            bytes.data(), bytes.size(), abi::list(options).data()));
  }

  [[nodiscard]] std::vector<Port> inputs() const { return ports(ingot_engine_inputs); }
  [[nodiscard]] std::vector<Port> outputs() const { return ports(ingot_engine_outputs); }
  [[nodiscard]] Array weight(const std::string& name) const {
    return Array(abi::make(ingot_array_destroy, ingot_engine_weight, get(), name.c_str()));
  }
  /// Valid while this is.
  [[nodiscard]] std::optional<std::string_view> metadata(const std::string& key) const {
    const char* value = ingot_engine_metadata(get(), key.c_str());
    return value != nullptr ? std::optional<std::string_view>(value) : std::nullopt;
  }
  [[nodiscard]] std::string describe() const { return abi::report(ingot_engine_describe, get()); }

  [[nodiscard]] ingot_engine* get() const { return handle_.get(); }

 private:
  std::vector<Port> ports(const ingot_port* (*list)(const ingot_engine*, size_t*)) const {
    size_t count = 0;
    const ingot_port* first = list(get(), &count);
    std::vector<Port> result;
    for (const ingot_port& port : std::span(first, count)) {
      result.push_back({port.name, port.type, {port.shape, port.shape + port.rank}});
    }
    return result;
  }

  std::shared_ptr<ingot_engine> handle_;
};

}  // namespace ingot::inline v1
