// Makes a network with the builder API, a Sobel filter, and draws the edges that it finds in a
// disc.
#include <cmath>
#include <iostream>

#include "ingot/ingot.hpp"

namespace {

ingot::Engine build_sobel() {
  const std::vector<float> filters{-1, 0, 1, -2, 0, 2, -1, 0, 1, -1, -2, -1, 0, 0, 0, 1, 2, 1};
  ingot::Builder builder;
  const auto picture =
      builder.input("picture", INGOT_FLOAT32, {1, 1, INGOT_DYNAMIC, INGOT_DYNAMIC});
  const auto slopes = builder.conv(picture, builder.constant("sobel", {filters, {2, 1, 3, 3}}), {},
                                   {.pads = {1, 1, 1, 1}});
  const auto squares = builder.add({"Mul", {slopes, slopes}});
  const auto channels = builder.constant("channels", {std::vector<int64_t>{1}, {1}});
  builder.output("edges", builder.add({"Sqrt", {builder.add({"ReduceSum", {squares, channels}})}}));
  return builder.build();
}

}  // namespace

int main() try {
  constexpr int kHeight = 15;
  constexpr int kWidth = 32;
  std::vector<float> picture;
  for (int y = 0; y < kHeight; ++y) {
    for (int x = 0; x < kWidth; ++x)
      picture.push_back(std::hypot(x - 15.5, 2 * (y - 7)) < 11 ? 1 : 0);
  }

  ingot::Context context(ingot::Runtime().load(build_sobel()));
  context.set_input("picture", {picture, {1, 1, kHeight, kWidth}});
  context.run();

  const std::vector<float> edges = context.output("edges").to_vector<float>();
  for (size_t i = 0; i < edges.size(); ++i) {
    std::cout << (edges[i] > 3 ? '#' : '.') << ((i + 1) % kWidth == 0 ? "\n" : "");
  }
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
