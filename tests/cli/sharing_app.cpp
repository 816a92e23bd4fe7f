// Imports a handle of each kind that it is given, and uses it from threads that then end. It is for
// the double of the driver, on Linux and on Windows.
#include <iostream>
#include <thread>

#include "ingot/ingot.hpp"

namespace {

void share(const ingot::Model& model, const ingot::Runtime& runtime, ingot_handle_kind kind) try {
  constexpr intptr_t kHandle = 77;
  ingot::Context context(model);
  if (kind < INGOT_VULKAN_SEMAPHORE) {
    const ingot::Buffer buffer = runtime.import_memory(kind, kHandle, 64);
    context.set_input("x", {INGOT_FLOAT32, buffer.data(), {16}, INGOT_DEVICE});
    context.run();
  } else {
    const ingot::Semaphore semaphore = runtime.import_semaphore(kind, kHandle);
    context.await(semaphore, 5);
    context.signal(semaphore, 6);
  }
} catch (const ingot::Exception& error) {
  std::cout << kind << ": " << error.what() << '\n';
}

}  // namespace

int main(int argc, char** argv) try {
  ingot::Builder builder;
  builder.output("y", builder.add({"Relu", {builder.input("x", INGOT_FLOAT32, {16})}}));
  const ingot::Runtime runtime;
  const ingot::Model model = runtime.load(builder.build());
  for (int i = 1; i < argc; ++i) std::thread(share, model, runtime, std::stoi(argv[i])).join();
  return 0;
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
