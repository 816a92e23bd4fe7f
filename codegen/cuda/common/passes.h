// A team of threads that passes over a row, more than once. Between passes it holds in registers
// what it would otherwise load again, and the totals of its reductions.
#pragma once

#include <functional>

#include "codegen/cuda/common/body.h"

namespace ingot::codegen::cuda {

class Passes {
 public:
  struct Layout {
    int threads;  ///< Of the block.
    int team;
    int stride;  ///< Between the members of a team.
    Sym steps;   ///< Of each member's loop.
    int width;   ///< Of the vector that a step takes.
    int rows;    ///< That the vector's lanes lie in: one, or as many as it has.
    /// Whether a step counts. Empty if all do.
    std::string guard{};
  };

  /// `open_loop` opens a member's loop, whose counter is `step`. Teams meet in shared memory, from
  /// `shared_offset` on.
  Passes(Source& source, Layout layout, std::function<void()> open_loop, int64_t shared_offset = 0);

  /// A body that knows the results of the passes so far.
  [[nodiscard]] Body body(Lanes lanes) const;
  [[nodiscard]] bool holds(const Expr& expr) const;
  [[nodiscard]] int64_t shared_end() const { return shared_end_; }

  /// One loop, which computes `kept` and `reductions`. Keeping needs a constant number of steps.
  void print(Lanes lanes, const Exprs& kept, const Exprs& reductions);
  /// After a team's only pass, if it is spread over `splits` blocks. All but one of them return.
  void join_splits(const Exprs& reductions, int splits);

 private:
  struct Held {
    Expr expr;
    std::string name;
    bool varies;
  };

  Held keep(const Expr& expr, const std::string& array, Body& body);
  Held accumulate(const Expr& reduction, const std::string& total, Body& body);
  [[nodiscard]] std::string nothing_yet(const Expr& reduction) const;
  void combine_in_team(const Expr& reduction, const std::string& total);

  Source& source_;
  Layout layout_;
  std::function<void()> open_loop_;
  int64_t shared_end_;
  std::vector<Held> held_;
};

}  // namespace ingot::codegen::cuda
