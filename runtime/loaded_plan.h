// A plan whose generic kernels are on a device, and the special editions of it that are in use.
#pragma once

#include "runtime/edition.h"
#include "runtime/runtime.h"

namespace ingot::runtime {

/// Which editions have programs for any card of the architecture, and not for this one.
enum class Portability : uint8_t {
  None,
  Generic,
  All,  ///< Without a compiler, only a warmed cache can have special editions.
};

/// Safe on any thread. Where a special edition cannot be had, as without a compiler, the generic
/// one stands in for it.
class LoadedPlan {
 public:
  LoadedPlan(Runtime& runtime, jit::Plan plan, std::shared_ptr<const Kernels> kernels,
             Portability portability);

  [[nodiscard]] const jit::Plan& plan() const { return *plan_; }
  [[nodiscard]] Portability portability() const { return portability_; }
  /// Its kernels include those of the preparation.
  [[nodiscard]] const Edition& generic() const { return generic_; }
  [[nodiscard]] Specialty specialty(const ir::SymValues& sizes) const;

  /// Nothing unless it has been ordered, and has come.
  std::optional<Edition> find(const ir::SymValues& sizes);
  /// The same, but it orders one that has not been.
  std::optional<Edition> order(const ir::SymValues& sizes);
  Edition wait_for(const ir::SymValues& sizes);

  /// So that those to come look up tactics again.
  void forget_editions();

 private:
  static constexpr size_t kMostEditions = 32;

  Runtime& runtime_;
  std::shared_ptr<const jit::Plan> plan_;
  Edition generic_;
  Portability portability_;
  std::mutex mutex_;
  Recent<ir::SymValues, Edition> editions_{kMostEditions};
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
