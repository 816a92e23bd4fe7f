#include "api/model_constants.h"
#include "api/recording.h"
#include "ir/engine/weights.h"
#include "support/lazy_file.h"
#include "support/options.h"
#include "support/os.h"

using namespace ingot;       // NOLINT(google-build-using-namespace)
using namespace ingot::api;  // NOLINT(google-build-using-namespace)

namespace {

/// Every refit comes down to this call, so a trace needs no file of the app's.
void refit(const ingot_engine* engine, const ir::NamedTensors& given,
           const ir::RefitOptions& options, ingot_engine** refitted) {
  const auto arguments = [&](Call& call) {
    const std::array<ingot_option, 3> list{
        {{"ignore_unknown", options.ignore_unknown ? "true" : "false"},
         {"partial", options.partial ? "true" : "false"}}};
    call.uses(engine).add(list.data()).add("weights", transformed(given, [&](const auto& weight) {
                                             return capture::named(weight.first,
                                                                   call.weight(weight.second));
                                           }));
  };
  record_making("ingot_engine_refit", refitted, arguments,
                [&] { return ir::refit(*required(engine, "engine").engine, given, options); });
}

void refit_from(const ingot_engine* engine, const SharedBytes& file, const std::string& name,
                const std::string& folder, const ingot_option* options, ingot_engine** refitted) {
  const OptionList list(options, {"data_folder", "ignore_unknown", "partial", "plugin", "shape"});
  const ir::RefitOptions chosen{list.flag("ignore_unknown", false), list.flag("partial", false)};
  if (ir::looks_like_safetensors(file.bytes))
    return refit(engine, ir::read_safetensors(file, name), chosen, refitted);
  refit(engine, constants_of_model(file, name, list.string("data_folder").value_or(folder), list),
        chosen, refitted);
}

}  // namespace

ingot_status ingot_engine_refit(const ingot_engine* engine, const char* const* names,
                                const ingot_tensor* tensors, size_t count,
                                const ingot_option* options, ingot_engine** refitted) {
  const std::string_view function = __func__;
  return guard([&] {
    ir::NamedTensors given;
    ir::RefitOptions chosen;
    record_if_malformed(function, [&] {
      required(refitted, "place for the result") = nullptr;
      const OptionList list(options, {"ignore_unknown", "partial"});
      chosen = {list.flag("ignore_unknown", false), list.flag("partial", true)};
      for (size_t i = 0; i < count; ++i) {
        const std::string name = required(required(names, count, "list of names")[i], "name");
        check(given.emplace(name, copy_of(required(tensors, count, "list of tensors")[i])).second,
              "the weight '{}' is given twice", name);
      }
    });
    refit(engine, given, chosen, refitted);
  });
}

ingot_status ingot_engine_refit_from_file(const ingot_engine* engine, const char* path,
                                          const ingot_option* options, ingot_engine** refitted) {
  return guard(
      __func__, [&](Call& call) { call.uses(engine).reads(path).add(options); },
      [&] {
        required(refitted, "place for the result") = nullptr;
        const std::string name = required(path, "path");
        refit_from(engine, LazyFile(name).contents(), name, os::parent_folder(name), options,
                   refitted);
      });
}

ingot_status ingot_engine_refit_from_memory(const ingot_engine* engine, const void* data,
                                            size_t size, const ingot_option* options,
                                            ingot_engine** refitted) {
  return guard(
      __func__, [&](Call& call) { call.uses(engine).add(options); },
      [&] {
        required(refitted, "place for the result") = nullptr;
        refit_from(engine, copy_of(data, size), "in memory", "", options, refitted);
      });
}
