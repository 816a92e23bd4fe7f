// One engine for pictures of any size. A new size runs at once, on generic kernels; one that the
// app expects can have its own made in the background, and then pinned for a whole video.
#include <chrono>
#include <iostream>
#include <thread>

#include "ingot/ingot.hpp"

namespace {

void show_mean(ingot::Context& context, int64_t height, int64_t width) {
  std::vector<float> picture(height * width);
  std::fill_n(picture.begin(), width, 1);
  context.set_input("picture", {picture, {height, width}});
  context.run();
  const bool is_special = context.describe().find("\"specialized\":true") != std::string::npos;
  std::cout << height << 'x' << width << ": " << context.output("mean").to_vector<float>()[0]
            << (is_special ? ", specialized\n" : ", generic\n");
}

}  // namespace

int main() try {
  ingot::Builder builder;
  const ingot::Value picture =
      builder.input("picture", INGOT_FLOAT32, {INGOT_DYNAMIC, INGOT_DYNAMIC});
  builder.output("mean", builder.add({"ReduceMean", {picture}}));
  ingot::Model model = ingot::Runtime().load(builder.build());
  ingot::Context context(model);
  show_mean(context, 4, 100);
  show_mean(context, 10, 33);

  // An app would go on drawing its window here.
  while (!model.prepare({{"picture", {200, 320}}}))
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  context.configure({{"pin_kernels", "true"}});
  show_mean(context, 200, 320);
  return 0;
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
