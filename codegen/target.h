// What the planner and the back ends know of a device. It can be described without having one.
// Code asks what a target has, and only the tables in target.cpp know architectures by number.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace ingot::codegen {

enum class Feature : uint8_t {
  TensorCores,  ///< mma.sync, for float16 and INT8. A GTX 16 card takes it, but slowly.
  CpAsync,
  AmpereMath,  ///< mma m16n8k16, bfloat16, tf32, and a minimum and a maximum that keep NaNs.
  Fp8Mma,
  BlockScaledMma,  ///< mma.sync for FP4 and FP8, with a scale for each block of the depth.
  Wgmma,
  Tma,
  Clusters,
  Pdl,           ///< Programmatic dependent launch: a kernel starts before the one before it ends.
  FastFp16Sums,  ///< GeForce cards sum in float16 at twice the rate of float32.
  EagerLoads,    ///< Its compiler hoists all the loads of an unrolled loop, whatever then spills.
  SpillsSooner,  ///< Its compiler needs more registers for the same use of tensor cores.
};

/// A bit for each.
using Features = uint32_t;

template <class... Each>
constexpr Features set_of(Each... features) {
  return ((1U << static_cast<int>(features)) | ...);
}

struct Target {
  int architecture = 0;      ///< A GPU's compute capability, such as 86. Zero for a CPU.
  bool is_specific = false;  ///< As sm_90a is: its code runs on no later architecture.
  Features features = 0;
  bool allow_tf32 = true;
  bool allow_fp16_sums = true;
  bool rounds_activations = false;  ///< To codes, where many rows meet quantized weights.

  // A GPU.
  std::string_view card{};      ///< The one in card_table.h that these figures are from, if any.
  int64_t processors = 0;       ///< SMs.
  int64_t shared_bytes = 0;     ///< The most for one block.
  int64_t sm_shared_bytes = 0;  ///< For all of an SM's, with what the driver takes for each.
  int64_t cache_bytes = 0;      ///< Of L2.
  double flops_per_clock = 0;   ///< Of one SM, in 16-bit products summed in float32.
  double bytes_per_clock = 0;   ///< From the whole device's memory.
  double clock_hz = 1;
  double longest_kernel_ms = 0;  ///< Zero for no limit.

  // A CPU.
  int vector_bytes = 0;
  int vector_registers = 0;

  /// A mid-range card of this architecture, with the features of the card of this name. Fails for
  /// one that Ingot does not run on.
  static Target gpu(int architecture, std::string_view card = {});
  static Target cpu(int vector_bytes, int vector_registers);
  /// Takes a name such as sm_86, gtx16 or rtx4060.
  static Target parse(const std::string& name);
  static bool supports(int architecture);

  /// This card, with only the instructions and the limits of `other`. Fails if it lacks them.
  [[nodiscard]] Target keeping_to(const Target& other) const;
  /// What both this and `other` have.
  [[nodiscard]] Target in_common_with(const Target& other) const;
  /// What any card of this architecture is taken for by a cache that is warmed without one.
  [[nodiscard]] Target portable() const;
  /// That, for each kind of card that has this target's name, and for one that fails its checks.
  [[nodiscard]] std::vector<Target> portable_kinds() const;
  /// The same, with products that round no more than their types do.
  [[nodiscard]] Target exact() const;

  /// Those of its features whose code no real card has run, and which each must check for itself.
  [[nodiscard]] Features untried() const;

  bool operator==(const Target&) const = default;

  [[nodiscard]] bool is_gpu() const { return architecture != 0; }
  [[nodiscard]] bool has(Feature feature) const { return (features & set_of(feature)) != 0; }
  [[nodiscard]] bool sums_in_fp16() const { return allow_fp16_sums && has(Feature::FastFp16Sums); }
  /// A kernel is cut between its blocks, so none of those may live for as long as it does.
  [[nodiscard]] bool cuts_kernels() const { return longest_kernel_ms > 0; }
  /// The columns of a CPU's register block, and so of a panel of packed weights.
  [[nodiscard]] int64_t panel_width() const {
    return int64_t{vector_registers} / 8 * vector_bytes / 4;
  }
};

/// "cpu", "sm_86", "sm_90a".
std::string to_string(const Target& target);

/// The compiler's flags that tell kernels' headers of the features that they ask for.
std::vector<std::string> feature_macros(const Target& target);

}  // namespace ingot::codegen
