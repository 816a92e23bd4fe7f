// Running engines.
#pragma once

#include "ingot/core.hpp"

namespace ingot::inline v1 {

/// Copies share one model.
class Model {
 public:
  Model(std::shared_ptr<ingot_model> handle, Engine engine)
      : handle_(std::move(handle)), engine_(std::move(engine)) {}

  [[nodiscard]] const Engine& engine() const { return engine_; }
  [[nodiscard]] ingot_model* get() const { return handle_.get(); }

 private:
  std::shared_ptr<ingot_model> handle_;
  Engine engine_;
};

/// Copies share one runtime.
class Runtime {
 public:
  explicit Runtime(const Options& options = {})
      : handle_(abi::make(ingot_runtime_destroy, ingot_runtime_create, abi::list(options).data())) {
  }

  Runtime(std::initializer_list<Options::value_type> options) : Runtime(Options(options)) {}

  [[nodiscard]] Model load(const Engine& engine, const Options& options = {}) const {
    return {abi::make(ingot_model_destroy, ingot_model_load, get(), engine.get(),
                      abi::list(options).data()),
            engine};
  }
  [[nodiscard]] std::string describe() const { return abi::report(ingot_runtime_describe, get()); }

  [[nodiscard]] ingot_runtime* get() const { return handle_.get(); }

 private:
  std::shared_ptr<ingot_runtime> handle_;
};

class Context {
 public:
  explicit Context(const Model& model)
      : handle_(abi::make(ingot_context_destroy, ingot_context_create, model.get())),
        engine_(model.engine()) {}
  /// On the caller's CUstream.
  Context(const Model& model, void* stream)
      : handle_(
            abi::make(ingot_context_destroy, ingot_context_create_on_stream, model.get(), stream)),
        engine_(model.engine()) {}

  void set_input(const std::string& name, const TensorView& view) {
    const ingot_tensor tensor = view.to_c();
    abi::check(ingot_context_set_input(get(), name.c_str(), &tensor));
  }
  Shape output_shape(const std::string& name) {
    Shape shape;
    for (const Port& port : engine_.outputs()) {
      if (port.name == name) shape = port.shape;
    }
    abi::check(ingot_context_output_shape(get(), name.c_str(), shape.data()));
    return shape;
  }
  void bind_output(const std::string& name, void* device_memory, size_t capacity) {
    abi::check(ingot_context_bind_output(get(), name.c_str(), device_memory, capacity));
  }

  void enqueue() { abi::check(ingot_context_enqueue(get())); }
  void wait() { abi::check(ingot_context_wait(get())); }
  void run() {
    enqueue();
    wait();
  }

  /// A copy on the host.
  Array output(const std::string& name) {
    return Array(abi::make(ingot_array_destroy, ingot_context_read_output, get(), name.c_str()));
  }
  TensorView output_on_device(const std::string& name) {
    ingot_tensor tensor{};
    abi::check(ingot_context_get_output(get(), name.c_str(), &tensor));
    return TensorView::from_c(tensor);
  }

  void tune(const Options& options = {}) {
    abi::check(ingot_context_tune(get(), abi::list(options).data()));
  }
  std::string bench(const Options& options = {}) {
    return abi::report(ingot_context_bench, get(), abi::list(options).data());
  }
  /// `expected` is empty, or has a tensor for each output.
  std::string verify(const std::vector<TensorView>& expected = {}, const Options& options = {}) {
    if (!expected.empty() && expected.size() != engine_.outputs().size())
      throw Exception(INGOT_ERROR_ARGUMENT, "it needs one expected tensor for each output");
    std::vector<ingot_tensor> tensors(expected.size());
    for (size_t i = 0; i < tensors.size(); ++i) tensors[i] = expected[i].to_c();
    return abi::report(ingot_context_verify, get(), tensors.empty() ? nullptr : tensors.data(),
                       abi::list(options).data());
  }
  std::string describe() { return abi::report(ingot_context_describe, get()); }

  [[nodiscard]] ingot_context* get() const { return handle_.get(); }

 private:
  std::unique_ptr<ingot_context, void (*)(ingot_context*)> handle_;
  Engine engine_;
};

inline std::string plan(const Engine& engine, const Options& options) {
  return abi::report(ingot_engine_plan, engine.get(), abi::list(options).data());
}

inline std::string diagnose(const Options& options = {}) {
  return abi::report(ingot_diagnose, abi::list(options).data());
}

}  // namespace ingot::inline v1
