#include "tests/api/app.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <thread>

namespace ingot::tests {

Floats identity(float gain) {
  Floats matrix(kWidth * kWidth);
  for (int64_t i = 0; i < kWidth; ++i) matrix[i * (kWidth + 1)] = gain;
  return matrix;
}

Builder amplifier(float gain) {
  Builder builder;
  const Value x = builder.input("x", INGOT_FLOAT32, {INGOT_DYNAMIC, kWidth}, {"rows"});
  const Value w = builder.constant("w", {identity(gain), {kWidth, kWidth}});
  const Value hidden = builder.add({"Relu", {builder.matmul(x, w)}, {}, "rectify"});
  builder.output("y", builder.matmul(hidden, w));
  return builder;
}

float amplify(Context& context, int64_t rows) {
  context.set_input("x", {Floats(rows * kWidth, 1), {rows, kWidth}});
  context.enqueue();
  const Floats y = context.output("y").to_vector<float>();
  return std::ranges::count(y, y.at(0)) == rows * kWidth ? y[0] : NAN;
}

std::string fact(const std::string& report, const std::string& key) {
  const size_t start = report.find('"' + key + "\":") + key.size() + 3;
  const size_t end =
      report[start] == '"' ? report.find('"', start + 1) + 1 : report.find_first_of(",}", start);
  return report.substr(start, end - start);
}

bool eventually(const std::function<bool()>& holds) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes(1);
  while (std::chrono::steady_clock::now() < deadline) {
    if (holds()) return true;
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  return false;
}

void App::SetUp() {
  try {
    const Runtime runtime(options());
  } catch (const Exception& error) {
    if (GetParam() == "cpu") throw;
    GTEST_SKIP() << error.what();
  }
}

Options App::options(const Options& others) {
  Options all{{"device", GetParam() == "cpu" ? "cpu" : "cuda"}, {"cache", ""}};
  all.insert(all.end(), others.begin(), others.end());
  return all;
}

}  // namespace ingot::tests
