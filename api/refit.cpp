#include "aot/onnx/reader.h"
#include "aot/safetensors.h"
#include "api/boundary.h"
#include "api/options.h"
#include "support/os.h"

using namespace ingot;       // NOLINT(google-build-using-namespace)
using namespace ingot::api;  // NOLINT(google-build-using-namespace)

namespace {

ir::Engine refit_from(const ir::Engine& engine, const SharedBytes& file, const std::string& name,
                      const std::string& folder, const ingot_option* options) {
  const OptionList list(options, {"data_folder", "ignore_unknown", "partial", "plugin", "shape"});
  const aot::RefitOptions chosen{list.flag("ignore_unknown", false), list.flag("partial", false)};
  if (aot::looks_like_safetensors(file.bytes))
    return aot::refit(engine, aot::read_safetensors(file, name), chosen);
  // A model's constants get their names as it is read, so it is read as it was for the build.
  aot::Builder builder;
  aot::onnx::read(file, name, list.string("data_folder").value_or(folder),
                  {list.shapes(), list.all("plugin")}, builder);
  return aot::refit(engine, builder.constants(), chosen);
}

}  // namespace

ingot_status ingot_engine_refit(const ingot_engine* engine, const char* const* names,
                                const ingot_tensor* tensors, size_t count,
                                const ingot_option* options, ingot_engine** refitted) {
  return create(refitted, [&] {
    const OptionList list(options, {"ignore_unknown", "partial"});
    aot::NamedTensors given;
    for (size_t i = 0; i < count; ++i) {
      const std::string name = required(required(names, count, "list of names")[i], "name");
      check(given.emplace(name, copy_of(required(tensors, count, "list of tensors")[i])).second,
            "the weight '{}' is given twice", name);
    }
    return aot::refit(*required(engine, "engine").engine, given,
                      {list.flag("ignore_unknown", false), list.flag("partial", true)});
  });
}

ingot_status ingot_engine_refit_from_file(const ingot_engine* engine, const char* path,
                                          const ingot_option* options, ingot_engine** refitted) {
  return create(refitted, [&] {
    const std::string name = required(path, "path");
    return refit_from(*required(engine, "engine").engine, os::map_file(name), name,
                      os::parent_folder(name), options);
  });
}

ingot_status ingot_engine_refit_from_memory(const ingot_engine* engine, const void* data,
                                            size_t size, const ingot_option* options,
                                            ingot_engine** refitted) {
  return create(refitted, [&] {
    return refit_from(*required(engine, "engine").engine, copy_of(data, size), "in memory", "",
                      options);
  });
}
