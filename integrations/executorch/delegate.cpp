// Runs the engines that ingot.executorch has put into a .pte file. It needs only the public headers
// of both libraries, so an app can compile it along with its own ExecuTorch.
#include <executorch/runtime/backend/interface.h>
#include <executorch/runtime/core/exec_aten/util/tensor_util.h>

#include <algorithm>
#include <cstring>

#include "ingot/executorch.h"
#include "ingot/runtime.hpp"

namespace ingot::delegate {
namespace {

namespace et = executorch::runtime;
using executorch::aten::ScalarType;
using executorch::aten::Tensor;
using Bytes = std::span<const std::byte>;

/// Each is a length of eight bytes, and then so many. docs/formats.md lists them.
class Records {
 public:
  explicit Records(Bytes all) : rest_(all) {}

  Bytes next() {
    uint64_t length = 0;
    std::memcpy(&length, take(sizeof length).data(), sizeof length);
    return take(length);
  }

 private:
  Bytes take(uint64_t count) {
    if (count > rest_.size())
      throw Exception(INGOT_ERROR_FILE, "the .pte file is damaged: export it again");
    return std::exchange(rest_, rest_.subspan(count)).first(count);
  }

  Bytes rest_;
};

ingot_type type_of(const Tensor& tensor) {
  switch (tensor.scalar_type()) {
    case ScalarType::BFloat16: return INGOT_BFLOAT16;
    case ScalarType::Bool: return INGOT_BOOL;
    case ScalarType::Byte: return INGOT_UINT8;
    case ScalarType::Char: return INGOT_INT8;
    case ScalarType::Double: return INGOT_FLOAT64;
    case ScalarType::Float: return INGOT_FLOAT32;
    case ScalarType::Half: return INGOT_FLOAT16;
    case ScalarType::Int: return INGOT_INT32;
    case ScalarType::Long: return INGOT_INT64;
    case ScalarType::Short: return INGOT_INT16;
    default:
      throw Exception(INGOT_ERROR_UNSUPPORTED,
                      "a tensor's type cannot pass to an engine: export it again");
  }
}

/// The same elements, with the tensor's order of axes in memory.
TensorView in_order_of(const Tensor& tensor, const Array& array) {
  Shape dense(array.shape.size(), 1);
  for (size_t axis = dense.size(); axis-- > 1;) dense[axis - 1] = dense[axis] * array.shape[axis];
  TensorView view(array.type, array.data, {});
  for (const size_t axis : tensor.dim_order()) {
    view.shape.push_back(array.shape[axis]);
    view.strides.push_back(dense[axis]);
  }
  return view;
}

/// One engine of one loaded method, with the buffers that it keeps on the device.
class Call {
 public:
  Call(const Runtime& runtime, Records records)
      : Call(runtime, Engine::from_memory(records.next()), records) {}

  void run(et::Span<et::EValue*> arguments) {
    if (arguments.size() != inputs_.size() + outputs_.size())
      throw Exception(INGOT_ERROR_FILE, "the .pte file calls an engine wrongly: export it again");
    auto* next = arguments.begin();
    for (const std::string& name : inputs_) set_input(name, **next++);
    context_.run();
    for (const std::string& name : outputs_) give(context_.output(name), **next++);
  }

 private:
  Call(const Runtime& runtime, const Engine& engine, Records& records)
      : context_(runtime.load(engine)) {
    for (const Port& port : engine.inputs()) {
      if (port.name.starts_with("state.")) {
        start_state(port, records.next());
      } else {
        inputs_.push_back(port.name);
      }
    }
    for (const Port& port : engine.outputs()) {
      if (!port.name.starts_with("state.")) outputs_.push_back(port.name);
    }
  }

  /// No bytes stand for zeros, as a cache starts.
  void start_state(const Port& port, Bytes first) {
    TensorView view(port.type, first.data(), port.shape);
    const size_t bytes = view.size() * ingot_type_size(port.type);
    if (!first.empty() && first.size() != bytes)
      throw Exception(INGOT_ERROR_FILE, "the .pte file is damaged: export it again");
    const std::vector<std::byte> zeros(first.empty() ? bytes : 0);
    if (first.empty()) view.data = zeros.data();
    context_.set_input(port.name, view);
  }

  void set_input(const std::string& name, const et::EValue& value) {
    const auto set_number = [&](auto number) {
      context_.set_input(name, {ingot::type_of<decltype(number)>(), &number, {}});
    };
    if (value.isInt()) return set_number(value.toInt());
    if (value.isDouble()) return set_number(value.toDouble());
    if (value.isBool()) return set_number(value.toBool());
    const Tensor& tensor = value.toTensor();
    TensorView view(type_of(tensor), tensor.const_data_ptr(),
                    {tensor.sizes().begin(), tensor.sizes().end()});
    view.strides.assign(tensor.strides().begin(), tensor.strides().end());
    context_.set_input(name, view);
  }

  static void give(const Array& result, et::EValue& value) {
    if (!value.isTensor()) {
      value = result.type == INGOT_INT64  ? et::EValue(result.to_vector<int64_t>().at(0))
              : result.type == INGOT_BOOL ? et::EValue(result.to_vector<uint8_t>().at(0) != 0)
                                          : et::EValue(result.to_vector<double>().at(0));
      return;
    }
    const Tensor& tensor = value.toTensor();
    if (type_of(tensor) != result.type ||
        et::resize_tensor(tensor, et::ArrayRef<int64_t>(result.shape.data(),
                                                        result.shape.size())) != et::Error::Ok)
      throw Exception(INGOT_ERROR_ARGUMENT,
                      "an output does not fit the tensor that the export planned for it: give the "
                      "export larger bounds");
    const Array laid_out = std::ranges::is_sorted(tensor.dim_order())
                               ? result
                               : Array::convert(in_order_of(tensor, result), result.type);
    std::ranges::copy(laid_out.bytes(), tensor.mutable_data_ptr<std::byte>());
  }

  Context context_;
  std::vector<std::string> inputs_;
  std::vector<std::string> outputs_;
};

/// ExecuTorch's errors are bare numbers, so the reason goes to its log.
template <class Work>
et::Error logging(const Work& work) try {
  work();
  return et::Error::Ok;
} catch (const Exception& error) {
  ET_LOG(Error, "Ingot: %s", error.what());
  if (error.status() == INGOT_ERROR_ARGUMENT) return et::Error::InvalidArgument;
  if (error.status() == INGOT_ERROR_FILE) return et::Error::InvalidProgram;
  return error.status() == INGOT_ERROR_MEMORY ? et::Error::DelegateMemoryAllocationFailed
                                              : et::Error::Internal;
} catch (const std::bad_alloc&) {
  return et::Error::MemoryAllocationFailed;
}

class Backend final : public et::BackendInterface {
 public:
  void use(Runtime runtime) {
    const std::scoped_lock lock(mutex_);
    runtime_ = std::move(runtime);
  }

  [[nodiscard]] bool is_available() const override { return true; }

  et::Result<et::DelegateHandle*> init(et::BackendInitContext& /*context*/,
                                       et::FreeableBuffer* stored,
                                       et::ArrayRef<et::CompileSpec> /*specs*/) const override {
    const std::scoped_lock lock(mutex_);
    Call* call = nullptr;
    const et::Error error = logging([&] {
      call = new Call(runtime_.value(),
                      Records({static_cast<const std::byte*>(stored->data()), stored->size()}));
    });
    stored->Free();
    if (error != et::Error::Ok) return error;
    return call;
  }

  et::Error execute(et::BackendExecutionContext& /*context*/, et::DelegateHandle* call,
                    et::Span<et::EValue*> arguments) const override {
    return logging([&] { static_cast<Call*>(call)->run(arguments); });
  }

  void destroy(et::DelegateHandle* call) const override { delete static_cast<Call*>(call); }

 private:
  mutable std::mutex mutex_;
  std::optional<Runtime> runtime_;
};

}  // namespace
}  // namespace ingot::delegate

ingot_status ingot_executorch_register(const ingot_option* options) try {
  ingot::Options chosen;
  for (; options != nullptr && options->key != nullptr; ++options)
    chosen.emplace_back(options->key, options->value != nullptr ? options->value : "");
  static auto& backend = *new ingot::delegate::Backend;  // ExecuTorch never lets go of it.
  backend.use(ingot::Runtime(chosen));
  static const auto kOutcome = executorch::runtime::register_backend({"IngotBackend", &backend});
  return kOutcome == executorch::runtime::Error::Ok
             ? INGOT_OK
             : ingot_fail(
                   INGOT_ERROR_SYSTEM,
                   "ExecuTorch has no room for another back end, or has IngotBackend already");
} catch (const ingot::Exception& error) {
  return ingot_fail(error.status(), error.what());
} catch (const std::bad_alloc&) {
  return ingot_fail(INGOT_ERROR_MEMORY, "out of memory");
}
