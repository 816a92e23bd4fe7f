#include "jit/lower/passes.h"

#include "ir/passes/rewrite.h"

namespace ingot::jit {
namespace {

/// The operands of each Broadcast atom in the graph's shapes, but for those that depend on counts.
std::vector<Syms> sizes_that_meet(const Graph& graph, const codegen::Slots& counts) {
  std::vector<Syms> meetings;
  std::unordered_set<Digest> seen;
  for (const Value node : graph.live_nodes()) {
    for (const Sym& size : node->shape) {
      for_each_atom(size, [&](const Atom& atom) {
        if (atom.kind == Atom::Kind::Broadcast && seen.insert(atom.digest).second) {
          meetings.push_back(atom.operands);
        }
      });
    }
  }
  std::erase_if(meetings, [&](const Syms& sizes) {
    return std::ranges::any_of(sizes_in(sizes),
                               [&](const std::string& name) { return counts.contains(name); });
  });
  return meetings;
}

bool is_symbol(const Sym& size) {
  return size.as_atom() != nullptr && size.as_atom()->is_variable();
}

}  // namespace

Sym sizes_agree(const Graph& graph, const codegen::Slots& counts) {
  Sym condition = 1;
  for (const Syms& sizes : sizes_that_meet(graph, counts)) {
    for (const Sym& size : sizes) condition = condition * equal(size, sizes.front());
  }
  return condition;
}

Graph assume_sizes_agree(const Graph& graph, const codegen::Slots& counts) {
  const std::vector<Syms> meetings = sizes_that_meet(graph, counts);
  std::map<std::string, std::string> parents;
  const auto root = [&](std::string name) {
    while (parents.contains(name)) name = parents[name];
    return name;
  };
  for (Syms symbols : meetings) {
    std::erase_if(symbols, std::not_fn(is_symbol));
    for (const Sym& symbol : symbols) {
      const std::string a = root(symbols.front().as_atom()->name);
      const std::string b = root(symbol.as_atom()->name);
      if (a != b) parents[std::max(a, b)] = std::min(a, b);
    }
  }
  std::unordered_map<Digest, Sym> chosen;
  const Replacement replacement = [&](const Atom& atom) -> std::optional<Sym> {
    if (atom.kind == Atom::Kind::Size) return Sym::size(root(atom.name));
    if (chosen.contains(atom.digest)) return chosen.at(atom.digest);
    if (atom.kind != Atom::Kind::Broadcast || !contains(meetings, atom.operands))
      return std::nullopt;
    const Syms sizes =
        transformed(atom.operands, [&](const Sym& x) { return replace(x, replacement); });
    return chosen[atom.digest] = std::ranges::min(sizes, {}, [](const Sym& x) {
             return to_string(x).size() * (is_symbol(x) ? 0 : 1);
           });
  };
  return specialize(graph, replacement);
}

}  // namespace ingot::jit
