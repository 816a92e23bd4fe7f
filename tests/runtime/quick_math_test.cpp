// The quick forms of functions, which serve where a result is kept in 16 bits.
#include <cmath>

#include "tests/support/cases.h"
#include "tests/support/devices.h"

namespace ingot::tests {
namespace {

class QuickMath : public OnDevice {};

TEST_P(QuickMath, KeepsTheTailOfGelu) {
  std::vector<Scalar> points;
  for (int i = -512; i < 512; ++i) points.emplace_back(i / 64.0);
  Network net(DType::Float16);
  const Value x = net.input({std::ssize(points)}, net.type(), points);
  net.output(cast(gelu(widened(x)), net.type()));

  runtime::Context context(std::make_shared<runtime::Model>(runtime(), net.engine()));
  set_inputs(context, net.make_inputs({}));
  context.enqueue();
  const std::vector<Scalar> results = context.read_output("y0").values();
  for (size_t i = 0; i < points.size(); ++i) {
    const double point = as_double(points[i]);
    const double exact = point / 2 * std::erfc(-point / std::numbers::sqrt2);
    EXPECT_NEAR(as_double(results[i]), exact, 0x1p-10 * std::abs(exact) + 2e-7) << point;
  }
}

INGOT_ON_DEVICES(QuickMath, (std::vector<std::string>{"cpu", "emulated_sm_86", "gpu"}));

}  // namespace
}  // namespace ingot::tests
