// Running engines.
#pragma once

#include <array>
#include <list>
#include <mutex>

#include "ingot/core.hpp"

namespace ingot::inline v1 {

/// By the input's name. One whose shape is fixed may be left out.
using Shapes = std::map<std::string, Shape>;

/// Copies share one model.
class Model {
 public:
  Model(std::shared_ptr<ingot_model> handle, Engine engine)
      : handle_(std::move(handle)), engine_(std::move(engine)) {}

  /// It does not wait. Gives whether the work for these shapes has ended.
  bool prepare(const Shapes& shapes) {
    int32_t has_ended = 0;
    abi::check(ingot_model_prepare(get(), list(shapes).data(), shapes.size(), &has_ended));
    return has_ended != 0;
  }
  [[nodiscard]] ingot_needs needs(const Shapes& shapes = {}) const {
    ingot_needs needs{};
    abi::check(ingot_model_needs(get(), list(shapes).data(), shapes.size(), &needs));
    return needs;
  }

  void refit(const Engine& engine) { abi::check(ingot_model_refit(get(), engine.get())); }
  void unload_weights() { abi::check(ingot_model_unload_weights(get())); }
  void reload_weights(const Options& options = {}) {
    abi::check(ingot_model_reload_weights(get(), abi::list(options).data()));
  }

  [[nodiscard]] uint64_t refit_count() const { return ingot_model_refit_count(get()); }
  [[nodiscard]] std::array<uint64_t, 2> fingerprint() const {
    std::array<uint64_t, 2> words{};
    abi::check(ingot_model_fingerprint(get(), words.data()));
    return words;
  }

  /// The one that was loaded.
  [[nodiscard]] const Engine& engine() const { return engine_; }
  [[nodiscard]] ingot_model* get() const { return handle_.get(); }

 private:
  static std::vector<ingot_input_shape> list(const Shapes& shapes) {
    std::vector<ingot_input_shape> result;
    for (const auto& [name, shape] : shapes)
      result.push_back({name.c_str(), shape.size(), shape.data()});
    return result;
  }

  std::shared_ptr<ingot_model> handle_;
  Engine engine_;
};

/// The app's device memory. See ingot_allocator.
class Allocator {
 public:
  virtual ~Allocator() = default;
  virtual void* allocate(size_t bytes) = 0;
  virtual void free(void* memory, size_t bytes) noexcept = 0;
};

/// Device memory. Copies share it.
class Buffer {
 public:
  explicit Buffer(std::shared_ptr<ingot_buffer> handle) : handle_(std::move(handle)) {}

  [[nodiscard]] void* data() const { return ingot_buffer_data(get()); }
  void write(std::span<const std::byte> bytes, size_t offset = 0) {
    abi::check(ingot_buffer_write(get(), offset, bytes.data(), bytes.size()));
  }
  void read(std::span<std::byte> bytes, size_t offset = 0) const {
    abi::check(ingot_buffer_read(get(), offset, bytes.data(), bytes.size()));
  }
  void copy(const Buffer& from, size_t bytes, size_t from_offset = 0, size_t offset = 0) {
    abi::check(ingot_buffer_copy(get(), offset, from.get(), from_offset, bytes));
  }

  [[nodiscard]] ingot_buffer* get() const { return handle_.get(); }

 private:
  std::shared_ptr<ingot_buffer> handle_;
};

/// One of Vulkan or Direct3D 12. Copies share it.
class Semaphore {
 public:
  explicit Semaphore(std::shared_ptr<ingot_semaphore> handle) : handle_(std::move(handle)) {}

  [[nodiscard]] ingot_semaphore* get() const { return handle_.get(); }

 private:
  std::shared_ptr<ingot_semaphore> handle_;
};

/// Copies share one runtime.
class Runtime {
 public:
  /// A plugin's CPU form. It throws to fail.
  using Plugin = std::function<void(const ingot_plugin_call&)>;

  explicit Runtime(const Options& options = {}, std::shared_ptr<Allocator> allocator = {}) {
    const ingot_allocator functions{take, give_back, allocator.get()};
    handle_ = abi::make(ingot_runtime_destroy, ingot_runtime_create_with_allocator,
                        abi::list(options).data(), allocator ? &functions : nullptr);
    callbacks_->allocator = std::move(allocator);
  }

  Runtime(std::initializer_list<Options::value_type> options) : Runtime(Options(options)) {}

  void register_plugin(const std::string& name, Plugin plugin) {
    const std::scoped_lock lock(callbacks_->mutex);
    abi::check(ingot_runtime_register_plugin(get(), name.c_str(), call,
                                             &callbacks_->plugins.emplace_back(std::move(plugin))));
  }

  /// The app's ncclComm_t.
  void set_communicator(void* communicator) {
    abi::check(ingot_runtime_set_communicator(get(), communicator));
  }

  /// Over a handle of the C ABI, which must outlive it.
  static Runtime borrow(ingot_runtime* handle) { return Runtime(*handle); }

  [[nodiscard]] Model load(const Engine& engine, const Options& options = {}) const {
    auto model = abi::make(ingot_model_destroy, ingot_model_load, get(), engine.get(),
                           abi::list(options).data());
    const auto destroy = [kept = callbacks_](ingot_model* x) { ingot_model_destroy(x); };
    return {{model.release(), destroy}, engine};
  }

  [[nodiscard]] Buffer allocate(size_t bytes) const {
    auto buffer = abi::make(ingot_buffer_destroy, ingot_buffer_create, get(), bytes);
    const auto destroy = [kept = callbacks_](ingot_buffer* x) { ingot_buffer_destroy(x); };
    return Buffer({buffer.release(), destroy});
  }

  /// On the GPU that this input of one of its models must be on.
  [[nodiscard]] Buffer allocate_for(const Model& model, const std::string& input,
                                    size_t bytes) const {
    auto buffer =
        abi::make(ingot_buffer_destroy, ingot_buffer_create_for, model.get(), input.c_str(), bytes);
    const auto destroy = [kept = callbacks_](ingot_buffer* x) { ingot_buffer_destroy(x); };
    return Buffer({buffer.release(), destroy});
  }

  [[nodiscard]] Buffer import_memory(ingot_handle_kind kind, intptr_t handle, size_t bytes) const {
    auto buffer = abi::make(ingot_buffer_destroy, ingot_buffer_import, get(), kind, handle, bytes);
    const auto destroy = [kept = callbacks_](ingot_buffer* x) { ingot_buffer_destroy(x); };
    return Buffer({buffer.release(), destroy});
  }
  [[nodiscard]] Semaphore import_semaphore(ingot_handle_kind kind, intptr_t handle) const {
    return Semaphore(
        abi::make(ingot_semaphore_destroy, ingot_semaphore_import, get(), kind, handle));
  }

  void copy(void* to, const void* from, size_t bytes) const {
    abi::check(ingot_runtime_copy(get(), to, from, bytes));
  }
  void wait() const { abi::check(ingot_runtime_wait(get())); }

  void set_tactics(const Options& tactics) {
    abi::check(ingot_runtime_set_tactics(get(), abi::list(tactics).data()));
  }

  [[nodiscard]] Array export_cache() const {
    return Array(abi::make(ingot_array_destroy, ingot_runtime_export_cache, get()));
  }
  void import_cache(std::span<const std::byte> bytes) {
    abi::check(ingot_runtime_import_cache(get(), bytes.data(), bytes.size()));
  }
  [[nodiscard]] std::string describe() const { return abi::report(ingot_runtime_describe, get()); }

  [[nodiscard]] ingot_runtime* get() const { return handle_.get(); }

 private:
  explicit Runtime(ingot_runtime& borrowed) : handle_(&borrowed, [](ingot_runtime*) {}) {}

  struct Callbacks {
    std::shared_ptr<Allocator> allocator;
    std::mutex mutex;
    std::list<Plugin> plugins;
  };

  static void* take(void* user, size_t bytes) {
    return abi::shielded<void*>(nullptr,
                                [&] { return static_cast<Allocator*>(user)->allocate(bytes); });
  }
  static void give_back(void* user, void* memory, size_t bytes) {
    static_cast<Allocator*>(user)->free(memory, bytes);
  }
  static ingot_status call(void* user, const ingot_plugin_call* operands) {
    return abi::shielded<ingot_status>(
        INGOT_ERROR_ARGUMENT, [&] { return (*static_cast<Plugin*>(user))(*operands), INGOT_OK; });
  }

  std::shared_ptr<Callbacks> callbacks_ = std::make_shared<Callbacks>();
  std::shared_ptr<ingot_runtime> handle_;
};

/// An output on its way to the host.
class Download {
 public:
  explicit Download(std::shared_ptr<ingot_download> handle) : handle_(std::move(handle)) {}

  /// Waits for it, and not for the inferences after its own.
  Array finish() {
    return Array(abi::make(ingot_array_destroy, ingot_download_finish, handle_.get()));
  }

 private:
  std::shared_ptr<ingot_download> handle_;
};

class Context {
 public:
  /// Gets the output's name, its type and shape, and its bytes.
  using OutputAllocator = std::function<void*(const char*, const TensorView&, size_t)>;
  /// Gets the kernel's name, the names of its nodes, and its milliseconds.
  using Profiler = std::function<void(const char*, std::span<const char* const>, double)>;

  explicit Context(const Model& model)
      : handle_(abi::make(ingot_context_destroy, ingot_context_create, model.get())),
        model_(model) {}
  /// On the caller's CUstream.
  Context(const Model& model, void* stream)
      : handle_(
            abi::make(ingot_context_destroy, ingot_context_create_on_stream, model.get(), stream)),
        model_(model) {}
  ~Context() { handle_.reset(); }  // Before the allocator, which the model keeps.
  Context(Context&&) = default;
  Context& operator=(Context&&) = default;

  void configure(const Options& options) {
    abi::check(ingot_context_configure(get(), abi::list(options).data()));
  }
  void set_scratch(void* device_memory, size_t capacity) {
    abi::check(ingot_context_set_scratch(get(), device_memory, capacity));
  }
  void set_output_allocator(OutputAllocator allocator) {
    abi::check(ingot_context_set_output_allocator(get(), allocator ? allocate : nullptr,
                                                  callbacks_.get()));
    callbacks_->allocator = std::move(allocator);
  }
  void set_profiler(Profiler profiler) {
    abi::check(ingot_context_set_profiler(get(), profiler ? profile : nullptr, callbacks_.get()));
    callbacks_->profiler = std::move(profiler);
  }

  void set_input(const std::string& name, const TensorView& view) {
    const ingot_tensor tensor = view.to_c();
    abi::check(ingot_context_set_input(get(), name.c_str(), &tensor));
  }
  Shape output_shape(const std::string& name) {
    Shape shape;
    for (const Port& port : model_.engine().outputs()) {
      if (port.name == name) shape = port.shape;
    }
    abi::check(ingot_context_output_shape(get(), name.c_str(), shape.data()));
    return shape;
  }
  void bind_output(const std::string& name, void* device_memory, size_t capacity) {
    abi::check(ingot_context_bind_output(get(), name.c_str(), device_memory, capacity));
  }
  void set_output(const std::string& name, const TensorView& view) {
    const ingot_tensor tensor = view.to_c();
    abi::check(ingot_context_set_output(get(), name.c_str(), &tensor));
  }

  void await(const Semaphore& semaphore, uint64_t value = 0) {
    abi::check(ingot_context_await(get(), semaphore.get(), value));
  }
  void signal(const Semaphore& semaphore, uint64_t value = 0) {
    abi::check(ingot_context_signal(get(), semaphore.get(), value));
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
  Download download(const std::string& name) {
    return Download(abi::make(ingot_download_destroy, ingot_download_start, get(), name.c_str()));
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
    if (!expected.empty() && expected.size() != model_.engine().outputs().size())
      throw Exception(INGOT_ERROR_ARGUMENT, "it needs one expected tensor for each output");
    std::vector<ingot_tensor> tensors(expected.size());
    for (size_t i = 0; i < tensors.size(); ++i) tensors[i] = expected[i].to_c();
    return abi::report(ingot_context_verify, get(), tensors.empty() ? nullptr : tensors.data(),
                       abi::list(options).data());
  }
  std::string describe() { return abi::report(ingot_context_describe, get()); }

  [[nodiscard]] void* stream() const { return ingot_context_stream(get()); }
  [[nodiscard]] ingot_context* get() const { return handle_.get(); }

 private:
  struct Callbacks {
    OutputAllocator allocator;
    Profiler profiler;
  };

  static void* allocate(void* user, const char* name, const ingot_tensor* tensor, size_t bytes) {
    return abi::shielded<void*>(nullptr, [&] {
      return static_cast<Callbacks*>(user)->allocator(name, TensorView::from_c(*tensor), bytes);
    });
  }
  static void profile(void* user, const char* kernel, const char* const* origins, size_t count,
                      double milliseconds) {
    abi::shielded(false, [&] {
      return static_cast<Callbacks*>(user)->profiler(kernel, {origins, count}, milliseconds), true;
    });
  }

  std::unique_ptr<ingot_context, void (*)(ingot_context*)> handle_;
  Model model_;
  std::unique_ptr<Callbacks> callbacks_ = std::make_unique<Callbacks>();
};

inline std::string plan(const Engine& engine, const Options& options) {
  return abi::report(ingot_engine_plan, engine.get(), abi::list(options).data());
}

inline std::string compile_kernel(const std::string& source, const Options& options) {
  return abi::report(ingot_compile_kernel, source.c_str(), abi::list(options).data());
}

/// Reports every reason why an engine would not run on this machine.
inline std::string validate(const std::string& path, const Options& options = {}) {
  return abi::report(ingot_validate, path.c_str(), abi::list(options).data());
}
inline std::string validate(std::span<const std::byte> bytes, const Options& options = {}) {
  return abi::report(ingot_validate_memory, bytes.data(), bytes.size(), abi::list(options).data());
}

/// For the option of that name, which all the ranks' runtimes take.
inline std::string nccl_id() { return abi::report(ingot_nccl_id); }

inline std::string devices() { return abi::report(ingot_devices); }

inline std::string diagnose(const Options& options = {}) {
  return abi::report(ingot_diagnose, abi::list(options).data());
}

}  // namespace ingot::inline v1
