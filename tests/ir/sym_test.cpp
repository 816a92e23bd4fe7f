#include "ir/sym.h"

#include <cmath>
#include <numeric>

#include "tests/support/properties.h"

namespace ingot::tests {
namespace {

using ir::Sym;

/// A formula, and its value worked out with plain integers.
struct Sample {
  Sym sym;
  int64_t value;
};

class Formulas {
 public:
  Formulas() {
    for (const char* name : {"m", "n"})
      variables_.push_back({Sym::size(name), values[name] = pick(1, 9)});
    for (const char* name : {"i", "j", "k"}) {
      const Sample extent = positive();
      variables_.push_back(
          {Sym::index(name, extent.sym), values[name] = pick(0, extent.value - 1)});
    }
  }

  Sample any(int depth = 4) {
    if (depth == 0 || pick(0, 6) == 0) {
      const int64_t number = pick(-9, 17);
      return pick(0, 3) == 0 ? Sample{number, number} : pick_from(variables_);
    }
    const auto [a, x] = any(depth - 1);
    const int64_t kind = pick(0, 11);
    const auto [b, y] = kind < 6 ? positive() : any(depth - 1);
    const auto quotient = static_cast<int64_t>(
        std::floor(static_cast<double>(x) / static_cast<double>(y == 0 ? 1 : y)));
    switch (kind / 2 < 3 ? kind / 2 : kind) {
      case 0: return {a * b, x * y};
      case 1: return {a / b, quotient};
      case 2: return {a % b, x - quotient * y};
      case 6: return {min(a, b), std::min(x, y)};
      case 7: return {max(a, b), std::max(x, y)};
      case 8: return {a - b, x - y};
      case 9: return {non_negative(a) + equal(a, b), (x >= 0 ? 1 : 0) + (x == y ? 1 : 0)};
      default: return {a + b, x + y};
    }
  }

  Sample positive() {
    const auto number = pick_from<int64_t>({1, 2, 3, 4, 6, 8, 12, 16});
    const Sample size = variables_[pick(0, 1)];
    return pick_from<Sample>({{number, number},
                              {number, number},
                              size,
                              {size.sym * number, size.value * number},
                              {size.sym + 2, size.value + 2}});
  }

  ir::SymValues values;

 private:
  std::vector<Sample> variables_;
};

TEST(Sym, SimplifyingKeepsTheValueAndWhatIsProvedHolds) {
  check_property(20000, [] {
    Formulas formulas;
    const auto [sym, value] = formulas.any();
    RC_LOG() << to_string(sym);
    RC_ASSERT(evaluate(sym, formulas.values) == value);
    RC_ASSERT(evaluate(recombine(sym), formulas.values) == value);
    RC_ASSERT(sym.range().low <= value);
    RC_ASSERT(value <= sym.range().high);
    RC_ASSERT(std::gcd(value, sym.divisor()) == sym.divisor());
    RC_ASSERT(!is_non_negative(sym) || value >= 0);
  });
}

TEST(Sym, ARangeHoldsAllThatItsVariablesCanGive) {
  check_property(5000, [] {
    Formulas formulas;
    const auto [sym, value] = formulas.any();
    const int64_t slack = pick(0, 3);
    std::map<std::string, ir::Interval> ranges;
    for (const auto& [name, number] : formulas.values)
      ranges[name] = {std::max<int64_t>(number - pick(0, 3 * slack), 0), number + pick(0, slack)};
    const auto [low, high] = range_within(sym, [&](const std::string& x) { return ranges.at(x); });
    RC_LOG() << to_string(sym);
    RC_ASSERT(low <= value);
    RC_ASSERT(value <= high);
    RC_ASSERT(slack > 0 || low == high);
  });
}

TEST(Sym, SubstitutingSomeVariablesKeepsTheValue) {
  check_property(5000, [] {
    Formulas formulas;
    const auto [sym, value] = formulas.any();
    std::map<std::string, Sym> known;
    for (const auto& [name, number] : formulas.values) {
      if (pick(0, 1) == 1) known[name] = number;
    }
    RC_ASSERT(evaluate(substitute(sym, known), formulas.values) == value);
  });
}

TEST(Sym, EqualPolynomialsHaveOneForm) {
  check_property(2000, [] {
    Formulas formulas;
    const Sym a = formulas.any(2).sym;
    const Sym b = formulas.any(2).sym;
    const Sym c = formulas.any(2).sym;
    RC_ASSERT(to_string(a * (b + c) - c * a) == to_string(b * a));
  });
}

TEST(Sym, DigitsThatWereSplitAreJoined) {
  const Sym n = Sym::size("n");
  const Sym i = Sym::index("i", n * 24);
  EXPECT_EQ(recombine((i / 8 / 3) * 24 + (i / 8 % 3) * 8 + i % 8), i);
  EXPECT_EQ(recombine(i / n * n + i % n), i);
}

TEST(Sym, LanesOfAVectorStayInOneRow) {
  const Sym vector = Sym::index("vector", 100);
  const Sym lane = Sym::index("lane", 8);
  EXPECT_EQ((vector * 8 + lane) / 24, vector / 3);
  EXPECT_EQ((vector * 8 + lane) % 24, vector % 3 * 8 + lane);
}

}  // namespace
}  // namespace ingot::tests
