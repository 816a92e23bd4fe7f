#include <cmath>
#include "api/recording.h"
#include "api/runtime/options.h"
#include "runtime/exec/model.h"
#include "runtime/tools/warming.h"
#include "runtime_cache/store.h"
#include "support/os.h"

using namespace ingot;       // NOLINT(google-build-using-namespace)
using namespace ingot::api;  // NOLINT(google-build-using-namespace)

namespace {

using runtime_cache::Store;
using Access = runtime_cache::Database::Access;

constexpr double kMicroseconds = 1e6;

std::string path_of(const char* path) {
  const std::string chosen = path != nullptr ? path : runtime_cache::CacheOptions::usual_path();
  check(!chosen.empty() && chosen != ":memory:", "this needs a cache that is a file: name one");
  return chosen;
}

void with_store(const std::string& path, Access access, const std::function<void(Store&)>& action) {
  try {
    Store store(path, access);
    action(store);
  } catch (const Error& error) {
    fail(error.fault(), "cannot use the cache '{}': {}", path, error.what());
  }
}

Json describe_entry(const Store::Listed& listed) {
  const runtime_cache::Entry& entry = listed.entry;
  return {{"kind", entry.kind},
          {"name", entry.name},
          {"target", entry.target},
          {"maker", entry.maker},
          {"bytes", entry.data.size()},
          {"last_used", static_cast<double>(listed.last_used) / kMicroseconds},
          {"damaged", !listed.is_sound}};
}

std::string describe_cache(const std::string& path, bool with_entries) {
  std::map<std::string, int64_t> kinds;
  std::map<std::string, int64_t> targets;
  Json entries = Json::array();
  int64_t bytes = 0;
  int64_t count = 0;
  const auto take = [&](const Store::Listed& listed) {
    ++count;
    ++kinds[listed.is_sound ? listed.entry.kind : "damaged"];
    if (listed.is_sound && listed.entry.kind != "module") ++targets[listed.entry.target];
    if (with_entries) entries.push_back(describe_entry(listed));
  };
  if (os::exists(path)) {
    with_store(path, Access::Read, [&](Store& store) {
      store.for_each(take);
      bytes = store.bytes();
    });
  }
  Json report{{"path", path},
              {"bytes", bytes},
              {"entries", count},
              {"kernels", kinds["kernel"]},
              {"tactics", kinds["tactic"]},
              {"damaged", kinds["damaged"]},
              {"targets", targets}};
  if (with_entries) report["list"] = entries;
  return to_report(report);
}

}  // namespace

ingot_status ingot_cache_describe(const char* path, const ingot_option* options, char** report) {
  return api::report(report, [&] {
    return describe_cache(path_of(path), OptionList(options, {"list"}).flag("list", false));
  });
}

ingot_status ingot_cache_prune(const char* path, const ingot_option* options) {
  const auto arguments = [&](Call& call) { call.add("path", path).add(options); };
  return guard(__func__, arguments, [&] {
    constexpr double kSecondsInDay = 86400;
    const OptionList list(options, {"limit", "unused_days"});
    const int64_t limit = list.bytes("limit", INT64_MAX);
    const double oldest = static_cast<double>(Store::now()) -
                          list.real("unused_days", HUGE_VAL) * kSecondsInDay * kMicroseconds;
    if (!os::exists(path_of(path))) return;
    with_store(path_of(path), Access::Write, [&](Store& store) {
      store.prune(limit, static_cast<int64_t>(std::max(oldest, 0.0)));
    });
  });
}

ingot_status ingot_cache_merge(const char* path, const char* other) {
  const auto arguments = [&](Call& call) { call.add("path", path).add("other", other); };
  return guard(__func__, arguments, [&] {
    // Copied first, so that an error names the file that is to blame.
    Store sound{Bytes()};
    with_store(required(other, "other path"), Access::Read,
               [&](Store& given) { sound.merge(given); });
    with_store(path_of(path), Access::Write, [&](Store& store) { store.merge(sound); });
  });
}

ingot_status ingot_cache_clear(const char* path) {
  const auto arguments = [&](Call& call) { call.add("path", path); };
  return guard(__func__, arguments, [&] {
    if (!os::exists(path_of(path))) return;
    try {
      Store::start_over(path_of(path));
    } catch (const Error& error) {
      fail(error.fault(), "cannot clear the cache '{}': {}", path_of(path), error.what());
    }
  });
}

ingot_status ingot_cache_warm(const char* path, const ingot_engine* engine,
                              const ingot_option* options, char** report) {
  const auto arguments = [&](Call& call) { call.add("path", path).uses(engine).add(options); };
  return api::report(__func__, report, arguments, [&] {
    const auto& contents = required(engine, "engine").engine;
    const OptionList list(options,
                          {"allow_code", "compile_threads", "fp16_sums", "longest_kernel_ms",
                           "round_activations", "shape", "shared_memory", "target", "tf32"});
    const auto targets = transformed(
        list.all("target"), [&](const std::string& name) { return named_target(name, list); });
    check(!targets.empty(), "name a target to compile for, such as sm_86");
    if (!list.flag("allow_code", false)) runtime::refuse_code(*contents);
    std::optional<ir::SymValues> sizes;
    if (!list.shapes().empty()) sizes = contents->sizes_for(list.shapes());
    Json warmed = Json::array();
    for (const codegen::Target& target : targets) {
      const auto [compiled, cached, driver] =
          runtime::warm(contents, target, sizes, path_of(path), list.count("compile_threads", 0));
      warmed.push_back({{"target", to_string(target)},
                        {"kernels_compiled", compiled},
                        {"kernels_cached", cached},
                        {"oldest_driver", driver}});
    }
    return to_report({{"path", path_of(path)}, {"targets", warmed}});
  });
}
