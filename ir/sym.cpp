// The canonical form of a Sym, its ranges, and the ring operations.
#include "ir/sym.h"

#include <numeric>

#include "ir/sym_atoms.h"
#include "support/error.h"

namespace ingot::ir {

using detail::kUnboundedAbove;
using detail::kUnboundedBelow;

struct Sym::Sum {
  std::vector<Term> terms;
  Interval range;
  Digest digest;
};

namespace {

std::optional<int64_t> try_add(int64_t a, int64_t b) {
  if (b > 0 ? a > kUnboundedAbove - b : a < kUnboundedBelow - b) return std::nullopt;
  return a + b;
}

std::optional<int64_t> try_multiply(int64_t a, int64_t b) {
  constexpr double kLimit = 9.2e18;
  if (a == 1 || b == 1) return a * b;
  const double rough = static_cast<double>(a) * static_cast<double>(b);
  if (rough > kLimit || rough < -kLimit) return std::nullopt;
  return a * b;
}

int64_t checked(std::optional<int64_t> result) {
  if (!result) fail(Fault::Argument, "a size overflows 64 bits");
  return *result;
}

std::strong_ordering compare_atoms(const AtomPtr& a, const AtomPtr& b) {
  if (a->digest == b->digest) return std::strong_ordering::equal;
  return std::tie(a->kind, a->name, a->digest) <=> std::tie(b->kind, b->name, b->digest);
}

std::strong_ordering compare_terms(const Term& a, const Term& b) {
  return std::lexicographical_compare_three_way(a.factors.begin(), a.factors.end(),
                                                b.factors.begin(), b.factors.end(), compare_atoms);
}

std::vector<AtomPtr> merge_factors(const Term& a, const Term& b) {
  std::vector<AtomPtr> factors = concatenated(a.factors, b.factors);
  std::ranges::sort(factors, [](const auto& x, const auto& y) { return compare_atoms(x, y) < 0; });
  const auto repeats_condition = [](const AtomPtr& x, const AtomPtr& y) {
    return x->kind == Atom::Kind::NonNegative && x->digest == y->digest;
  };
  factors.erase(std::ranges::unique(factors, repeats_condition).begin(), factors.end());
  return factors;
}

/// Something no larger than `atom` wherever its indices are in range, if `upward` is false, and
/// no smaller if it is true. It is symbolic where that is tighter than the atom's interval.
Sym symbolic_bound(const AtomPtr& atom, bool upward) {
  const Syms& operands = atom->operands;
  if (atom->kind == Atom::Kind::Index) return upward ? operands[0] - 1 : 0;
  if (atom->kind == Atom::Kind::Mod && operands[1].range().low >= 0) {
    return upward ? operands[1] - 1 : 0;
  }
  return Sym::of(atom);
}

}  // namespace

Interval operator+(Interval a, Interval b) {
  const auto add = [](int64_t x, int64_t y, int64_t unbounded) {
    return x == unbounded || y == unbounded ? unbounded : try_add(x, y).value_or(unbounded);
  };
  return {add(a.low, b.low, kUnboundedBelow), add(a.high, b.high, kUnboundedAbove)};
}

Interval operator*(Interval a, Interval b) {
  const auto multiply = [](int64_t x, int64_t y) {
    return try_multiply(x, y).value_or((x < 0) == (y < 0) ? kUnboundedAbove : kUnboundedBelow);
  };
  const auto [low, high] = std::minmax({multiply(a.low, b.low), multiply(a.low, b.high),
                                        multiply(a.high, b.low), multiply(a.high, b.high)});
  return {low, high};
}

Sym detail::make_atom(Atom::Kind kind, Syms operands, Interval range, std::string name) {
  if (range.low == range.high && range.low != kUnboundedAbove && range.low != kUnboundedBelow) {
    return range.low;
  }
  Hasher hasher;
  hasher.add(static_cast<int64_t>(kind)).add(name);
  for (const Sym& operand : operands) hasher.add(operand.digest());
  Atom atom{kind, std::move(name), std::move(operands), range, hasher.digest()};
  for (const Sym& operand : atom.operands)
    atom.length += atom.is_variable() ? 0 : length_of(operand);
  return Sym::of(std::make_shared<const Atom>(std::move(atom)));
}

Sym Sym::size(std::string name) {
  return detail::make_atom(Atom::Kind::Size, {}, {0, kLargestSize}, std::move(name));
}

Sym Sym::index(std::string name, const Sym& extent) {
  const int64_t limit = std::max<int64_t>(extent.range().high, 1);
  const Interval range{0, limit == kUnboundedAbove ? limit : limit - 1};
  return detail::make_atom(Atom::Kind::Index, {extent}, range, std::move(name));
}

Sym Sym::of(AtomPtr atom) { return sum({{1, {std::move(atom)}}}, 0); }

Sym Sym::sum(std::vector<Term> terms, int64_t constant) {
  std::ranges::sort(terms, [](const Term& a, const Term& b) { return compare_terms(a, b) < 0; });
  Sum sum;
  sum.terms.reserve(terms.size());
  for (Term& term : terms) {
    if (!sum.terms.empty() && compare_terms(sum.terms.back(), term) == 0) {
      int64_t& coefficient = sum.terms.back().coefficient;
      coefficient = checked(try_add(coefficient, term.coefficient));
    } else {
      sum.terms.push_back(std::move(term));
    }
  }
  std::erase_if(sum.terms, [](const Term& term) { return term.coefficient == 0; });

  Sym result = constant;
  if (sum.terms.empty()) return result;
  Hasher hasher;
  for (const Term& term : sum.terms) {
    Interval range{term.coefficient, term.coefficient};
    hasher.add(term.coefficient).add(std::ssize(term.factors));
    for (const AtomPtr& factor : term.factors) {
      range = range * factor->range;
      hasher.add(factor->digest);
    }
    sum.range = sum.range + range;
  }
  sum.digest = hasher.digest();
  result.sum_ = std::make_shared<const Sum>(std::move(sum));
  return result;
}

std::span<const Term> Sym::terms() const {
  return sum_ ? std::span<const Term>(sum_->terms) : std::span<const Term>();
}

const Atom* Sym::as_atom() const {
  if (constant_ != 0 || terms().size() != 1) return nullptr;
  const Term& term = terms().front();
  return term.coefficient == 1 && term.factors.size() == 1 ? term.factors[0].get() : nullptr;
}

Interval Sym::range() const {
  const Interval constant{constant_, constant_};
  return sum_ ? sum_->range + constant : constant;
}

int64_t Sym::divisor() const {
  int64_t result = constant_;
  for (const Term& term : terms()) result = std::gcd(result, term.coefficient);
  return std::abs(result);
}

Digest Sym::digest() const {
  const Digest terms = sum_ ? sum_->digest : Digest{};
  return {terms.low + static_cast<uint64_t>(constant_), terms.high};
}

bool operator==(const Sym& a, const Sym& b) { return a.digest() == b.digest(); }

Sym operator+(const Sym& a, const Sym& b) {
  const int64_t constant = checked(try_add(a.constant_, b.constant_));
  if (a.sum_ && b.sum_) return Sym::sum(concatenated(a.sum_->terms, b.sum_->terms), constant);
  Sym result = a.sum_ ? a : b;
  result.constant_ = constant;
  return result;
}

Sym operator-(const Sym& a, const Sym& b) { return a + -b; }

Sym operator*(const Sym& a, const Sym& b) {
  if (a == 1) return b;
  if (b == 1) return a;
  const auto multiply = [](int64_t x, int64_t y) { return checked(try_multiply(x, y)); };
  std::vector<Term> terms;
  for (const Term& x : a.terms()) {
    if (b.constant() != 0) terms.push_back({multiply(x.coefficient, b.constant()), x.factors});
    for (const Term& y : b.terms()) {
      terms.push_back({multiply(x.coefficient, y.coefficient), merge_factors(x, y)});
    }
  }
  for (const Term& y : b.terms()) {
    if (a.constant() != 0) terms.push_back({multiply(y.coefficient, a.constant()), y.factors});
  }
  return Sym::sum(std::move(terms), multiply(a.constant(), b.constant()));
}

Sym sum_of(std::span<const Sym> parts) {
  std::vector<Term> terms;
  int64_t constant = 0;
  for (const Sym& next : parts) {
    terms.insert(terms.end(), next.terms().begin(), next.terms().end());
    constant = checked(try_add(constant, next.constant()));
  }
  return Sym::sum(std::move(terms), constant);
}

Sym product(std::span<const Sym> factors) {
  Sym result = 1;
  for (const Sym& factor : factors) result = result * factor;
  return result;
}

bool is_non_negative(const Sym& a) {
  if (a.range().low >= 0) return true;
  if (a.range().high < 0) return false;
  // Intervals forget that i < n. Put each index at the end of its range that makes `a` smallest.
  Sym lowest = a.constant();
  for (const Term& term : a.terms()) {
    const bool monotonic =
        std::ranges::all_of(term.factors, [](const AtomPtr& f) { return f->range.low >= 0; });
    Sym bound = term.coefficient;
    for (const AtomPtr& factor : term.factors) {
      bound = bound * (monotonic ? symbolic_bound(factor, term.coefficient < 0) : Sym::of(factor));
    }
    lowest = lowest + bound;
  }
  return lowest.range().low >= 0;
}

}  // namespace ingot::ir
