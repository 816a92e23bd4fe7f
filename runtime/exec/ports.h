// A context's inputs and outputs: their shapes, and whose memory they are in.
#pragma once

#include "jit/schedule/schedule.h"
#include "runtime/exec/device_state.h"
#include "runtime/memory/surface.h"

namespace ingot::runtime {

struct DeviceTensor {
  Ints shape;
  Allocation memory;  ///< It has no owner if it is the caller's.
  size_t device = 0;
};
using DeviceTensors = std::vector<DeviceTensor>;

/// Where an inference put an output.
using Result = Surface;

/// Gives the app's device memory for an output, whose address is not decided yet.
using OutputAllocator =
    std::function<Address(const std::string& name, const Result&, int64_t bytes)>;

class Ports {
 public:
  /// The caller's device memory is the first device's, but for state, which lies where it is
  /// written.
  Ports(const ir::Engine& engine, const jit::Schedule& schedule, DeviceStates& devices);

  /// Copies the tensor to the device.
  void set_input(std::string_view name, const ir::Tensor& tensor);
  /// Uses the caller's device memory, until another is set.
  void bind_input(std::string_view name, const Surface& surface);
  /// For an output of any shape that fits, or of just this one.
  void bind_output(std::string_view name, Address address, int64_t capacity);
  void bind_output(std::string_view name, const Surface& surface);
  /// It is asked in each inference, for each output that is not bound or aliased.
  void set_output_allocator(OutputAllocator allocator);

  /// Fails if an input is missing, or if their shapes do not fit the engine.
  [[nodiscard]] ir::SymValues sizes() const;
  /// For the inputs as they are now. A dimension that their data decides is -1.
  [[nodiscard]] Ints output_shape(std::string_view name) const;
  [[nodiscard]] DeviceTensors inputs() const;
  /// Waits, and copies the input with this index to the host.
  [[nodiscard]] ir::Tensor read_input(size_t index);
  /// Makes a dense copy on its device.
  void copy_input(size_t index, Address to);
  /// Whether the input with this index is in the caller's memory.
  [[nodiscard]] bool is_lent(size_t input) const { return inputs_[input].lent.has_value(); }
  /// The memory of the inputs that outputs are written over.
  [[nodiscard]] DeviceTensors state() const;

  /// Whether all is as it was when the outputs were last placed.
  [[nodiscard]] bool are_placed() const { return are_placed_ && !allocator_; }
  /// Whether the output with this index can be placed before its shape is known.
  [[nodiscard]] bool has_room(size_t index, int64_t most_bytes) const;
  void place_outputs(const std::vector<Ints>& shapes);
  /// Of the output with this index. One that has an alias need not be placed yet.
  [[nodiscard]] Result place_of_output(size_t index) const;
  /// Before and after an inference: these copy the frames that kernels cannot use in place.
  void fetch_inputs();
  void deliver_outputs();
  /// Whether an inference has left outputs, which nothing has moved since.
  void set_written(bool are_written) { are_written_ = are_written; }
  [[nodiscard]] const Result& result(std::string_view name) const;

  /// For the launches that the app is capturing.
  void keep_for_capture() const;
  /// That it owns.
  [[nodiscard]] int64_t bytes() const;

 private:
  struct Slot {
    Allocation own;
    std::optional<Surface> lent;
    std::optional<int64_t> capacity;  ///< Of an output that is lent for any shape.
    std::optional<Ints> shape;        ///< Of an input.
    const ir::Frame* frame = nullptr;
    size_t home = 0;  ///< The device of its own memory.
    bool is_state = false;

    /// Kernels cannot use a CUDA array, so they use its own memory.
    [[nodiscard]] bool is_copied() const { return lent && lent->is_array; }
    [[nodiscard]] bool is_in_place() const { return lent && !lent->is_array; }
    [[nodiscard]] Address address() const { return is_in_place() ? lent->address : own.address; }
    [[nodiscard]] size_t device() const { return lent && !is_state ? 0 : home; }
  };

  /// What it is given comes after all the inferences so far.
  Queue& queue_of(size_t device);

  Slot& check_input(std::string_view name, ir::DType type, const Ints& shape);
  void update_input(Slot& slot, const std::optional<Ints>& shape,
                    const std::optional<Surface>& lent);
  void reserve_input(Slot& slot, int64_t bytes);
  [[nodiscard]] Surface input(size_t index) const;
  void lend_output(std::string_view name, const Surface& surface, std::optional<int64_t> capacity);
  Result place_output(size_t index, const Ints& shape);
  void check_overlaps() const;

  const ir::Graph& graph_;
  const ir::Aliases& aliases_;
  DeviceStates& devices_;
  Queue& queue_;  ///< The first device's.
  std::vector<Slot> inputs_;
  std::vector<Slot> outputs_;
  OutputAllocator allocator_;
  std::vector<Result> results_;
  bool are_placed_ = false;
  bool are_written_ = false;
};

/// All that the shape that the caller hears depends on.
ir::Syms sizes_of_output(ir::Value output);
Ints shape_of_output(ir::Value output, const ir::SymValues& sizes);
/// A dimension that these sizes do not decide is -1.
Ints known_shape(ir::Value output, const ir::SymValues& sizes);

}  // namespace ingot::runtime
