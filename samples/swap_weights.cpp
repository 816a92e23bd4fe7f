// Ships an engine without weights, and changes them while it is loaded. Nothing compiles again.
#include <iostream>

#include "ingot/ingot.hpp"

int main() try {
  using Floats = std::vector<float>;
  ingot::Builder builder;
  const ingot::Value color = builder.input("color", INGOT_FLOAT32, {1, 3});
  builder.output("filtered",
                 builder.matmul(color, builder.placeholder("filter", INGOT_FLOAT32, {3, 3})));
  const ingot::Engine weightless = builder.build();

  ingot::Model model = ingot::Runtime().load(weightless, {{"load_weights", "false"}});
  ingot::Context context(model);
  context.set_input("color", {Floats{8, 4, 2}, {1, 3}});
  const Floats swap_red_and_blue{0, 0, 1, 0, 1, 0, 1, 0, 0};
  const Floats gray(9, 0.25);
  for (const Floats& filter : {swap_red_and_blue, gray}) {
    // refit_from_file takes them from an ONNX model, or from a safetensors file.
    model.refit(weightless.refit({{"filter", {filter, {3, 3}}}}));
    context.run();
    const Floats filtered = context.output("filtered").to_vector<float>();
    std::cout << filtered[0] << ' ' << filtered[1] << ' ' << filtered[2] << '\n';
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
