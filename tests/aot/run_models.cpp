// Runs many models in one process, on a GPU or on the emulator, which the command line lacks.
//
//   ingot_run_models cuda|sm_NN FOLDER...
//
// A folder has model.onnx, and NAME.pb for each input. Each output's bytes are written there, and
// a line gives the folder, that file, the type's number and the shape.

#include <cstdio>
#include <fstream>

#include "aot/onnx/reader.h"
#include "aot/onnx/wire.h"
#include "runtime/context.h"
#include "support/format.h"
#include "support/os.h"
#include "tests/emulator/device.h"

namespace ingot::tests {
namespace {

std::unique_ptr<runtime::Device> open(const std::string& name) {
  if (!name.starts_with("sm_")) return runtime::open_device({.name = name, .allow_tf32 = false});
  codegen::Target target = codegen::Target::parse(name);
  target.allow_tf32 = false;
  return emulator::open(target);
}

void run(const std::shared_ptr<runtime::Runtime>& runtime, const std::string& folder) {
  aot::Network network;
  aot::onnx::read(folder + "/model.onnx", {}, network);
  const auto engine = std::make_shared<ir::Engine>(network.build());
  runtime::Context context(std::make_shared<runtime::Model>(runtime, engine));
  for (const std::string& name : engine->graph.input_names()) {
    const SharedBytes file = os::map_file(text("{}/{}.pb", folder, name));
    context.set_input(name, aot::onnx::decode_tensor(file, folder).tensor);
  }
  context.enqueue();
  for (int place = 0; const std::string& name : engine->graph.output_names()) {
    const ir::Tensor output = context.read_output(name);
    const std::string file = text("{}.bin", place++);
    std::ofstream(text("{}/{}", folder, file), std::ios::binary) << text_of(output.data.bytes);
    std::puts(
        text("{} {} {} {}", folder, file, static_cast<int>(output.type), join(output.shape, " "))
            .c_str());
  }
}

}  // namespace
}  // namespace ingot::tests

int main(int argc, char** argv) try {
  if (argc < 2) return 2;
  const auto runtime = std::make_shared<ingot::runtime::Runtime>(
      ingot::tests::open(argv[1]),
      ingot::runtime::RuntimeOptions{{ingot::os::environment("INGOT_TEST_CACHE").value_or("")}});
  for (int i = 2; i < argc; ++i) ingot::tests::run(runtime, argv[i]);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
