#include "cli/bundle_check.h"

#include "cli/inputs.h"
#include "ingot/runtime.hpp"
#include "support/error.h"
#include "support/json.h"
#include "support/os.h"

namespace ingot::cli {
namespace {

/// The C++ wrapper would call the library that this program is linked with.
class BundledLibrary {
 public:
  explicit BundledLibrary(const std::string& path) : file_(open(path)) {}

  template <class T, class Function, class... Arguments>
  std::shared_ptr<T> make(void (*destroy)(T*), Function function, Arguments... arguments) const {
    T* handle = nullptr;
    verify(function(arguments..., &handle));
    return {handle, destroy};
  }

  void verify(ingot_status status) const {
    if (status != INGOT_OK) throw Exception(status, ingot_last_error());
  }

 private:
  static os::Library open(const std::string& path) {
    std::string reason;
    if (const auto library = os::Library::open(path, &reason)) return *library;
    throw Exception(INGOT_ERROR_SYSTEM, reason);
  }

  os::Library file_;

 public:
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define INGOT_BIND(name) decltype(&::name) name = file_.function<decltype(::name)>(#name)
  INGOT_BIND(ingot_last_error);
  INGOT_BIND(ingot_free);
  INGOT_BIND(ingot_diagnose);
  INGOT_BIND(ingot_engine_open);
  INGOT_BIND(ingot_engine_describe);
  INGOT_BIND(ingot_engine_inputs);
  INGOT_BIND(ingot_engine_destroy);
  INGOT_BIND(ingot_runtime_create);
  INGOT_BIND(ingot_runtime_describe);
  INGOT_BIND(ingot_runtime_destroy);
  INGOT_BIND(ingot_model_load);
  INGOT_BIND(ingot_model_destroy);
  INGOT_BIND(ingot_context_create);
  INGOT_BIND(ingot_context_set_input);
  INGOT_BIND(ingot_context_enqueue);
  INGOT_BIND(ingot_context_wait);
  INGOT_BIND(ingot_context_destroy);
#undef INGOT_BIND
};

/// Those of this machine that the bundle should serve.
std::vector<std::string> devices_for(const Bundle& bundle) {
  std::vector<std::string> served;
  const Json report = Json::parse(devices());
  for (const Json& device : report["devices"]) {
    const std::string target = device["target"];
    const bool is_warmed = contains(bundle.targets, target) ||
                           contains(bundle.targets, target.substr(0, target.rfind('a')));
    if (target == "cpu" ? bundle.has_cpu : bundle.has_nvrtc || is_warmed)
      served.push_back(device["device"]);
  }
  return served;
}

/// With 1 for each dynamic size. False if the model takes no such inputs.
bool run_on_made_up_inputs(const BundledLibrary& own, const ingot_engine* engine,
                           ingot_model* model) try {
  const auto context = own.make(own.ingot_context_destroy, own.ingot_context_create, model);
  size_t count = 0;
  const ingot_port* first = own.ingot_engine_inputs(engine, &count);
  for (const ingot_port& given : std::span(first, count)) {
    Port port{given.name, given.type, {given.shape, given.shape + given.rank}};
    std::ranges::replace(port.shape, int64_t{INGOT_DYNAMIC}, 1);
    const Array array = invent_input(port);
    const ingot_tensor tensor = array.to_c();
    own.verify(own.ingot_context_set_input(context.get(), given.name, &tensor));
  }
  own.verify(own.ingot_context_enqueue(context.get()));
  own.verify(own.ingot_context_wait(context.get()));
  return true;
} catch (const Exception& error) {
  if (error.status() != INGOT_ERROR_ARGUMENT) throw;
  return false;
}

bool try_on(const std::string& device, const ingot_engine* engine, const BundledLibrary& own,
            const Bundle& bundle, Options of_runtime, const Options& of_loading) {
  of_runtime = of_runtime + Options{{"device", device}, {"cache", ""}};
  if (!bundle.cache.empty())
    of_runtime.emplace_back("shipped_cache", bundle.folder + "/" + bundle.cache);
  const auto runtime =
      own.make(own.ingot_runtime_destroy, own.ingot_runtime_create, abi::list(of_runtime).data());
  const auto model = own.make(own.ingot_model_destroy, own.ingot_model_load, runtime.get(), engine,
                              abi::list(of_loading + Options{{"random_weights", "true"}}).data());
  const bool has_run = run_on_made_up_inputs(own, engine, model.get());
  // This machine's own NVRTC would hide a kernel that is missing.
  const Json report =
      Json::parse(own.make(own.ingot_free, own.ingot_runtime_describe, runtime.get()).get());
  if (device != "cpu" && !bundle.has_nvrtc && report["kernels_compiled"] != 0)
    throw Exception(INGOT_ERROR_NO_NVRTC, "its cache lacks kernels for this GPU: add --nvrtc");
  return has_run;
}

void try_nvrtc(const BundledLibrary& own) {
  const Json report = Json::parse(
      own.make(own.ingot_free, own.ingot_diagnose, abi::list({{"cache", ""}}).data()).get());
  for (const Json& part : report["checks"]) {
    if (part["name"] == "nvrtc" && part["ok"] == false)
      throw Exception(INGOT_ERROR_NO_NVRTC, part["detail"]);
  }
}

}  // namespace

std::vector<Trial> try_bundle(const Bundle& bundle, const Options& of_runtime,
                              const Options& of_loading) try {
  const BundledLibrary own(os::absolute(bundle.folder) + "/" + bundle.library);
  if (bundle.has_nvrtc) try_nvrtc(own);
  const std::vector<std::string> served = devices_for(bundle);
  std::vector<Trial> trials;
  for (const std::string& name : bundle.engines) {
    const auto engine = own.make(own.ingot_engine_destroy, own.ingot_engine_open,
                                 (bundle.folder + "/" + name).c_str());
    const auto report = own.make(own.ingot_free, own.ingot_engine_describe, engine.get());
    if (served.empty() || Json::parse(report.get())["ranks"] != 1) {
      trials.push_back({name, ""});
      continue;
    }
    for (const std::string& device : served)
      trials.push_back(
          {name, device, try_on(device, engine.get(), own, bundle, of_runtime, of_loading)});
  }
  return trials;
} catch (const Exception& error) {
  throw Exception(error.status(), fmt::format("the bundle '{}' was written, but does not work: {}",
                                              bundle.folder, error.what()));
}

}  // namespace ingot::cli
