// Walks over a Sym: substituting, evaluating and printing.
#include <unordered_map>

#include "ir/sym_atoms.h"
#include "support/error.h"

namespace ingot::ir {
namespace {

/// What a walk has found for long atoms. Short ones are quicker to walk again.
template <class Result>
class Memo {
 public:
  template <class Walk>
  Result operator()(const Atom& atom, const Walk& walk) {
    constexpr int64_t kShort = 32;
    if (atom.length <= kShort) return walk();
    const auto found = results_.find(atom.digest);
    return found != results_.end() ? found->second
                                   : results_.emplace(atom.digest, walk()).first->second;
  }

 private:
  std::unordered_map<Digest, Result> results_;
};

/// Gives nothing where nothing changes.
class Replacer {
 public:
  explicit Replacer(const Replacement& replacement) : replacement_(replacement) {}

  std::optional<Sym> in_sum(const Sym& a) {
    std::vector<Term> kept;
    Syms changed;
    for (const Term& term : a.terms()) {
      const auto factors = transformed(term.factors, [&](const AtomPtr& factor) {
        return memo_(*factor, [&] { return in_atom(*factor); });
      });
      if (std::ranges::none_of(factors, [](const auto& x) { return x.has_value(); })) {
        kept.push_back(term);
        continue;
      }
      Sym rebuilt = term.coefficient;
      for (size_t i = 0; i < factors.size(); ++i) {
        rebuilt = rebuilt * factors[i].value_or(Sym::of(term.factors[i]));
      }
      changed.push_back(std::move(rebuilt));
    }
    if (changed.empty()) return std::nullopt;
    return sum_of(changed) + Sym::sum(std::move(kept), a.constant());
  }

 private:
  std::optional<Sym> in_atom(const Atom& atom) {
    if (std::optional<Sym> replaced = replacement_(atom)) return replaced;
    if (atom.is_variable()) return std::nullopt;
    const Syms operands = transformed(atom.operands, [&](const Sym& operand) {
      const std::optional<Sym> replaced = in_sum(operand);
      return replaced ? recombine(*replaced) : operand;
    });
    if (operands == atom.operands) return std::nullopt;
    return compute(atom.kind, operands);
  }

  const Replacement& replacement_;
  Memo<std::optional<Sym>> memo_;
};

template <class Lookup>
Sym evaluate_with(const Sym& a, const Lookup& lookup, Memo<Sym>& memo) {
  const auto evaluate_atom = [&](const Atom& atom) -> Sym {
    if (atom.is_variable()) return lookup(atom);
    return compute(atom.kind, transformed(atom.operands, [&](const Sym& operand) {
                     return evaluate_with(operand, lookup, memo);
                   }));
  };
  Sym total = a.constant();
  for (const Term& term : a.terms()) {
    Sym value = term.coefficient;
    for (const AtomPtr& factor : term.factors)
      value = value * memo(*factor, [&] { return evaluate_atom(*factor); });
    total = total + value;
  }
  return total;
}

template <class Lookup>
int64_t evaluate_with(const Sym& a, const Lookup& lookup) {
  Memo<Sym> memo;
  return evaluate_with(a, lookup, memo).constant();
}

Interval hull(Interval a, Interval b) { return {std::min(a.low, b.low), std::max(a.high, b.high)}; }

Interval quotients(Interval a, Interval b) {
  if (b.low < 0) return hull(a, a * Interval{-1, -1});
  if (b.high == 0) return {};
  const auto over = [&](int64_t divisor) {
    const auto divided = [&](int64_t x) {
      const bool is_unbounded = x == detail::kUnboundedAbove || x == detail::kUnboundedBelow;
      return is_unbounded ? x : (Sym(x) / divisor).constant();
    };
    return Interval{divided(a.low), divided(a.high)};
  };
  return hull(b.low == 0 ? hull({}, a) : over(b.low), over(b.high));
}

Interval apply(Atom::Kind kind, Interval a, Interval b) {
  if (a.low == a.high && b.low == b.high) return compute(kind, {a.low, b.low}).range();
  switch (kind) {
    case Atom::Kind::Div: return quotients(a, b);
    case Atom::Kind::Mod: return hull({}, b);
    case Atom::Kind::Min: return {std::min(a.low, b.low), std::min(a.high, b.high)};
    case Atom::Kind::Max: return {std::max(a.low, b.low), std::max(a.high, b.high)};
    default: return a.low > 1 || a.high < 1 ? a : a.low == a.high ? b : hull(a, b);
  }
}

template <class Lookup>
Interval range_with(const Sym& a, const Lookup& lookup, Memo<Interval>& memo) {
  const auto range_of_atom = [&](const Atom& atom) -> Interval {
    if (atom.is_variable()) return lookup(atom.name);
    Interval range = range_with(atom.operands[0], lookup, memo);
    if (atom.kind == Atom::Kind::NonNegative)
      return {range.low >= 0 ? 1 : 0, range.high >= 0 ? 1 : 0};
    for (const Sym& operand : std::span(atom.operands).subspan(1))
      range = apply(atom.kind, range, range_with(operand, lookup, memo));
    return range;
  };
  Interval total{a.constant(), a.constant()};
  for (const Term& term : a.terms()) {
    Interval value{term.coefficient, term.coefficient};
    for (const AtomPtr& factor : term.factors)
      value = value * memo(*factor, [&] { return range_of_atom(*factor); });
    total = total + value;
  }
  return total;
}

void visit_atoms(const Sym& a, const std::function<void(const Atom&)>& visit, Memo<bool>& memo) {
  for (const Term& term : a.terms()) {
    for (const AtomPtr& factor : term.factors) {
      visit(*factor);
      if (factor->is_variable()) continue;
      memo(*factor, [&] {
        for (const Sym& operand : factor->operands) visit_atoms(operand, visit, memo);
        return true;
      });
    }
  }
}

}  // namespace

Sym replace(const Sym& a, const Replacement& replacement) {
  return Replacer(replacement).in_sum(a).value_or(a);
}

Sym substitute(const Sym& a, const std::map<std::string, Sym>& variables) {
  return replace(a, [&](const Atom& atom) -> std::optional<Sym> {
    const auto found = atom.is_variable() ? variables.find(atom.name) : variables.end();
    return found == variables.end() ? std::nullopt : std::optional(found->second);
  });
}

int64_t length_of(const Sym& a) {
  int64_t length = 0;
  for (const Term& term : a.terms()) {
    for (const AtomPtr& factor : term.factors)
      length = std::min(length + factor->length, kLargestSize);
  }
  return length;
}

void for_each_atom(const Sym& a, const std::function<void(const Atom&)>& visit) {
  Memo<bool> memo;
  visit_atoms(a, visit, memo);
}

bool depends_on(const Sym& a, std::string_view variable) {
  bool found = false;
  for_each_atom(a, [&](const Atom& atom) { found = found || atom.name == variable; });
  return found;
}

int64_t evaluate(const Sym& a, const SymValues& values) {
  return evaluate_with(a, [&](const Atom& variable) {
    const auto found = values.find(variable.name);
    if (found == values.end()) bug("the size '{}' has no value", variable.name);
    return found->second;
  });
}

int64_t estimate(const Sym& a, int64_t otherwise, const SymValues& values) {
  return evaluate_with(a, [&](const Atom& variable) {
    const auto found = values.find(variable.name);
    if (found != values.end()) return found->second;
    return variable.kind == Atom::Kind::Size ? otherwise : 0;
  });
}

Interval range_within(const Sym& a, const std::function<Interval(const std::string&)>& variables) {
  Memo<Interval> memo;
  return range_with(a, variables, memo);
}

std::string to_string(const Atom& atom, const AtomNamer& namer) {
  if (atom.is_variable()) return atom.name;
  const auto operands =
      transformed(atom.operands, [&](const Sym& x) { return to_string(x, namer); });
  const auto grouped = [&](size_t i) {
    const bool stands_alone =
        atom.operands[i].is_constant() || atom.operands[i].as_atom() != nullptr;
    return stands_alone ? operands[i] : "(" + operands[i] + ")";
  };
  switch (atom.kind) {
    case Atom::Kind::Div: return fmt::format("({} / {})", grouped(0), grouped(1));
    case Atom::Kind::Mod: return fmt::format("({} % {})", grouped(0), grouped(1));
    case Atom::Kind::Min: return fmt::format("min({})", join(operands));
    case Atom::Kind::Max: return fmt::format("max({})", join(operands));
    case Atom::Kind::Broadcast: return fmt::format("broadcast({})", join(operands));
    default: return fmt::format("({} >= 0)", operands[0]);
  }
}

std::string to_string(const Sym& a, const AtomNamer& namer) {
  std::string result;
  const auto append = [&](int64_t coefficient, std::vector<std::string> factors) {
    const bool subtract = coefficient < 0 && !result.empty();
    if (!result.empty()) result += subtract ? " - " : " + ";
    const std::string number = std::to_string(coefficient).substr(subtract ? 1 : 0);
    if (number != "1" || factors.empty()) factors.insert(factors.begin(), number);
    result += join(factors, " * ");
  };
  for (const Term& term : a.terms()) {
    append(term.coefficient, transformed(term.factors, [&](const AtomPtr& atom) {
             return namer ? namer(*atom) : to_string(*atom, namer);
           }));
  }
  if (a.constant() != 0 || result.empty()) append(a.constant(), {});
  return result;
}

std::string to_string(const Syms& shape) { return fmt::format("[{}]", join(shape)); }

}  // namespace ingot::ir
