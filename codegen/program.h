// A kernel as source, and how to launch it.
#pragma once

#include <set>

#include "codegen/spec/kernel.h"
#include "codegen/target.h"
#include "ir/graph.h"

namespace ingot::codegen {

/// A buffer as TMA is told of it. TMA copies boxes of its 16-bit elements to shared memory, in
/// swizzled rows of 128 bytes, with zeros for what lies outside. Axes are listed from the fastest,
/// and all is counted in elements.
struct TensorMap {
  /// The places that a window's corner takes along one axis of an image.
  struct Sweep {
    int64_t start = 0;
    int64_t past_end = 0;  ///< How far its limit is from the image's.
    int64_t step = 1;

    bool operator==(const Sweep&) const = default;
  };

  int buffer = 0;
  ir::Sym offset;
  ir::Syms extents;
  ir::Syms strides;
  Ints box;
  /// With these, the axes are (channel, x, y, image), and a box is (channels, windows).
  std::vector<Sweep> sweeps{};

  bool operator==(const TensorMap&) const = default;
};

using TensorMaps = std::vector<TensorMap>;

/// A number in a program's source that may as well be an argument.
struct Blank {
  /// When it becomes one, from the least ready to the most.
  enum class Opens : char {
    Never,
    IfCrowded,  ///< As IfShared, but that slows the kernel: only in a plan with many sources.
    IfShared,   ///< If kernels that differ in it can then have one source.
    Always,     ///< So that its source is the same in any plan.
  };

  size_t place = 0;
  int64_t value = 0;
  Opens opens = Opens::IfShared;
  bool has_reciprocal = false;  ///< It is a divisor.
};

/// What the source of a CUDA kernel starts with.
struct Preamble {
  std::vector<std::string> headers{};
  std::set<int64_t> wgmma_widths{};  ///< In columns.

  [[nodiscard]] std::string text() const;
};

struct Program;

/// A program that has not been written out yet. It refers to its kernel.
struct Candidate {
  std::string tactic;
  std::string group;  ///< Shared by those that differ in details only.
  std::function<Program()> generate;
};

using Candidates = std::vector<Candidate>;

/// A program that may take another's place, where that leaves less to compile.
struct StandIn {
  std::string tactic;
  double loss = 0;  ///< In clocks. It is zero if the estimates are too close to tell.
  std::function<Program()> generate;
};

/// Its arguments are 64 bits each: the kernel's buffers; the fault word, the workspace and the
/// counters; and the scalars. On a GPU, the launch's first block and the maps follow. Every Sym
/// here depends on sizes alone, and the scalars and the maps on none that is in the count table.
struct Program {
  std::string source;  ///< CUDA C++ or LLVM IR.
  std::string entry;
  std::string tactic;  ///< Says how the work is divided, and tells a kernel's programs apart.
  Syms scalars{};
  TensorMaps maps{};
  Sym blocks{};  ///< On a CPU, tasks: it runs any range of them.
  int threads = 0;
  int64_t shared_bytes = 0;
  Sym workspace_bytes{};
  Sym counters{};  ///< 32-bit words that are zero before a launch, and again after it.
  Sym suits = 1;   ///< For which sizes to prefer this to the programs after it.
  std::shared_ptr<const Plugin> plugin{};  ///< The one that it runs, if any.
  Preamble preamble{};

  // A family says here how kernels may share a program, and `generate` acts on it.
  std::vector<Blank> blanks{};
  std::vector<StandIn> stand_ins{};  ///< The best first.
  double clocks = 0;                 ///< Its estimated time, if its stand-ins have losses.
  /// Of the source and the constant scalars before that, which depend on this kernel alone.
  Digest identity{};

  /// For people.
  [[nodiscard]] std::string title() const { return entry + ", " + tactic; }
};

using Programs = std::vector<Program>;

/// What an unknown size is taken to be, when a choice must be made without it.
constexpr int64_t kTypicalSize = 64;

/// For each kernel, one program, or a few for different sizes, of which the last suits all.
/// Kernels that are much alike get the same source.
std::vector<Programs> generate(const std::vector<const Kernel*>& kernels, const Target& target,
                               int threads = 1);

/// The programs that a tuner can choose among for these sizes, the most promising first.
Candidates list_candidates(const Kernel& kernel, const Target& target, const ir::SymValues& sizes);

/// For how many of a GPU's clocks its SMs work on the kernel, if memory keeps up.
double estimate_clocks(const Kernel& kernel, const Target& target, const ir::SymValues& sizes);

/// Whether the back end has a kernel for this composite operation.
bool has_kernel(const ir::Node& node, const Target& target);

/// Whether matrices of this type go to the target's tensor cores.
bool uses_tensor_cores(DType type, const Target& target);

/// Whether attention on tensor cores can hold whole heads of so many features in shared memory.
bool keeps_head_on_chip(const Sym& features, DType type, const Target& target);

}  // namespace ingot::codegen
