#include "codegen/spec/kernel.h"

#include <unordered_map>

#include "support/text.h"

namespace ingot::codegen {

Sym trip_count(const Loops& loops) {
  return product(transformed(loops, [](const Loop& loop) { return loop.extent; }));
}

bool Kernel::is_counted(const Sym& value) const {
  return std::ranges::any_of(counts,
                             [&](const auto& count) { return depends_on(value, count.first); });
}

std::string family_of(const Kernel& kernel) {
  if (const auto* nest = kernel.as<LoopNest>()) return nest->inner.empty() ? "map" : "reduce";
  if (const auto* composite = kernel.as<Composite>()) return std::string(name_of(composite->op));
  if (kernel.as<Plugin>() != nullptr) return "plugin";
  if (kernel.as<Steering>() != nullptr) return "steer";
  if (kernel.as<Handover>() != nullptr) return "handover";
  return kernel.as<Attention>() != nullptr ? "attention" : "matmul";
}

std::string describe(const Kernel& kernel, const ir::SymValues& sizes) {
  const auto extents = [&](const Loops& loops) {
    return loops.empty()
               ? "1"
               : join(transformed(loops,
                                  [&](const Loop& loop) { return evaluate(loop.extent, sizes); }),
                      "x");
  };
  return family_of(kernel) + " " +
         std::visit(
             Match{[&](const LoopNest& nest) {
                     return extents(nest.parallel) +
                            (nest.inner.empty() ? "" : " over " + extents(nest.inner));
                   },
                   [&](const MatrixProduct& p) {
                     return extents({p.batch, p.m, {"", p.n.extent * p.part.extent}, p.k});
                   },
                   [&](const Attention& a) { return extents({a.batch, a.m, a.n, a.d}); },
                   [&](const Composite& c) {
                     const bool chooses = std::holds_alternative<ir::Sort>(c.op);
                     return extents(c.loops) +
                            (chooses ? " of " + extents({c.operands[0].loops[1]}) : "");
                   },
                   [&](const Plugin& p) { return p.op.name + " " + extents({{"", p.op.threads}}); },
                   [](const Steering& s) { return std::to_string(s.instructions.size()); },
                   [](const Handover& h) { return std::to_string(h.moves.size()); }},
             kernel.body);
}

Sym operation_count(const Kernel& kernel) {
  return std::visit(
      Match{[](const auto&) { return Sym(0); },
            [](const MatrixProduct& p) { return 2 * trip_count({p.batch, p.m, p.n, p.k, p.part}); },
            [](const Attention& a) {
              return 2 * trip_count({a.batch, a.m, a.n}) * (a.d.extent + a.e.extent);
            }},
      kernel.body);
}

Sym cost_of_stores(const Kernel& kernel, const Loops& outer, const Loops& inner) {
  // A guard is likely to keep an access from being a vector's.
  const auto cost_of_access = [](const Address& address, bool is_from_data) -> int64_t {
    return is_from_data ? 24
                        : 2 + 6 * (address.guard.terms().empty()
                                       ? 0
                                       : std::ssize(address.guard.terms()[0].factors) / 2);
  };
  Sym cost;
  for (const Store& store : kernel.stores)
    cost = cost + cost_of_access(store.address, !store.positions.empty()) *
                      (runs_within(store, inner) ? trip_count(inner) : 1);
  for (const Expr& x : post_order(roots_of(kernel.stores))) {
    const int64_t own = x->as<Apply>() != nullptr ? info(x->as<Apply>()->opcode).cost
                        : x->as<Address>() != nullptr
                            ? cost_of_access(*x->as<Address>(), !x->operands.empty())
                            : 0;
    const bool repeats =
        std::ranges::any_of(inner, [&](const Loop& loop) { return varies_with(x, loop); });
    cost = cost + own * (repeats ? trip_count(inner) : 1);
  }
  return cost * trip_count(outer);
}

Sym most_elements_touched(const Kernel& kernel, int buffer) {
  if (kernel.stores.empty() || kernel.as<Composite>() != nullptr || kernel.as<Plugin>() != nullptr)
    return ir::kLargestSize;
  const auto loads_in = [&](const Exprs& roots) -> int64_t {
    return std::ranges::count_if(post_order(roots), [&](const Expr& x) {
      return x->as<Address>() != nullptr && x->as<Address>()->buffer == buffer;
    });
  };
  if (const auto* p = std::get_if<MatrixProduct>(&kernel.body); p != nullptr && p->prologue) {
    if (const int64_t loads = loads_in({p->prologue->value}); loads > 0) return loads * p->k.extent;
  }
  const int64_t accesses =
      loads_in(roots_of(kernel.stores)) +
      std::ranges::count(kernel.stores, buffer, [](const Store& x) { return x.address.buffer; });
  if (accesses == 0) return operation_count(kernel);
  return accesses *
         std::visit(Match{[](const LoopNest& nest) {
                            return trip_count(concatenated(nest.parallel, nest.inner));
                          },
                          [](const MatrixProduct& p) { return trip_count({p.batch, p.m, p.n}); },
                          [](const Attention& a) { return trip_count({a.batch, a.m, a.e}); },
                          [](const auto&) { return Sym(0); }},
                    kernel.body);
}

Exprs roots_of(const Stores& stores) {
  Exprs roots;
  for (const Store& store : stores) {
    roots = concatenated(std::move(roots), store.positions);
    roots.push_back(store.value);
  }
  return roots;
}

std::vector<Exprs> reduction_passes(const Stores& stores) {
  std::vector<Exprs> passes;
  std::unordered_map<Digest, size_t> passes_needed;
  for (const Expr& expr : post_order(roots_of(stores))) {
    size_t needed = 0;
    for (const Expr& operand : expr->operands) {
      needed = std::max(needed, passes_needed[operand->digest]);
    }
    if (expr->as<Reduction>() != nullptr) {
      passes.resize(std::max(passes.size(), ++needed));
      passes[needed - 1].push_back(expr);
    }
    passes_needed[expr->digest] = needed;
  }
  return passes;
}

bool varies_with(const Expr& expr, const Loop& loop) {
  const auto uses = [&](const Sym& sym) { return depends_on(sym, loop.name); };
  return std::ranges::any_of(post_order({expr}), [&](const Expr& node) {
    return std::ranges::any_of(syms_of(node->kind), uses);
  });
}

bool runs_within(const Store& store, const Loops& loops) {
  const Expr place = make_expr(store.address, store.value->type, store.positions);
  return std::ranges::any_of(loops, [&](const Loop& loop) { return varies_with(place, loop); });
}

int64_t stride_along(const Sym& offset, const std::string& variable) {
  constexpr int64_t kSomeSize = 64;
  return estimate(offset, kSomeSize, {{variable, 1}}) - estimate(offset, kSomeSize);
}

int64_t least_stride(const Exprs& roots, const Stores& stores, const std::string& variable) {
  int64_t least = ir::kLargestSize;
  const auto include = [&](const Address& address) {
    const int64_t stride = std::abs(stride_along(address.offset, variable));
    if (stride != 0) least = std::min(least, stride);
  };
  for (const Store& store : stores) include(store.address);
  for (const Expr& expr : post_order(roots)) {
    if (const auto* load = expr->as<Address>()) include(*load);
  }
  return least;
}

}  // namespace ingot::codegen
