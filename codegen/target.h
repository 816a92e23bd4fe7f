// What the planner and the back ends know of a device. It can be described without having one.
#pragma once

#include <cstdint>
#include <string>

namespace ingot::codegen {

struct Target {
  static constexpr int kOldest = 75;

  int architecture = 0;  ///< A GPU's compute capability, such as 86. Zero for a CPU.
  bool allow_tf32 = true;
  bool allow_fp16_sums = false;

  // A GPU.
  /// A GTX 16 card is sm_75 without them. It takes their instructions, but slowly.
  bool has_tensor_cores = true;
  int64_t processors = 0;      ///< SMs.
  int64_t shared_bytes = 0;    ///< The most for one block.
  double flops_per_clock = 0;  ///< Of one SM, in 16-bit products summed in float32.
  double bytes_per_clock = 0;  ///< From the whole device's memory.
  double clock_hz = 1.75e9;

  // A CPU.
  int vector_bytes = 0;
  int vector_registers = 0;

  /// A mid-range card of this architecture. Fails for one that Ingot does not run on.
  static Target gpu(int architecture);
  static Target cpu(int vector_bytes);
  /// Takes a name such as sm_86, or gtx16.
  static Target parse(const std::string& name);

  /// What any card of this architecture is taken for by a cache that is warmed without one.
  [[nodiscard]] Target portable() const;
  /// The same, with products that round no more than their types do.
  [[nodiscard]] Target exact() const;

  bool operator==(const Target&) const = default;

  [[nodiscard]] bool is_gpu() const { return architecture != 0; }
  /// cp.async, and tensor cores that take bfloat16 and tf32.
  [[nodiscard]] bool has_ampere_features() const { return architecture >= 80; }
  [[nodiscard]] bool has_fp8() const { return architecture >= 89; }
  [[nodiscard]] bool has_dependent_launch() const { return architecture >= 90; }
  [[nodiscard]] bool has_warpgroups() const { return architecture == 90; }
  /// GeForce cards sum in float16 at twice the rate of float32. The others gain nothing by it.
  [[nodiscard]] bool sums_in_fp16() const {
    return allow_fp16_sums && is_gpu() && has_tensor_cores && architecture != 80 &&
           architecture / 10 != 9 && architecture / 10 != 10;
  }
  /// The columns of a CPU's register block, and so of a panel of packed weights.
  [[nodiscard]] int64_t panel_width() const {
    return int64_t{vector_registers} / 8 * vector_bytes / 4;
  }
};

/// Whether a card of this name and architecture has tensor cores. CUDA has no attribute for it.
bool has_tensor_cores(std::string_view name, int architecture);

/// "cpu", "sm_86", "sm_90a".
std::string to_string(const Target& target);

}  // namespace ingot::codegen
