#include "codegen/cuda/loops/sliding.h"

#include <numeric>
#include <unordered_map>

namespace ingot::codegen::cuda::loops {
namespace {

/// Gives loops' indices other values. Equal loads come out as one expression.
class Substitution {
 public:
  using Values = std::map<std::string, Sym>;
  using Total = std::function<Expr(const Expr& reduction)>;

  explicit Substitution(Values values, Total total = {})
      : values_(std::move(values)), total_(std::move(total)) {}

  [[nodiscard]] Sym operator()(const Sym& x) const {
    return recombine(replace(x, [&](const ir::Atom& atom) -> std::optional<Sym> {
      const auto found = values_.find(atom.name);
      if (atom.kind != ir::Atom::Kind::Index || found == values_.end()) return std::nullopt;
      return found->second;
    }));
  }

  [[nodiscard]] Address operator()(const Address& x) const {
    return {x.buffer, (*this)(x.offset), (*this)(x.guard)};
  }

  Expr operator()(const Expr& expr) {
    Expr& made = known_[expr->digest];
    if (made) return made;
    if (expr->as<Reduction>() != nullptr) return made = total_(expr);
    ExprNode::Kind kind = expr->kind;
    std::visit(Match{[&](Index& x) { x.value = (*this)(x.value); },
                     [&](Address& x) { x = (*this)(x); }, [](auto&) {}},
               kind);
    return made =
               make_expr(std::move(kind), expr->type, transformed(expr->operands, std::ref(*this)));
  }

 private:
  Values values_;
  Total total_;
  std::unordered_map<Digest, Expr> known_;
};

/// So that a block has a few channels of several rows, which share their input in L1.
Substitution::Values tile_rows(Loops& loops) {
  constexpr int64_t kMostChannels = 64;
  const Loop channel = loops.back();
  const int64_t count = std::gcd(channel.extent.divisor(), kMostChannels);
  if (loops.size() < 3 || count < 16) return {};
  const Loop tile{channel.name + "_tile", channel.extent / count};
  const Loop within{channel.name + "_within", count};
  const Loop row = loops.end()[-3];
  loops.back() = tile;
  loops.erase(loops.end() - 3);
  loops.insert(loops.end(), {row, within});
  return {{channel.name, tile.index() * count + within.index()}};
}

}  // namespace

std::optional<Slide> find_slide(const Kernel& kernel) {
  constexpr int64_t kMostTaps = 15;
  const auto& [parallel, inner, inner_is_contiguous] = *kernel.as<LoopNest>();
  const Exprs all = post_order(roots_of(kernel.stores));
  const auto is_obstacle = [](const Expr& x) {
    return x->as<Position>() != nullptr || x->as<Kept>() != nullptr ||
           (x->as<Reduction>() != nullptr && !is_float(x->type));
  };
  const auto is_inner = [&](const Store& x) {
    return runs_within(x, kernel.as<LoopNest>()->inner);
  };
  if (inner_is_contiguous || inner.empty() || parallel.size() < 2 ||
      reduction_passes(kernel.stores).size() != 1 || std::ranges::any_of(all, is_obstacle) ||
      std::ranges::any_of(kernel.stores, is_inner))
    return std::nullopt;

  const Sym& taps = inner.back().extent;
  if (!taps.is_constant() || taps.constant() > kMostTaps) return std::nullopt;
  const Loop& window = parallel.end()[-2];
  for (const Expr& expr : all) {
    const auto* load = expr->as<Address>();
    const int64_t step = load != nullptr ? stride_along(load->offset, inner.back().name) : 0;
    const int64_t jump = step > 0 ? stride_along(load->offset, window.name) : 0;
    if (jump <= 0) continue;
    const int64_t pixel = std::gcd(jump, step);
    return Slide{window.extent, taps.constant(), jump / pixel, step / pixel};
  }
  return std::nullopt;
}

Kernel jammed(const Kernel& kernel, const Slide& slide, int64_t run) {
  Kernel result = kernel;
  auto& nest = std::get<LoopNest>(result.body);
  const Loop tap = nest.inner.back();
  nest.inner.pop_back();
  const Loop window = nest.parallel.end()[-2];
  const Loop runs{window.name + "_run", ceil_div(window.extent, Sym(run))};
  nest.parallel.end()[-2] = runs;
  Substitution::Values place = tile_rows(nest.parallel);
  // The last run ends with the last window, so that no load needs a guard of its own.
  const Sym first = min(runs.index() * run, window.extent - run);

  const auto total = [&](const Expr& reduction) {
    const Opcode combiner = reduction->as<Reduction>()->combiner;
    Expr row;
    for (int64_t i = 0; i < slide.taps; ++i) {
      Substitution::Values at_tap = place;
      at_tap[tap.name] = i;
      const Expr term = Substitution(at_tap)(reduction->operands[0]);
      row = row ? compute(combiner, {row, term}) : term;
    }
    return nest.inner.empty() ? row : make_expr(reduction->kind, reduction->type, {row});
  };
  result.stores.clear();
  for (int64_t i = 0; i < run; ++i) {
    place[window.name] = first + i;
    Substitution moved(place, total);
    for (const Store& store : kernel.stores) {
      Address address = moved(store.address);
      if (window.extent.divisor() % run != 0)
        address.guard = address.guard * non_negative(first + i - runs.index() * run);
      result.stores.push_back({address, moved(store.value), {}, store.overflow});
    }
  }
  return result;
}

}  // namespace ingot::codegen::cuda::loops
