#include "codegen/spec/lanes.h"

namespace ingot::codegen {

Variables split_into_loops(const Sym& flat, const Loops& loops, int width) {
  Variables variables;
  Sym rest = flat;
  for (size_t i = loops.size(); i-- > 0;) {
    const int step = i + 1 == loops.size() ? width : 1;
    const Sym extent = ceil_div(loops[i].extent, Sym(step));
    variables[loops[i].name] = (i == 0 ? rest : rest % extent) * step + Lanes::lane(step);
    rest = rest / extent;
  }
  return variables;
}

Sym vector_count(const Loops& loops, int width) {
  if (loops.empty()) return 1;
  return trip_count(part(loops, 0, std::ssize(loops) - 1)) *
         ceil_div(loops.back().extent, Sym(width));
}

Sym Lanes::operator()(const Sym& sym) const { return recombine(substitute(sym, variables_)); }

Lanes::Access Lanes::access(const Address& address) const {
  const Sym offset = (*this)(address.offset);
  const Sym condition = guard(address.guard);
  if (!varies(offset) && !varies(condition)) return {Pattern::Uniform, offset, condition};
  if (const Sym first = offset - lane(width_); !varies(first)) {
    return {Pattern::Contiguous, first, condition};
  }
  return {Pattern::Scattered, offset, condition};
}

bool Lanes::varies(const Sym& sym) const {
  bool found = false;
  for_each_atom(sym, [&](const ir::Atom& atom) {
    found = found || (atom.kind == ir::Atom::Kind::Index && contains(varying_, atom.name));
  });
  return found;
}

bool depends_on_sizes_alone(const Sym& sym) {
  bool alone = true;
  for_each_atom(sym, [&](const ir::Atom& a) { alone = alone && a.kind != ir::Atom::Kind::Index; });
  return alone;
}

}  // namespace ingot::codegen
