// Walks over a Sym: substituting, evaluating and printing.
#include "ir/sym_atoms.h"
#include "support/error.h"

namespace ingot::ir {
namespace {

/// Gives nothing where nothing changes.
std::optional<Sym> replace_in_sum(const Sym& a, const Replacement& replacement);

std::optional<Sym> replace_in_atom(const Atom& atom, const Replacement& replacement) {
  if (std::optional<Sym> replaced = replacement(atom)) return replaced;
  if (atom.is_variable()) return std::nullopt;
  const Syms operands = transformed(atom.operands, [&](const Sym& operand) {
    const std::optional<Sym> replaced = replace_in_sum(operand, replacement);
    return replaced ? recombine(*replaced) : operand;
  });
  if (operands == atom.operands) return std::nullopt;
  return compute(atom.kind, operands);
}

std::optional<Sym> replace_in_sum(const Sym& a, const Replacement& replacement) {
  std::vector<Term> kept;
  Syms changed;
  for (const Term& term : a.terms()) {
    const auto factors = transformed(
        term.factors, [&](const AtomPtr& f) { return replace_in_atom(*f, replacement); });
    if (std::ranges::none_of(factors, &std::optional<Sym>::has_value)) {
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

template <class Lookup>
int64_t evaluate_with(const Sym& a, const Lookup& lookup) {
  const auto evaluate_atom = [&](const Atom& atom) -> Sym {
    if (atom.is_variable()) return lookup(atom);
    return compute(atom.kind, transformed(atom.operands, [&](const Sym& operand) {
                     return Sym(evaluate_with(operand, lookup));
                   }));
  };
  Sym total = a.constant();
  for (const Term& term : a.terms()) {
    Sym value = term.coefficient;
    for (const AtomPtr& factor : term.factors) value = value * evaluate_atom(*factor);
    total = total + value;
  }
  return total.constant();
}

std::string spell(const Atom& atom, const AtomNamer& namer) {
  const auto operands = transformed(
      atom.operands, [&](const Sym& x) { return atom.is_variable() ? "" : to_string(x, namer); });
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
    case Atom::Kind::NonNegative: return fmt::format("({} >= 0)", operands[0]);
    default: return atom.name;
  }
}

}  // namespace

Sym replace(const Sym& a, const Replacement& replacement) {
  return replace_in_sum(a, replacement).value_or(a);
}

Sym substitute(const Sym& a, const std::map<std::string, Sym>& variables) {
  return replace(a, [&](const Atom& atom) -> std::optional<Sym> {
    const auto found = atom.is_variable() ? variables.find(atom.name) : variables.end();
    return found == variables.end() ? std::nullopt : std::optional(found->second);
  });
}

void for_each_atom(const Sym& a, const std::function<void(const Atom&)>& visit) {
  for (const Term& term : a.terms()) {
    for (const AtomPtr& factor : term.factors) {
      visit(*factor);
      if (factor->is_variable()) continue;
      for (const Sym& operand : factor->operands) for_each_atom(operand, visit);
    }
  }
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
             return namer ? namer(*atom, spell(*atom, namer)) : spell(*atom, namer);
           }));
  }
  if (a.constant() != 0 || result.empty()) append(a.constant(), {});
  return result;
}

std::string to_string(const Syms& shape) { return fmt::format("[{}]", join(shape)); }

}  // namespace ingot::ir
