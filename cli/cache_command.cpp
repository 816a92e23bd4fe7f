#include <fmt/chrono.h>
#include <fmt/format.h>

#include "support/json.h"

#include "cli/commands.h"
#include "ingot/cache.hpp"
#include "ingot/chat.hpp"

namespace ingot::cli {
namespace {

std::string at(const Json& object, const char* key) {
  return object[key].is_string() ? object[key].get<std::string>() : object[key].dump();
}

void print_cache(const Json& cache) {
  for (const Json& entry : cache.value("list", Json::array())) {
    fmt::print("{:%F %T} {:<7} {:<7} {:>8} {:<12} {}\n",
               fmt::gmtime(entry["last_used"].get<std::time_t>()),
               entry["damaged"] == true ? "damaged" : at(entry, "kind"), at(entry, "target"),
               at(entry, "bytes"), at(entry, "maker"), at(entry, "name"));
  }
  fmt::print("{}: {} kernels, {} tactics and {} damaged entries, in {:.1f} MB\n", at(cache, "path"),
             at(cache, "kernels"), at(cache, "tactics"), at(cache, "damaged"),
             cache["bytes"].get<double>() / 1e6);
  for (const auto& target : cache["targets"].items())
    fmt::print("  {}: {}\n", target.key(), target.value().dump());
}

void print_warmed(const Json& warmed) {
  for (const Json& target : warmed["targets"]) {
    fmt::print("{}: compiled {} kernels into {}, which had {}; they need the driver's {}\n",
               at(target, "target"), at(target, "kernels_compiled"), at(warmed, "path"),
               at(target, "kernels_cached"), at(target, "oldest_driver"));
  }
}

}  // namespace

// A language model also needs the engine that draws its tokens.
std::string warm_cache(CacheFile cache, const Engine& engine, const Options& options,
                       const Options& shapes) {
  if (engine.metadata("language_model")) cache.warm(Llm::sampler_of(engine), options);
  return cache.warm(engine, options + shapes);
}

ExitCode tend_cache(const Arguments& arguments) {
  const CacheFile cache = arguments.cache ? CacheFile(*arguments.cache) : CacheFile();
  const std::string& action = arguments.action;
  if (action == "clear") cache.clear();
  if (action == "prune") cache.prune(arguments.settings);
  for (const std::string& other : arguments.others) cache.merge(other);
  const std::string report =
      action == "warm" ? warm_cache(cache, open_engine(arguments.file),
                                    arguments.settings + arguments.runtime + arguments.loading,
                                    each_as("shape", arguments.shapes))
                       : cache.describe({{"list", action == "list" ? "true" : "false"}});
  if (arguments.json) {
    fmt::print("{}\n", report);
  } else {
    (action == "warm" ? print_warmed : print_cache)(Json::parse(report));
  }
  return kDone;
}

}  // namespace ingot::cli
