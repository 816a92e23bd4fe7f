// A plugin: an operator in CUDA C++ that the engine carries, with a form for the CPU beside it.
#include <iostream>

#include "ingot/ingot.hpp"

namespace {

constexpr const char* kDifferences = R"(
  #pragma ingot operator com.example.Differences
  #pragma ingot input float32 x[n]
  #pragma ingot output y[n - 1]
  y[i] = x[i + 1] - x[i];
)";

void differences_on_cpu(const ingot_plugin_call& call) {
  const auto* x = static_cast<const float*>(call.inputs[0].data);
  auto* y = static_cast<float*>(const_cast<void*>(call.outputs[0].data));
  for (int64_t i = 0; i < call.outputs[0].shape[0]; ++i) y[i] = x[i + 1] - x[i];
}

}  // namespace

int main() try {
  ingot::Builder builder;
  builder.add_plugin(kDifferences);
  const ingot::Value x = builder.input("x", INGOT_FLOAT32, {INGOT_DYNAMIC});
  builder.output("y", builder.add({.op = "Differences", .inputs = {x}, .domain = "com.example"}));

  ingot::Runtime runtime;
  runtime.register_plugin("com.example.Differences", differences_on_cpu);
  ingot::Context context(runtime.load(builder.build(), {{"allow_code", "true"}}));
  context.set_input("x", {std::vector<float>{1, 4, 9, 16}, {4}});
  context.run();
  for (const float y : context.output("y").to_vector<float>()) std::cout << y << '\n';
  return 0;
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
