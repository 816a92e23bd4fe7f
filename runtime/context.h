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

  /// Copies the tensor to the device.
  void set_input(std::string_view name, const ir::Tensor& tensor);
  /// Uses the caller's device memory, until another is set.
  void bind_input(std::string_view name, ir::DType type, const Ints& shape, Address address);
  void bind_output(std::string_view name, Address address, int64_t capacity);

  /// For the inputs as they are now. A dimension that their data decides is -1.
  Ints output_shape(std::string_view name);

  void enqueue();
  void wait();

  /// Where the last inference put an output.
  struct Result {
    ir::DType type;
    Ints shape;
    Address address;
  };
  [[nodiscard]] const Result& result(std::string_view name) const;
  /// Waits, and copies an output to the host.
  ir::Tensor read_output(std::string_view name);

  /// Waits, and copies the inputs to the host.
  std::vector<ir::Tensor> read_inputs();
  /// The memory of the inputs that outputs are written over.
  [[nodiscard]] std::vector<Allocation> state() const;

  /// What `enqueue` would run now, if the engine is straight.
  const Inference& inference();
  /// Shows that, or else runs the script and shows each segment. No output is written.
  void observe(const Observer& observer);
  /// Of a script, in its last run.
  int64_t launch_count();
  int64_t arena_bytes();
  /// Has the next inference look up tactics again.
  void forget_tactics();

  [[nodiscard]] Model& model() const { return *model_; }
  [[nodiscard]] const std::shared_ptr<Model>& shared_model() const { return model_; }
  [[nodiscard]] Queue& queue() const { return *queue_; }
  [[nodiscard]] int64_t device_bytes() const;

 private:
  struct Slot {
    Allocation own;
    std::optional<Allocation> lent;
    std::optional<Ints> shape;  ///< Of an input.

    [[nodiscard]] Address address() const { return lent ? lent->address : own.address; }
  };

  Slot& check_input(std::string_view name, ir::DType type, const Ints& shape);
  void update_input(Slot& slot, const Ints& shape, Address before);
  ir::SymValues current_sizes() const;
  [[nodiscard]] DeviceTensors inputs_on_device() const;
  void place_outputs(const std::vector<Ints>& shapes);
  void check_overlaps() const;
  void record();
  void run_script(ScriptRunner& script);

  std::shared_ptr<Model> model_;
  const ir::Graph& graph_;
  std::unique_ptr<Queue> queue_;
  Scratch scratch_;
  std::optional<ScriptRunner> script_;
  std::vector<Slot> inputs_;
  std::vector<Slot> outputs_;
  std::vector<Result> results_;
  std::unique_ptr<Inference> inference_;
  std::unique_ptr<Recording> recording_;
  bool is_recorded_ = false;
  bool has_run_ = false;
};

}  // namespace ingot::runtime
