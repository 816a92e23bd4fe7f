// Runs many models in one process, on any device or on the emulator, which the command line lacks.
//
//   ingot_run_models emulator|DEVICE[,DEVICE]... [sm_NN]
//
// It obeys the lines of its standard input, and answers each with one. An error ends it.
// run_models.py is its client.
//
//   load tf32|exact FILE        Builds an ONNX model, and makes a context for it.
//   run generic|special FOLDER  Reads NAME.pb for each input, and writes the bytes of the outputs
//   to
//                               0.bin, 1.bin and so on. The answer is their types' numbers and
//                               shapes, in JSON.

#include <fstream>
#include <iostream>

#include "aot/onnx/reader.h"
#include "aot/onnx/wire.h"
#include "runtime/exec/context.h"
#include "support/os.h"
#include "support/text.h"
#include "tests/emulator/device.h"

namespace ingot::tests {
namespace {

using runtime::Strategy;

runtime::Devices open(const runtime::DeviceOptions& options) {
  if (options.name != "emulator") return runtime::open_devices(options);
  runtime::Devices one;
  one.push_back(emulator::open(options.applied_to(codegen::Target::parse(options.target))));
  return one;
}

class Runner {
 public:
  explicit Runner(runtime::DeviceOptions device) : device_(std::move(device)) {}

  void load(const std::string& file, bool allow_tf32) {
    context_.reset();
    aot::Network network;
    aot::onnx::read(file, {}, network);
    const auto engine = std::make_shared<ir::Engine>(network.build());
    context_ = std::make_unique<runtime::Context>(
        std::make_shared<runtime::Model>(runtime_for(allow_tf32), engine));
  }

  std::string run(const std::string& folder, Strategy strategy) {
    const ir::Graph& graph = context_->model().engine().graph;
    context_->configure({.strategy = strategy});
    for (const std::string& name : graph.input_names()) {
      const SharedBytes file = os::read_file(fmt::format("{}/{}.pb", folder, name));
      context_->set_input(name, aot::onnx::decode_tensor(file, folder).tensor);
    }
    context_->enqueue();

    std::vector<std::string> outputs;
    for (const std::string& name : graph.output_names()) {
      const ir::Tensor output = context_->read_output(name);
      std::ofstream(fmt::format("{}/{}.bin", folder, outputs.size()), std::ios::binary)
          << text_of(output.data.bytes);
      outputs.push_back(
          fmt::format("[{}, [{}]]", static_cast<int>(output.type), join(output.shape, ",")));
    }
    return fmt::format("[{}]", join(outputs, ","));
  }

 private:
  std::shared_ptr<runtime::Runtime> runtime_for(bool allow_tf32) {
    device_.allow_tf32 = allow_tf32;
    std::shared_ptr<runtime::Runtime>& found = runtimes_[allow_tf32];
    if (!found) {
      const std::string cache = os::environment("INGOT_TEST_CACHE").value_or("");
      found = std::make_shared<runtime::Runtime>(
          open(device_), runtime::RuntimeOptions{.cache = {cache}, .compile_threads = 1});
    }
    return found;
  }

  runtime::DeviceOptions device_;
  std::map<bool, std::shared_ptr<runtime::Runtime>> runtimes_;
  std::unique_ptr<runtime::Context> context_;
};

}  // namespace
}  // namespace ingot::tests

int main(int argc, char** argv) try {
  using ingot::runtime::Strategy;
  if (argc < 2) return 2;
  // Tests run many of these side by side, so each keeps to one processor.
  ingot::tests::Runner runner({.name = argv[1], .target = argc > 2 ? argv[2] : "", .threads = 1});
  std::string verb;
  std::string how;
  std::string path;
  // Reading a line flushes the answer to the last.
  while (std::getline(std::cin >> verb >> how >> std::ws, path)) {
    if (verb == "load")
      runner.load(path, how == "tf32");
    else
      std::cout << runner.run(path, how == "special" ? Strategy::Eager : Strategy::None);
    std::cout << '\n';
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
