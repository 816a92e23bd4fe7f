// A plan's steps with their kernels. The generic variant runs any sizes. A special one is for some
// sizes alone, on this very device, with the tactics that tuning found.
#pragma once

#include "jit/schedule/bind.h"
#include "runtime/kernels/runtime.h"

namespace ingot::runtime {

struct Variant {
  std::shared_ptr<const jit::Steps> steps;  ///< Not to be read until the kernels are ready.
  std::shared_ptr<const Kernels> kernels;
  bool is_special = false;
  ir::SymValues sizes{};                     ///< Those that it was made for.
  std::shared_ptr<const Tactics> tactics{};  ///< Those of tuning in a special one's steps.
};

/// Steps with equal keys take equally long, and so share a tactic, though not a program's
/// arguments. It is the same whatever tactic tuning has chosen, and takes sizes that are not given
/// for zero.
Digest work_key(const jit::Step& step, const ir::SymValues& sizes);

/// What a special variant is made from. Sizes that are not given stay unknown.
struct Specialization {
  std::shared_ptr<const jit::Plan> plan;
  ir::SymValues sizes;
  codegen::Target target;
  bool rewrites;  ///< Else the plan's programs are for these sizes and this target already.
  std::shared_ptr<const Tactics> tactics{};  ///< An earlier variant's, in place of the loader's.
};

/// The steps of the variant. It compiles nothing.
jit::Steps write_steps(KernelLoader& loader, const Specialization& specialization,
                       Tactics* used = nullptr);
Variant make_variant(KernelLoader& loader, const Specialization& specialization);
/// It does not wait.
Variant order_variant(KernelLoader& loader, const Specialization& specialization);

// A plan whose generic kernels are on a device, and the special variants of it that are in use.

/// Which variants have programs for any card of the architecture, and not for this one.
enum class Portability : uint8_t {
  None,
  Generic,
  All,  ///< Without a compiler, only a warmed cache can have special variants.
};

/// Safe on any thread. Where a special variant cannot be had, as without a compiler, the generic
/// one stands in for it.
class LoadedPlan {
 public:
  LoadedPlan(Runtime& runtime, jit::Plan plan, std::shared_ptr<const Kernels> kernels,
             Portability portability);

  [[nodiscard]] Runtime& runtime() const { return runtime_; }
  [[nodiscard]] const jit::Plan& plan() const { return *plan_; }
  [[nodiscard]] Portability portability() const { return portability_; }
  /// Its kernels include those of the preparation.
  [[nodiscard]] const Variant& generic() const { return generic_; }
  [[nodiscard]] Specialization specialization(const ir::SymValues& sizes) const;

  /// Nothing unless it has been ordered, and has come.
  std::optional<Variant> find(const ir::SymValues& sizes);
  /// The same, but it orders one that has not been.
  std::optional<Variant> order(const ir::SymValues& sizes);
  Variant wait_for(const ir::SymValues& sizes);

  /// So that those to come look up tactics again.
  void forget_variants();

 private:
  static constexpr size_t kMostVariants = 32;

  Runtime& runtime_;
  std::shared_ptr<const jit::Plan> plan_;
  Variant generic_;
  Portability portability_;
  std::mutex mutex_;
  Recent<ir::SymValues, Variant> variants_{kMostVariants};
  int64_t tactics_era_ = 0;  ///< Of those.
};

struct Draft {
  std::vector<jit::Plan> plans;
  Portability portability = Portability::None;
  bool is_cached = false;  ///< Loading it needs no compiler.

  [[nodiscard]] codegen::Programs programs() const;
};

/// Keeps the plans' programs, unless the cache lacks some of them and has all the portable ones.
Draft choose_programs(Runtime& runtime, std::vector<jit::Plan> plans);

/// Their kernels compile side by side.
std::vector<std::unique_ptr<LoadedPlan>> load_plans(Runtime& runtime, std::vector<jit::Plan> plans,
                                                    std::optional<Portability> wanted);

}  // namespace ingot::runtime
