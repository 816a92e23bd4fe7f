// Gathers all that an app ships into one folder, which appears whole or not at all.
#include "cli/bundle_check.h"
#include "cli/commands.h"
#include "ingot/cache.hpp"
#include "ingot/runtime.hpp"
#include "support/error.h"
#include "support/json.h"

namespace ingot::cli {
namespace {

constexpr const char* kCacheName = "kernels.sqlite";
constexpr const char* kNoticesName = "NOTICES.txt";

std::string library_named(const std::string& name) {
  return os::kIsWindows ? name + ".dll" : "lib" + name + ".so.1";
}

/// NVRTC itself and its builtins, each under the one name that is looked for.
Paths nvrtc_files() {
  const Json report = Json::parse(diagnose({{"cache", ""}, {"device", "cpu"}}));
  const Json& nvrtc =
      *std::ranges::find(report["checks"], "nvrtc", [](const Json& part) { return part["name"]; });
  const std::string detail = nvrtc["detail"];
  if (nvrtc["ok"] == false) throw Exception(INGOT_ERROR_NO_NVRTC, detail);
  const std::vector<std::string> version = split(detail.substr(0, detail.find(',')), '.');
  const auto file = [&](const char* on_linux, const char* on_windows) {
    return nvrtc["folder"].get<std::string>() +
           fmt::format(fmt::runtime(os::kIsWindows ? on_windows : on_linux), version[0],
                       version[1]);
  };
  return {file("/libnvrtc.so.{}", "/nvrtc64_{}0_0.dll"),
          file("/libnvrtc-builtins.so.{}.{}", "/nvrtc-builtins64_{}{}.dll")};
}

void copy_into(const std::string& folder, const std::string& path) {
  constexpr int64_t kPieceBytes = 64 << 20;
  const std::string copy = folder + "/" + os::file_name(path);
  if (os::exists(copy))
    wrong_usage(fmt::format("two files would be named '{}': rename one", os::file_name(path)));
  const os::InputFile from(path);
  os::AtomicFile to(copy);
  for (int64_t start = 0; start < from.stamp().size; start += kPieceBytes)
    to.write(from.read(start, std::min(kPieceBytes, from.stamp().size - start)).bytes);
  to.commit();
}

Bundle gather(const Arguments& arguments, const std::string& folder) {
  const Options targets = arguments.settings.empty() && !arguments.bundles_nvrtc
                              ? each_as("target", {"sm_75", "sm_86", "sm_89", "sm_120"})
                              : arguments.settings;
  Bundle bundle{.folder = arguments.output,
                .library = library_named("ingot_lean"),
                .engines = transformed(arguments.others, os::file_name),
                .cache = targets.empty() ? "" : kCacheName,
                .targets = transformed(targets, [](const auto& option) { return option.second; }),
                .has_nvrtc = arguments.bundles_nvrtc,
                .has_cpu = arguments.bundles_cpu};
  if (contains(bundle.engines, kCacheName))
    wrong_usage(fmt::format("the cache is named '{}': rename the engine", kCacheName));
  const std::string libraries = os::Library::open(library_named("ingot")).value().folder();
  if (bundle.has_cpu && !os::exists(libraries + "/libingot_cpu.so"))
    throw Exception(INGOT_ERROR_NO_CPU_MODULE, "this Ingot has no CPU module: leave out --cpu");

  Paths files =
      concatenated(arguments.others, {os::own_folder() + "/../share/ingot/" + kNoticesName});
  if (bundle.has_cpu) files.push_back(libraries + "/libingot_cpu.so");
  if (bundle.has_nvrtc) files = concatenated(files, nvrtc_files());
  bool needs_tasks = false;
  for (const std::string& path : arguments.others) {
    const Engine engine = Engine::open(path);
    const bool is_speech = engine.metadata("speech_model").has_value();
    if (is_speech && !bundle.has_nvrtc)
      wrong_usage(fmt::format(
          "'{}' is a speech model, some of whose kernels are made as it runs: add --nvrtc", path));
    needs_tasks = needs_tasks || is_speech || engine.metadata("language_model");
    if (!targets.empty())
      warm_cache(CacheFile(folder + "/" + kCacheName), engine,
                 targets + arguments.runtime + arguments.loading);
  }
  if (needs_tasks) {
    bundle.library = library_named("ingot");
    files.push_back(libraries + "/" + library_named("ingot_tasks"));
  }
  files.push_back(libraries + "/" + bundle.library);
  for (const std::string& path : files) copy_into(folder, path);
  return bundle;
}

Bundle write_bundle(const Arguments& arguments) try {
  std::string target = os::absolute(arguments.output);
  while (target.size() > 1 && (target.ends_with('/') || target.ends_with('\\'))) target.pop_back();
  if (os::exists(target) &&
      (!os::is_folder(target) || os::is_link(target) || !os::names_in(target).empty()))
    wrong_usage(
        fmt::format("'{}' is in the way: name a folder that is new or empty", arguments.output));
  const os::TemporaryFolder beside(fmt::format("{}.partial-{}", target, os::process_id()));
  const std::string draft = beside.path() + "/bundle";
  if (const auto reason = os::make_folders(draft))
    fail(Fault::System, "cannot write '{}': {}", draft, *reason);
  Bundle bundle = gather(arguments, draft);
  if (os::kIsWindows && os::is_folder(target) && os::names_in(target).empty()) os::remove(target);
  os::rename(draft, target);
  return bundle;
} catch (const Error& error) {
  throw Exception(INGOT_ERROR_SYSTEM, error.what());
}

Json describe_bundle(const Bundle& bundle, const std::vector<Trial>& trials) {
  Json report{{"report_version", 1}, {"files", Json::array()}, {"targets", bundle.targets}};
  std::vector<std::string> names = os::names_in(bundle.folder);
  std::ranges::sort(names);
  int64_t total = 0;
  int64_t added = 0;
  for (const std::string& name : names) {
    const int64_t bytes = os::InputFile(bundle.folder + "/" + name).stamp().size;
    report["files"].push_back({{"name", name}, {"bytes", bytes}});
    total += bytes;
    added += contains(bundle.engines, name) ? 0 : bytes;
  }
  report.update({{"bytes", total}, {"added_bytes", added}});
  for (const auto& [engine, device, has_run] : trials) {
    const char* result = device.empty() ? "opened" : has_run ? "ran" : "loaded";
    report["checks"].push_back({{"engine", engine}, {"device", device}, {"result", result}});
  }
  return report;
}

void print_bundle(const Bundle& bundle, const Json& report) {
  const auto megabytes = [](const Json& bytes) { return bytes.get<double>() / 1e6; };
  for (const Json& file : report["files"])
    fmt::print("{:9.1f} MB  {}\n", megabytes(file["bytes"]), file["name"].get<std::string>());
  fmt::print("{:9.1f} MB  in all, of which {:.1f} are not engines\n", megabytes(report["bytes"]),
             megabytes(report["added_bytes"]));
  for (const Json& trial : report["checks"]) {
    const std::string device = trial["device"];
    fmt::print("{} {} from the bundle{}\n", trial["engine"].get<std::string>(),
               trial["result"].get<std::string>(),
               device.empty()
                   ? ", but did not run: it is for no device of this machine, or for several ranks"
                   : ", on " + device);
  }
  if (!bundle.cache.empty())
    fmt::print(
        "The cache is for {}: give the app's runtime the option shipped_cache with its path\n",
        join(bundle.targets));
}

}  // namespace

ExitCode bundle(const Arguments& arguments) {
  const Bundle written = write_bundle(arguments);
  const Json report =
      describe_bundle(written, try_bundle(written, arguments.runtime, arguments.loading));
  if (arguments.json) {
    fmt::print("{}\n", dump(report));
  } else {
    print_bundle(written, report);
  }
  return kDone;
}

}  // namespace ingot::cli
