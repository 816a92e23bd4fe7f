#include "codegen/spec/kernel.h"

#include <unordered_map>

#include "support/text.h"

namespace ingot::codegen {

Sym trip_count(const Loops& loops) {
  return product(transformed(loops, [](const Loop& loop) { return loop.extent; }));
}

std::string family_of(const Kernel& kernel) {
  if (const auto* nest = kernel.as<LoopNest>()) return nest->inner.empty() ? "map" : "reduce";
  if (const auto* whole = kernel.as<Operation>())
    return std::holds_alternative<ir::Custom>(whole->op) ? "plugin"
                                                         : std::string(name_of(whole->op));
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
         std::visit(Match{[&](const LoopNest& nest) {
                            return extents(nest.parallel) +
                                   (nest.inner.empty() ? "" : " over " + extents(nest.inner));
                          },
                          [&](const MatrixProduct& p) {
                            return extents({p.batch, p.m, {"", p.n.extent * p.part.extent}, p.k});
                          },
                          [&](const Attention& a) { return extents({a.batch, a.m, a.n, a.d}); },
                          [&](const Operation& whole) {
                            if (const auto* op = std::get_if<ir::Custom>(&whole.op))
                              return op->name + " " + extents({{"", op->threads}});
                            return extents(transformed(
                                whole.shape, [](const Sym& size) { return Loop{"", size}; }));
                          }},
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

Sym most_elements_touched(const Kernel& kernel, int buffer) {
  if (std::holds_alternative<Operation>(kernel.body)) return ir::kLargestSize;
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
                          [](const Operation& whole) { return product(whole.shape); }},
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

bool runs_within(const Store& store, const Loops& loops) {
  const auto is_used = [&](const Loop& loop) {
    const auto uses = [&](const Sym& sym) { return depends_on(sym, loop.name); };
    const auto node_uses = [&](const Expr& e) {
      return std::ranges::any_of(syms_of(e->kind), uses);
    };
    return std::ranges::any_of(syms_of(store.address), uses) ||
           std::ranges::any_of(post_order(store.positions), node_uses);
  };
  return std::ranges::any_of(loops, is_used);
}

bool has_unit_stride(const Sym& offset, const std::string& variable) {
  constexpr int64_t kSomeSize = 64;
  return estimate(offset, kSomeSize, {{variable, 1}}) - estimate(offset, kSomeSize) == 1;
}

}  // namespace ingot::codegen
