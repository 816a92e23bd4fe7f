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

std::vector<Lanes::Access> Lanes::vectors(const Address& address) const {
  const Access whole = access(address);
  if (whole.pattern == Pattern::Uniform) return {};
  for (int width = width_; width > 1; width /= 2) {
    std::vector<Access> parts;
    for (int first = 0; first < width_; first += width) {
      const auto in_part = [&](const Sym& sym) {
        return width == width_ ? sym : recombine(substitute(sym, {{kName, first + lane(width)}}));
      };
      const Sym start = whole.pattern == Pattern::Contiguous ? whole.offset + first
                                                             : in_part(whole.offset) - lane(width);
      if (varies(start) || start.divisor() % width != 0) break;
      const Sym condition = in_part(whole.guard);
      if (varies(condition)) break;
      parts.push_back({Pattern::Contiguous, start, condition});
    }
    if (std::ssize(parts) * width == width_) return parts;
  }
  return {};
}

std::optional<Lanes::Repeats> Lanes::repeats(const Address& address) const {
  const Access whole = access(address);
  if (whole.pattern != Pattern::Scattered || varies(whole.guard)) return std::nullopt;
  for (int times = 2; times < width_; times *= 2) {
    const int count = width_ / times;
    const Sym spread = lane(count) * times + Sym::index("#repeat", times);
    const Sym start = recombine(substitute(whole.offset, {{kName, spread}})) - lane(count);
    if (!varies(start) && !depends_on(start, "#repeat") && start.divisor() % count == 0)
      return Repeats{times, {Pattern::Contiguous, start, whole.guard}};
  }
  return std::nullopt;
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
