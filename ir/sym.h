// Symbolic integers: the one type behind dimensions, indices and conditions on them.
//
// A Sym is a polynomial over atoms, kept in a canonical form, so that equal forms compare equal
// in constant time. Every constructor simplifies with what it can prove from the atoms' ranges.
// A condition is a Sym that is 0 or 1.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "support/hash.h"

namespace ingot::ir {

struct Atom;
using AtomPtr = std::shared_ptr<const Atom>;

/// Inclusive. The limits of int64_t stand for "unbounded".
struct Interval {
  int64_t low = 0;
  int64_t high = 0;
};

Interval operator+(Interval a, Interval b);
Interval operator*(Interval a, Interval b);

struct Term {
  int64_t coefficient = 0;
  std::vector<AtomPtr> factors;  ///< Sorted, and never empty.
};

/// Far above any real dimension, and far below the huge numbers that mean "to the end".
constexpr int64_t kLargestSize = int64_t{1} << 40;

using SymValues = std::map<std::string, int64_t>;

class Sym {
 public:
  Sym(int64_t value = 0) : constant_(value) {}  // NOLINT(google-explicit-constructor)

  /// A dimension that is known only at run time. It may be zero.
  static Sym size(std::string name);
  /// A loop variable in [0, extent).
  static Sym index(std::string name, const Sym& extent);
  static Sym of(AtomPtr atom);
  /// Puts any terms in canonical form.
  static Sym sum(std::vector<Term> terms, int64_t constant);

  [[nodiscard]] bool is_constant() const { return !sum_; }
  /// The constant term, which is the value of a constant.
  [[nodiscard]] int64_t constant() const { return constant_; }
  [[nodiscard]] std::span<const Term> terms() const;
  /// The atom that this is, if it is nothing more.
  [[nodiscard]] const Atom* as_atom() const;
  [[nodiscard]] Interval range() const;
  /// The largest number known to divide this. Zero for zero.
  [[nodiscard]] int64_t divisor() const;
  [[nodiscard]] Digest digest() const;

  /// Whether both have the same form. To compare values at run time, see `equal`.
  friend bool operator==(const Sym& a, const Sym& b);
  friend Sym operator+(const Sym& a, const Sym& b);

 private:
  struct Sum;

  int64_t constant_;
  std::shared_ptr<const Sum> sum_;
};

using Syms = std::vector<Sym>;

struct Atom {
  /// Stored in engines: add to the end.
  enum class Kind : uint8_t { Size, Index, Div, Mod, Min, Max, Broadcast, NonNegative };

  Kind kind = Kind::Size;
  std::string name;  ///< Of a Size or an Index.
  Syms operands;     ///< An Index has its extent here.
  Interval range;
  Digest digest;
  int64_t length = 1;  ///< As `length_of` counts.

  [[nodiscard]] bool is_variable() const { return kind == Kind::Size || kind == Kind::Index; }
};

Sym operator-(const Sym& a, const Sym& b);
Sym operator*(const Sym& a, const Sym& b);
/// Rounds down. A divisor of zero gives zero, as sizes of empty tensors are divided by.
Sym operator/(const Sym& a, const Sym& b);
/// Has the sign of the divisor.
Sym operator%(const Sym& a, const Sym& b);
inline Sym operator-(const Sym& a) { return a * -1; }

Sym min(const Sym& a, const Sym& b);
Sym max(const Sym& a, const Sym& b);
/// The size that two sizes broadcast to: the one that is not 1.
Sym broadcast(const Sym& a, const Sym& b);

Sym non_negative(const Sym& a);
Sym equal(const Sym& a, const Sym& b);
inline Sym either(const Sym& a, const Sym& b) { return max(a, b); }
inline Sym select(const Sym& condition, const Sym& a, const Sym& b) {
  return b + condition * (a - b);
}
using ingot::ceil_div;
inline Sym ceil_div(const Sym& a, const Sym& b) { return (a + b - 1) / b; }
Sym sum_of(std::span<const Sym> parts);
Sym product(std::span<const Sym> factors);

/// Applies the operation that makes atoms of this kind, which is not a variable's.
Sym compute(Atom::Kind kind, const Syms& operands);

/// A proof, so false means "not known".
bool is_non_negative(const Sym& a);

/// a / b, if `b` is a single term that divides each term of `a`.
std::optional<Sym> divide_exactly(const Sym& a, const Sym& b);

/// Joins digits that were split: (x / 8) * 8 + x % 8 becomes x.
Sym recombine(Sym a);

/// Rebuilds `a` with the atoms for which `replacement` gives something replaced.
using Replacement = std::function<std::optional<Sym>(const Atom&)>;
Sym replace(const Sym& a, const Replacement& replacement);
Sym substitute(const Sym& a, const std::map<std::string, Sym>& variables);

/// How many atoms it takes to write `a` out, or kLargestSize if that is fewer. Atoms are shared, so
/// this may double with each layer of a model: what walks a Sym must not follow it as a tree.
int64_t length_of(const Sym& a);

/// Visits every atom at least once, nested ones too, but not an index's extent.
void for_each_atom(const Sym& a, const std::function<void(const Atom&)>& visit);
bool depends_on(const Sym& a, std::string_view variable);

int64_t evaluate(const Sym& a, const SymValues& values);

/// Evaluates with `otherwise` for the sizes that `values` lacks, and zero for such indices.
int64_t estimate(const Sym& a, int64_t otherwise, const SymValues& values = {});

/// Evaluates with an interval for each variable. The result may be wider than it need be, unless
/// each of those is one number.
Interval range_within(const Sym& a, const std::function<Interval(const std::string&)>& variables);

/// Gives what to write for an atom.
using AtomNamer = std::function<std::string(const Atom& atom)>;
std::string to_string(const Sym& a, const AtomNamer& namer = {});
/// The namer is asked about the atoms within it.
std::string to_string(const Atom& atom, const AtomNamer& namer);
std::string to_string(const Syms& shape);

}  // namespace ingot::ir

namespace ingot {}  // namespace ingot
