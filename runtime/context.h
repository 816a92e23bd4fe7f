// What one stream of inferences needs: its inputs, its outputs and its working memory.
#pragma once

#include "runtime/script_runner.h"

namespace ingot::runtime {

/// For one thread at a time. Contexts of one model share its weights and its kernels.
class Context {
 public:
  /// `stream` is a caller's CUstream, if the context is not to have its own.
  explicit Context(std::shared_ptr<Model> model, std::optional<void*> stream = {});
  ~Context();
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;

  void configure(const ContextOptions& options);
  /// The app's device memory to work in, which nothing else may use during an inference.
  void borrow_scratch(std::optional<Allocation> memory);
  void set_profiler(Profiler profiler) { workplace_.profiler = std::move(profiler); }

  void set_input(std::string_view name, const ir::Tensor& tensor) {
    ports_.set_input(name, tensor);
  }
  Ports& ports() { return ports_; }
  ir::Draws& draws() { return workplace_.draws; }

  void enqueue();
  void wait();

  /// These wait, and copy to the host.
  ir::Tensor read_output(std::string_view name);
  std::vector<ir::Tensor> read_inputs();

  /// Shows what `enqueue` would run, or else runs the script and shows each segment. No output is
  /// written.
  void observe(const Observer& observer);

  [[nodiscard]] const ContextOptions& options() const { return workplace_.options; }
  /// Of the last inference.
  [[nodiscard]] const Account& account() const { return workplace_.account; }
  [[nodiscard]] std::optional<size_t> profile() const { return profile_; }
  /// Without the model's, and without the app's.
  [[nodiscard]] int64_t device_bytes() const;

  [[nodiscard]] Model& model() const { return *model_; }
  [[nodiscard]] const std::shared_ptr<Model>& shared_model() const { return model_; }
  [[nodiscard]] Queue& queue() const { return *queue_; }

 private:
  Weights::Use begin();
  void take_sizes();
  [[nodiscard]] std::optional<size_t> matching_profile() const;
  void follow_profile(std::optional<size_t> index);
  const Inference& prepare(StretchRunner& straight);
  void run(ScriptRunner& script);

  std::shared_ptr<Model> model_;
  const ir::Graph& graph_;
  std::unique_ptr<Queue> queue_;
  std::shared_ptr<Weights::Lease> lease_;
  Workplace workplace_;
  Ports ports_;
  std::optional<StretchRunner> straight_;
  std::optional<ScriptRunner> script_;
  std::optional<size_t> profile_;
};

}  // namespace ingot::runtime
