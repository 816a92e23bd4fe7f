// ONNX's files, where they are not built into an engine.
#include "aot/onnx/reader.h"
#include "aot/onnx/wire.h"
#include "api/boundary.h"
#include "api/model_constants.h"
#include "support/os.h"

using namespace ingot;       // NOLINT(google-build-using-namespace)
using namespace ingot::api;  // NOLINT(google-build-using-namespace)

// A model's constants get their names as it is read, so it is read as it was for the build.
ir::NamedTensors api::constants_of_model(const SharedBytes& file, const std::string& name,
                                         const std::string& folder, const OptionList& options) {
  aot::Network network;
  aot::onnx::read(file, name, folder, {options.shapes(), options.all("plugin"), false}, network);
  return network.builder().constants();
}

ingot_status ingot_array_read_onnx(const char* path, ingot_array** array) {
  return create(array, [&] {
    const SharedBytes file = os::read_file(required(path, "path"));
    try {
      // Copied, since elements in a file need not be aligned.
      return copy_of(
          ingot_array(aot::onnx::decode_tensor(file, os::parent_folder(path)).tensor).view);
    } catch (const Error& error) {
      fail(error.fault() == Fault::Argument ? Fault::File : error.fault(),
           "cannot use the tensor '{}': {}", path, error.what());
    }
  });
}
