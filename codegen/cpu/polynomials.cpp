// The coefficients are minimax fits on the ranges stated, from the highest power down.
#include "codegen/cpu/arithmetic.h"

#include <numbers>

namespace ingot::codegen::cpu {
namespace {

Value real(double value) { return literal(value, DType::Float32); }

Value multiply_add(Function& f, const Value& a, const Value& b, const Value& c) {
  return f.intrinsic("fmuladd", {a, b, c});
}

Value horner(Function& f, const Value& x, std::initializer_list<double> coefficients) {
  std::optional<Value> sum;
  for (const double next : coefficients)
    sum = sum ? multiply_add(f, *sum, x, real(next)) : real(next);
  return sum.value_or(real(0));
}

/// A NaN passes through both.
Value at_most(Function& f, const Value& x, double limit) {
  return f.select(f.compare("fcmp ogt", x, real(limit)), real(limit), x);
}
Value at_least(Function& f, const Value& x, double limit) {
  return f.select(f.compare("fcmp olt", x, real(limit)), real(limit), x);
}

Value power_of_two(Function& f, const Value& exponent) {
  const Value biased = f.binary("add", exponent, integer(127, "i32"));
  return f.convert("bitcast", f.binary("shl", biased, integer(23, "i32")), "float");
}

/// An odd function: x * near(x²) below `border`, and `far` with the sign of x from there on.
Value odd(Function& f, const Value& x, double border, std::initializer_list<double> near,
          const Value& far) {
  const Value small = f.binary("fmul", x, horner(f, f.binary("fmul", x, x), near));
  const Value is_near = f.compare("fcmp olt", f.intrinsic("fabs", {x}), real(border));
  return f.select(is_near, small, f.intrinsic("copysign", {far, x}));
}

}  // namespace

// x = n ln 2 + r, with |r| <= ln 2 / 2. Results too small to be normal are zero: masks make many,
// and subnormal numbers cost a hundred cycles each.
Value polynomial_exp(Function& f, const Value& x) {
  constexpr double kLowest = -87.3;
  constexpr double kLn2High = 355.0 / 512;
  const Value bounded = at_least(f, at_most(f, x, 89), kLowest);
  const Value n = f.intrinsic("roundeven", {f.binary("fmul", bounded, real(std::numbers::log2e))});
  Value r = multiply_add(f, n, real(-kLn2High), bounded);
  r = multiply_add(f, n, real(kLn2High - std::numbers::ln2), r);
  Value y =
      horner(f, r, {0.00138146013, 0.00836871528, 0.0416683879, 0.166665206, 0.499999934, 1, 1});
  // In two steps, since 2ⁿ may overflow where the result does not.
  const Value whole = f.emit("i32", x.width, "freeze {}", f.convert("fptosi", n, "i32"));
  const Value half = f.binary("ashr", whole, integer(1, "i32"));
  y = f.binary("fmul", y, power_of_two(f, half));
  y = f.binary("fmul", y, power_of_two(f, f.binary("sub", whole, half)));
  return f.select(f.compare("fcmp olt", x, real(kLowest)), real(0), y);
}

Value polynomial_tanh(Function& f, const Value& x) {
  const Value twice = f.binary("fmul", at_most(f, f.intrinsic("fabs", {x}), 10), real(2));
  const Value gap = f.binary("fdiv", real(2), f.binary("fadd", polynomial_exp(f, twice), real(1)));
  return odd(f, x, 0.6, {-0.00586321834, 0.0207635869, -0.0537718469, 0.133317295, -0.333332851, 1},
             f.binary("fsub", real(1), gap));
}

// From 0.9 to 4, the fit is of log(erfc(x)).
Value polynomial_erf(Function& f, const Value& x) {
  const Value logarithm = horner(f, at_most(f, f.intrinsic("fabs", {x}), 4),
                                 {0.00019718194, -0.00305560948, 0.0222770941, -0.104037373,
                                  -0.63705974, -1.12774957, -0.000177493039});
  return odd(f, x, 0.9,
             {-0.000611129335, 0.00501622863, -0.0267819571, 0.1128223, -0.376125324, 1.12837916},
             f.binary("fsub", real(1), polynomial_exp(f, logarithm)));
}

}  // namespace ingot::codegen::cpu
