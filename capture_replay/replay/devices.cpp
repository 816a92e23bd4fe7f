#include "capture_replay/replay/devices.h"

#include "capture_replay/replay/scene.h"
#include "support/text.h"

namespace ingot::replay {
namespace {

std::optional<Runtime> try_to_open(const Options& options) {
  try {
    return Runtime(options);
  } catch (const Exception& error) {
    if (!error.is_of_device()) throw;
    return std::nullopt;
  }
}

std::string fact(const Runtime& runtime, std::string_view key) {
  return read_report(runtime.describe()).string(key);
}

Runtime open_nearest(const Field& recorded, Options options, const Settings& settings) {
  const std::string target = recorded["target"].string();
  const bool was_gpu = target != "cpu";
  if (was_gpu) {
    for (const char* key : {"sms", "shared_memory"})
      options.emplace_back(key, std::to_string(recorded[key].integer()));
  }
  const std::string usual = was_gpu ? "auto" : "cpu";
  options.emplace_back("device", settings.device.empty() ? usual : settings.device);
  Runtime own(options);
  if (!was_gpu || fact(own, "target") == "cpu" || fact(own, "target") == target) return own;
  options.emplace_back("target", target);
  return try_to_open(options).value_or(own);
}

}  // namespace

Machine open_machine(const Call& creation, const Settings& settings, const std::string& cache) {
  if (!creation.has_result("target")) {
    Options options = creation.options({"cache", "nccl_id", "shipped_cache"});
    options.emplace_back("cache", cache);
    if (!settings.device.empty()) options.emplace_back("device", settings.device);
    return {Runtime(options), false};
  }
  const Field& recorded = *creation.result;
  Options options = creation.options(
      {"cache", "device", "nccl_id", "shared_memory", "shipped_cache", "sms", "split", "target"});
  options.emplace_back("cache", cache);
  const Runtime runtime = open_nearest(recorded, options, settings);
  const auto identity = [](const Field& facts) {
    return fmt::format("{} as {}", facts.string("hardware"), facts.string("target"));
  };
  const std::string here = identity(read_report(runtime.describe()));
  if (here != identity(recorded))
    settings.notice(
        fmt::format("it was recorded on {}, and runs here on {}", identity(recorded), here));
  return {runtime, here == identity(recorded)};
}

Options loading_options(const Call& load, const Settings& settings) {
  Options options = settings.allows_code ? load.options() : load.options({"allow_code"});
  if (load.has_result("portable"))
    options.emplace_back("portable", load.result->string("portable"));
  return options;
}

Options tactics_of(const Field& inference, const Trace& trace) {
  if (!inference.has("tactics")) return {};
  const SharedBytes lines = trace.blob(inference["tactics"]);
  Options tactics;
  for (const std::string& line : split(text_of(lines.bytes), '\n')) {
    if (const size_t space = line.find(' '); space != std::string::npos)
      tactics.emplace_back(line.substr(0, space), line.substr(space + 1));
  }
  return tactics;
}

Options strategy_of(const Field& inference) {
  return {{"specialize", inference.flag("specialized") ? "eager" : "none"},
          {"pin_kernels", "false"}};
}

std::string seed_of(const Call& creation) {
  return std::to_string(creation.has_result("seed") ? (*creation.result)["seed"].integer() : 0);
}

}  // namespace ingot::replay
