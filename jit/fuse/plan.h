// A plan: the kernels and buffers that run an engine on a target, for any sizes. Making one needs
// no device.
#pragma once

#include "codegen/program.h"
#include "jit/lower/annotations.h"

namespace ingot::jit {

enum class Space : uint8_t {
  Input,
  Output,
  Weight,    ///< As the engine has it.
  Prepared,  ///< Computed at load.
  Arena,     ///< Lives for part of an inference.
};

struct Buffer {
  Space space = Space::Arena;
  size_t index = 0;  ///< Among the inputs, the outputs or the weights.
  ir::DType type = ir::DType::Float32;
  ir::Shape shape;
  int64_t minor_axis = 0;
  Digest contents;  ///< Constants with equal digests hold the same bytes, in any plan of an engine.
  bool is_assembled = false;  ///< Several steps write it, each a part of its own.
  bool has_gaps = false;      ///< It is a frame, and what lies between its rows is the app's.
  int64_t spare = 0;          ///< Elements after each run along the minor axis.
  ir::Value value{};          ///< In the plan's graph.

  [[nodiscard]] ir::Sym bytes() const {
    ir::Shape padded = shape;
    if (spare > 0) padded[minor_axis] = padded[minor_axis] + spare;
    return product(padded) * size_of(type);
  }
  [[nodiscard]] bool is_constant() const {
    return space == Space::Weight || space == Space::Prepared;
  }
};

/// Something that a kernel checks as it runs.
struct Hazard {
  enum class Kind : uint8_t { Index, Overflow, Size };

  Kind kind;
  std::string message;
  /// Of a Size: the rest of the message, in which each {} stands for a value that the kernel gives.
  std::string pattern{};
  int64_t values = 0;

  auto operator<=>(const Hazard&) const = default;
};

using Hazards = std::vector<Hazard>;

struct Step {
  codegen::Kernel kernel;
  codegen::Programs programs;
  std::vector<size_t> buffers;  ///< For each of the kernel's, its place among the plan's.
  ir::Names origins;
  bool keeps_contents = false;  ///< It may leave part of what it writes to as it was.
  bool overwrites_input = false;
  Hazards hazards{};  ///< In the order of their fault numbers.
};

using Steps = std::vector<Step>;

/// Leaves room for the tiles and vectors that hang over a tensor's end.
constexpr int64_t kMostNarrowElements = (int64_t{1} << 31) - (int64_t{1} << 24);

/// What a plan takes for granted about sizes.
struct Regime {
  bool sizes_agree = true;     ///< See jit/lower/passes.h.
  bool wide_indices = false;   ///< If not, no tensor may be near 2³¹ elements.
  bool has_many_rows = false;  ///< The dynamic_rows_to_round of jit/lower/passes.h are rounded.

  auto operator<=>(const Regime&) const = default;
};

struct Plan {
  std::shared_ptr<const ir::Graph> graph;  ///< As it was lowered.
  bool overlaps_steps = false;
  std::vector<Buffer> buffers;
  Steps preparation;  ///< Run once, at load.
  Steps steps;
  ir::Syms element_counts;  ///< Of every value, stored or not.

  [[nodiscard]] bool needs_wide_indices(const ir::Bounds& sizes) const;
};

/// The graph has been expanded, and has no flow.
Plan make_plan(const ir::Graph& graph, const Annotations& annotations,
               const codegen::Target& target, Regime regime = {}, int threads = 1);

/// Has the step read those of `counts` from the table that it depends on.
void take_counts(Step& step, const Plan& plan, const codegen::Slots& counts);

/// Writes them again for another card of the same architecture.
void write_programs(const std::vector<Step*>& steps, const codegen::Target& target, int threads);
void write_programs(Plan& plan, const codegen::Target& target, int threads);
codegen::Programs programs_of(const Plan& plan);

// What a kernel checks as it runs, in the words that the user then hears.

/// Of a Gather or a Scatter, whose positions come from data.
Hazard bad_index(ir::Value x);

/// Of `x`, which the build narrowed, and which a kernel of these layers stores. `root` is the node
/// that the kernel is built around.
Hazard overflow(ir::Value x, ir::Value root, const ir::Names& layers,
                const ir::NodeMap<ir::Values>& users);

}  // namespace ingot::jit
