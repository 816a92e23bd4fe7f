// The operations of Sym that make atoms, and the rules that avoid making them.
#include <numeric>

#include "ir/sym_atoms.h"
#include "support/error.h"

namespace ingot::ir {

using detail::as_sym;
using detail::floor_div;
using detail::kUnboundedAbove;
using detail::kUnboundedBelow;
using detail::make_atom;
using Kind = Atom::Kind;

int64_t detail::floor_div(int64_t a, int64_t b) {
  if (b == 0) return 0;
  if (b == -1) return static_cast<int64_t>(-static_cast<uint64_t>(a));
  return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
}

int64_t detail::floor_mod(int64_t a, int64_t b) {
  if (b == 0 || b == -1) return 0;
  const int64_t rest = a % b;
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

namespace {

constexpr Interval kAnything{kUnboundedBelow, kUnboundedAbove};

const Atom* as(const Sym& a, Kind kind) {
  const Atom* atom = a.as_atom();
  return atom != nullptr && atom->kind == kind ? atom : nullptr;
}

bool is_below(const Sym& a, const Sym& limit) {
  return is_non_negative(a) && is_non_negative(limit - 1 - a);
}

std::optional<Sym> divide_term(Term term, const Sym& b) {
  if (b.is_constant()) {
    if (term.coefficient % b.constant() != 0) return std::nullopt;
    term.coefficient /= b.constant();
    return as_sym(term);
  }
  if (b.terms().size() != 1 || b.constant() != 0) return std::nullopt;
  const Term& divisor = b.terms().front();
  if (term.coefficient % divisor.coefficient != 0) return std::nullopt;
  term.coefficient /= divisor.coefficient;
  for (const AtomPtr& wanted : divisor.factors) {
    const auto found = std::ranges::find(term.factors, wanted->digest, &Atom::digest);
    if (found == term.factors.end()) return std::nullopt;
    term.factors.erase(found);
  }
  return term.factors.empty() ? Sym(term.coefficient) : as_sym(term);
}

struct Division {
  Sym quotient;
  Sym rest;
};

/// a = quotient * b + rest, where the rest has no term that `b` divides.
Division split_sum(const Sym& a, const Sym& b) {
  if (!b.is_constant() && b.divisor() > 0 && (b.constant() != 0 || b.terms().size() > 1)) {
    // A divisor such as n - 2: guess the quotient from its leading term.
    Sym quotient;
    const Sym leading = as_sym(b.terms().back());
    for (const Term& term : a.terms()) quotient = quotient + divide_term(term, leading).value_or(0);
    const Sym rest = a - quotient * b;
    return is_below(rest, b) || rest == 0 ? Division{quotient, rest} : Division{0, a};
  }
  Division result{0, a.constant()};
  if (b.is_constant()) {
    result = {floor_div(a.constant(), b.constant()), detail::floor_mod(a.constant(), b.constant())};
  }
  for (const Term& term : a.terms()) {
    if (const std::optional<Sym> quotient = divide_term(term, b)) {
      result.quotient = result.quotient + *quotient;
    } else {
      result.rest = result.rest + as_sym(term);
    }
  }
  return result;
}

struct Digits {
  int64_t base = 1;
  Sym high;
  Sym low;
};

/// a = base * high + low with 0 <= low < base, for the largest base above 1 that divides `b`.
/// This is what sees that the lanes of a vector stay within one row.
std::optional<Digits> split_digits(const Sym& a, const Sym& b) {
  Ints bases = transformed(a.terms(), [&](const Term& term) { return term.coefficient; });
  for (int64_t& base : bases) base = std::gcd(base, b.divisor());
  std::ranges::sort(bases, std::greater());
  for (const int64_t base : bases) {
    if (base == 1) break;
    const auto [high, low] = split_sum(a, base);
    if (low.range().low >= 0 && low.range().high < base) return Digits{base, high, low};
  }
  return std::nullopt;
}

Interval quotient_range(Interval a, Interval b) {
  if (b.low < 0) return kAnything;
  const auto divide = [](int64_t x, int64_t y) {
    return x == kUnboundedAbove || x == kUnboundedBelow ? x : floor_div(x, std::max<int64_t>(y, 1));
  };
  const Interval range{divide(a.low, a.low < 0 ? b.low : b.high),
                       divide(a.high, a.high < 0 ? b.high : b.low)};
  if (b.low > 0) return range;
  return {std::min<int64_t>(range.low, 0), std::max<int64_t>(range.high, 0)};
}

/// a / b, where `b` divides no term of `a`.
Sym divide_rest(const Sym& a, const Sym& b) {
  if (a == 0 || is_below(a, b)) return 0;
  if (const std::optional<Digits> digits = split_digits(a, b)) {
    return digits->high / (b / digits->base);
  }
  if (const Atom* div = as(a, Kind::Div); div != nullptr && is_non_negative(div->operands[1])) {
    return div->operands[0] / (div->operands[1] * b);
  }
  if (const Atom* mod = as(a, Kind::Mod); mod != nullptr && is_non_negative(mod->operands[1])) {
    if (const auto digit = divide_exactly(mod->operands[1], b))
      return mod->operands[0] / b % *digit;
  }
  return make_atom(Kind::Div, {a, b}, quotient_range(a.range(), b.range()));
}

/// The operands of nested atoms of one associative kind, each once and in a fixed order.
Syms flatten(Kind kind, const Sym& a, const Sym& b) {
  Syms operands;
  for (const Sym& side : {a, b}) {
    const Atom* nested = as(side, kind);
    for (const Sym& operand : nested != nullptr ? nested->operands : Syms{side}) {
      if (!contains(operands, operand)) operands.push_back(operand);
    }
  }
  std::ranges::sort(operands, {}, &Sym::digest);
  return operands;
}

bool is_at_most(const Sym& a, const Sym& b) {
  if (a.is_constant() || b.is_constant()) return a.range().high <= b.range().low;
  return is_non_negative(b - a);
}

}  // namespace

std::optional<Sym> divide_exactly(const Sym& a, const Sym& b) {
  if (b == 0) return std::nullopt;
  if (a == b) return 1;
  auto [quotient, rest] = split_sum(a, b);
  return rest == 0 ? std::optional(quotient) : std::nullopt;
}

Sym operator/(const Sym& a, const Sym& b) {
  if (b == 1) return a;
  if (b.is_constant() && (a.is_constant() || b == 0)) return floor_div(a.constant(), b.constant());
  if (!is_non_negative(b)) return make_atom(Kind::Div, {a, b}, kAnything);
  const auto [quotient, rest] = split_sum(a, b);
  return quotient + divide_rest(rest, b);
}

Sym operator%(const Sym& a, const Sym& b) {
  if (b == 1 || b == 0) return 0;
  if (a.is_constant() && b.is_constant()) return detail::floor_mod(a.constant(), b.constant());
  if (!is_non_negative(b)) return make_atom(Kind::Mod, {a, b}, kAnything);
  Sym rest = split_sum(a, b).rest;
  if (rest == 0 || is_below(rest, b)) return rest;
  if (const std::optional<Digits> digits = split_digits(rest, b)) {
    return digits->high % (b / digits->base) * digits->base + digits->low;
  }
  if (const Atom* mod = as(rest, Kind::Mod);
      mod != nullptr && mod->operands[1].range().low >= 0 && divide_exactly(mod->operands[1], b)) {
    return mod->operands[0] % b;
  }
  const int64_t limit = std::max<int64_t>(b.range().high, 1);
  return make_atom(Kind::Mod, {rest, b}, {0, limit == kUnboundedAbove ? limit : limit - 1});
}

Sym min(const Sym& a, const Sym& b) {
  if (is_at_most(a, b)) return a;
  if (is_at_most(b, a)) return b;
  const Interval x = a.range();
  const Interval y = b.range();
  return make_atom(Kind::Min, flatten(Kind::Min, a, b),
                   {std::min(x.low, y.low), std::min(x.high, y.high)});
}

Sym max(const Sym& a, const Sym& b) {
  if (is_at_most(a, b)) return b;
  if (is_at_most(b, a)) return a;
  const Interval x = a.range();
  const Interval y = b.range();
  return make_atom(Kind::Max, flatten(Kind::Max, a, b),
                   {std::max(x.low, y.low), std::max(x.high, y.high)});
}

Sym broadcast(const Sym& a, const Sym& b) {
  if (a == b || b == 1) return a;
  if (a == 1) return b;
  if (a.is_constant()) return a;
  if (b.is_constant()) return b;
  return make_atom(Kind::Broadcast, flatten(Kind::Broadcast, a, b),
                   {0, std::max(a.range().high, b.range().high)});
}

Sym non_negative(const Sym& a) {
  if (a.is_constant()) return a.constant() >= 0 ? 1 : 0;
  if (is_non_negative(a)) return 1;
  if (is_non_negative(-1 - a)) return 0;
  // Only the high digits decide the sign.
  if (const std::optional<Digits> digits = split_digits(a, 0)) return non_negative(digits->high);
  return make_atom(Kind::NonNegative, {a}, {0, 1});
}

Sym equal(const Sym& a, const Sym& b) {
  if (a.range().high < b.range().low || b.range().high < a.range().low) return 0;
  return a == b ? 1 : non_negative(a - b) * non_negative(b - a);
}

Sym compute(Kind kind, const Syms& operands) {
  const auto fold = [&](Sym (*operation)(const Sym&, const Sym&)) {
    return std::accumulate(operands.begin() + 1, operands.end(), operands.at(0), operation);
  };
  check(!operands.empty(), "an operation on sizes has no operands");
  switch (kind) {
    case Kind::Div: return fold(operator/);
    case Kind::Mod: return fold(operator%);
    case Kind::Min: return fold(min);
    case Kind::Max: return fold(max);
    case Kind::Broadcast: return fold(broadcast);
    case Kind::NonNegative: return non_negative(operands[0]);
    default: fail(Fault::Argument, "unknown operation on sizes");
  }
}

namespace {

/// Joins `term`, if it is scale * (x % base), with the term that holds the next digit of x.
std::optional<Sym> join_digit(const Sym& a, const Term& term, const AtomPtr& digit) {
  const Sym& x = digit->operands[0];
  const Sym& base = digit->operands[1];
  const Sym scale = as_sym(term) / Sym::of(digit);
  const Sym others = a - as_sym(term);
  const Sym high = x / base;
  const auto without = [&](const Sym& part) -> std::optional<Sym> {
    Sym rest = others - part;
    if (rest.terms().size() + part.terms().size() != others.terms().size()) return std::nullopt;
    return rest;
  };
  if (!high.is_constant()) {
    if (const auto rest = without(scale * base * high)) return *rest + scale * x;
  }
  for (const Term& other : others.terms()) {
    for (const AtomPtr& next : other.factors) {
      if (next->kind != Kind::Mod || next->operands[0] != high) continue;
      if (next->operands[1].range().low < 0) continue;
      if (const auto rest = without(scale * base * Sym::of(next))) {
        return *rest + scale * (x % (base * next->operands[1]));
      }
    }
  }
  return std::nullopt;
}

std::optional<Sym> join_any_digit(const Sym& a) {
  for (const Term& term : a.terms()) {
    for (const AtomPtr& factor : term.factors) {
      if (factor->kind != Kind::Mod || factor->operands[1].range().low < 0) continue;
      if (std::optional<Sym> joined = join_digit(a, term, factor)) return joined;
    }
  }
  return std::nullopt;
}

}  // namespace

Sym recombine(Sym a) {
  while (const std::optional<Sym> joined = join_any_digit(a)) a = *joined;
  return a;
}

}  // namespace ingot::ir
