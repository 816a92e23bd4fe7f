// Runs one subgraph of a schedule, again and again. It remembers the last few shapes, and redoes
// only what has changed since it last met one.
#pragma once

#include "ir/flow.h"
#include "runtime/exec/device_state.h"
#include "runtime/exec/model.h"
#include "runtime/memory/weights.h"

namespace ingot::runtime {

/// One run of a subgraph with everything decided: its sizes, its programs and its addresses.
struct Inference {
  /// Decides all but the addresses.
  Inference(const jit::Plan& of_plan, Variant in_variant, const ir::Bounds& for_sizes);

  /// For other values of the sizes that are mere arguments.
  void shift(const ir::Bounds& other_sizes);
  [[nodiscard]] int64_t arena_bytes(const Placement& constants) const;
  /// Decides the addresses and the launches. The scratch memory has room for them.
  void place(const std::vector<Address>& inputs, const std::vector<Address>& outputs,
             const Placement& constants, const Scratch& scratch);
  [[nodiscard]] bool streams_weights() const;

  const jit::Plan* plan;
  size_t device = 0;
  Variant variant;
  ir::SymValues sizes;  ///< Bounds stand in for counts, unless the inference is being watched.
  jit::Binding binding;
  std::vector<Address> addresses;  ///< Of the plan's buffers.
  Launches launches;               ///< One for each of the binding's steps.
};

using Observer = std::function<void(const Inference&)>;

/// How a shape comes by its special kernels.
enum class Strategy : uint8_t {
  Lazy,   ///< In the background, once it has come twice.
  Eager,  ///< Its first inference waits for them.
  None,
};

struct ContextOptions {
  Strategy strategy = Strategy::Lazy;
  bool pins_kernels = false;  ///< A shape keeps the kernels that it has, or first gets.
  bool uses_graphs = true;
  bool fails_early = true;     ///< An enqueue tells of the faults of those before it.
  ir::Names generic_inputs{};  ///< Patterns, of those whose sizes no kernel is specialized for.
  std::optional<size_t> profile{};  ///< Else it is the first that holds the inputs' shapes.
};

/// Hears of each kernel, and of the milliseconds that it took.
using Profiler = std::function<void(const Inference&, const jit::BoundStep&, double)>;

constexpr const char* kGraphIsRefused = "the driver refused the graph";

/// How an inference went.
struct InferenceStats {
  int64_t launches = 0;
  int64_t arena_bytes = 0;
  bool was_special = true;
  std::string why_no_graph{};  ///< Empty if it was one.
  int64_t waits = 0;           ///< Of the host, for a size or a decision.
  uint64_t kernels_checksum = 0;
  int64_t collectives = 0;
  int64_t crossing_bytes = 0;  ///< Between the runtime's devices.

  /// Equal for inferences that ran the same code.
  [[nodiscard]] std::string kernels_name() const {
    return fmt::format("{:016x}", kernels_checksum);
  }
};

/// What the runners of one context share.
struct ExecutionState {
  Model& model;
  DeviceStates devices;
  ContextOptions options{};
  Profiler profiler{};
  ir::Draws draws{model.schedule().graph};

  // Of the inference that is being enqueued, or else of the last.
  ir::SymValues given_sizes{};  ///< Those that follow from the inputs' shapes.
  Constants* constants = nullptr;
  bool is_captured = false;
  InferenceStats stats{0, 0, false, "nothing has run yet"};

  /// The first device's.
  [[nodiscard]] Queue& queue() const { return *devices[0].queue; }
  [[nodiscard]] bool is_profiled() const { return profiler && !is_captured; }
};

class SubgraphRunner {
 public:
  SubgraphRunner(ExecutionState& state, size_t index)
      : state_(state),
        index_(index),
        subgraph_(state.model.schedule().subgraphs[index]),
        device_(state.devices[subgraph_.device]) {}

  [[nodiscard]] const jit::Subgraph& subgraph() const { return subgraph_; }

  /// These hold until they are set again.
  void set(const ir::Bounds& sizes, std::vector<Address> inputs, std::vector<Address> outputs);
  const Inference& prepare();
  /// What was just prepared.
  void launch();

  // In place of that, for a caller who records it together with others.

  /// Null if it can be. A graph `is_needed` where the host would else wait for the device.
  [[nodiscard]] const char* why_not_recordable(bool is_needed = false) const;
  void join_capture() const;
  [[nodiscard]] const Launches& launches() const;
  /// It changes whenever the launches do.
  [[nodiscard]] int64_t revision() const { return now_->revision; }
  [[nodiscard]] const Variant& variant() const { return now_->inference->variant; }
  void count_run(const char* why_no_graph);

  /// After a change of the options, or of the tactics.
  void reconsider();

 private:
  static constexpr size_t kMostShapes = 16;

  /// All that launches depend on, besides the sizes and the kernels.
  struct Site {
    std::vector<Address> inputs;
    std::vector<Address> outputs;
    Address arena = 0;
    Address counters = 0;
    std::shared_ptr<const Placement> constants;

    bool operator==(const Site&) const = default;
  };

  struct Shape {
    LoadedPlan* loaded = nullptr;
    std::unique_ptr<Inference> inference;
    int64_t runs = 0;
    int64_t settled_in = -1;   ///< The era in which its variant became final.
    std::optional<Site> site;  ///< That its launches are for.
    std::unique_ptr<Recording> recording;
    bool is_recorded = false;
    int64_t revision = 0;
    std::vector<Ints> slice_ends;  ///< Of each launch, once they have been timed.
    Launches slices;
  };

  /// Gives whether any of them differs from last time.
  bool take_sizes(const ir::Names& names, const ir::Bounds& sizes);
  /// Those that its kernels may be specialized for.
  [[nodiscard]] ir::SymValues special_sizes() const;
  /// Nothing if a better one may yet come than the generic one.
  std::optional<Variant> final_variant(const Shape& shape, const ir::SymValues& sizes);
  Variant pinned_variant(const Shape& shape, const ir::SymValues& sizes);
  void choose_variant(Shape& shape);
  [[nodiscard]] const char* why_no_graph() const;
  [[nodiscard]] bool needs_timing() const;
  void launch_and_time();
  void revise(Shape& shape);
  void profile(const Inference& inference) const;

  ExecutionState& state_;
  size_t index_;
  const jit::Subgraph& subgraph_;
  DeviceState& device_;
  ir::Bounds sizes_;
  Site site_;
  Recent<ir::Bounds, Shape> shapes_{kMostShapes};
  Shape* now_ = nullptr;
  bool has_moved_ = false;  ///< Its launches are not those of the last time.
  /// All that it takes to make a pinned variant again: its tactics, or null for the generic one.
  std::map<Digest, std::shared_ptr<const Tactics>> pins_;
  Recent<Digest, Variant> pinned_{kMostShapes};
  int64_t era_ = 0;
  int64_t revisions_ = 0;
};

}  // namespace ingot::runtime
