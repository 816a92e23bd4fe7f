#include "jit/fuse/plan.h"

#include <set>

#include "jit/fuse/fusion.h"

namespace ingot::jit {
namespace {

std::string quoted(const Names& names) { return fmt::format("'{}'", join(names, "', '")); }

/// A product with a vector has become a sum.
bool multiplies(Value x) {
  return x->is<MatMul, Attention>() ||
         (x->is<Reduce>() && x->as<Reduce>()->combiner == Opcode::Add);
}

/// The layers for whose sake `x` is narrow: the product that makes it, and those that read it.
Names products_around(Value x, Value root, const NodeMap<Values>& users) {
  std::set<std::string> layers;
  if (multiplies(root)) layers.insert(root->origins.begin(), root->origins.end());
  std::set<int> seen;
  for (Values unvisited = users[x]; !unvisited.empty();) {
    const Value next = unvisited.back();
    unvisited.pop_back();
    if (!next || next->type != x->type || !seen.insert(next->id).second) continue;
    if (multiplies(next)) {
      layers.insert(next->origins.begin(), next->origins.end());
    } else {
      unvisited = concatenated(std::move(unvisited), users[next]);
    }
  }
  return {layers.begin(), layers.end()};
}

}  // namespace

Hazard bad_index(Value x) {
  return {
      Hazard::Kind::Index,
      fmt::format("an index of {} is out of range for {}, so the outputs are not valid: check the "
                  "inputs that hold token ids or positions",
                  quoted(x->origins), x->inputs[0])};
}

Hazard overflow(Value x, Value root, const Names& layers, const NodeMap<Values>& users) {
  return {Hazard::Kind::Overflow,
          fmt::format(
              "a value {} is too large for {}, so the outputs are not valid: build the engine {}"
              "with {} kept in float32 (--keep-fp32)",
              layers.empty() ? "of an input" : "in " + quoted(layers), x->type,
              x->type == DType::Float16 ? "with the precision bf16, or " : "",
              quoted(products_around(x, root, users)))};
}

}  // namespace ingot::jit
