// What one stream of inferences needs: its inputs, its outputs and its working memory.
#pragma once

#include "runtime/exec/executor.h"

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
  void set_profiler(Profiler profiler) { state_.profiler = std::move(profiler); }

  void set_input(std::string_view name, const ir::Tensor& tensor) {
    ports_.set_input(name, tensor);
  }
  Ports& ports() { return ports_; }
  ir::Draws& draws() { return state_.draws; }

  void enqueue();
  void wait();
  /// Fails as that would if an inference that has ended went wrong, and else does not wait.
  void expect_sound();

  /// It waits if the device decides the output's shape.
  const Result& result(std::string_view name);
  [[nodiscard]] bool has_bounded_output() const;

  /// These wait, and copy to the host.
  ir::Tensor read_output(std::string_view name);
  std::vector<ir::Tensor> read_inputs();

  /// Shows each subgraph that `enqueue` would run, with its inputs ready. No output is written.
  void observe(const Observer& observer);

  [[nodiscard]] const ContextOptions& options() const { return state_.options; }
  /// Of the last inference.
  [[nodiscard]] const InferenceStats& stats() const { return state_.stats; }
  [[nodiscard]] std::optional<size_t> profile() const { return profile_; }
  /// Without the model's, and without the app's.
  [[nodiscard]] int64_t device_bytes() const;

  [[nodiscard]] Model& model() const { return *model_; }
  [[nodiscard]] const std::shared_ptr<Model>& shared_model() const { return model_; }
  [[nodiscard]] Queue& queue(size_t device = 0) const { return *state_.devices[device].queue; }

 private:
  Weights::Use begin();
  [[nodiscard]] std::optional<size_t> matching_profile() const;
  void follow_profile(std::optional<size_t> index);

  std::shared_ptr<Model> model_;
  const ir::Graph& graph_;
  ExecutionState state_;
  std::shared_ptr<Weights::Guard> guard_;
  Ports ports_;
  Executor executor_;
  std::map<size_t, Result> shaped_;  ///< The outputs that the ports know only a bound of.
  std::optional<size_t> profile_;
};

/// Puts back what inferences overwrite of their inputs, so that timing leaves no trace.
class SavedState {
 public:
  explicit SavedState(Context& context);
  ~SavedState();
  SavedState(const SavedState&) = delete;
  SavedState& operator=(const SavedState&) = delete;

 private:
  Context& context_;
  std::vector<std::pair<DeviceTensor, std::vector<std::byte>>> saved_;
};

}  // namespace ingot::runtime
