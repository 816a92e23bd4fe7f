#include <fmt/format.h>

#include "cli/exec/log.h"
#include "cli/exec/reports.h"
#include "ingot/observers.hpp"
#include "support/os.h"

namespace ingot::exec {
namespace {

void carry_out(const Flags& flags) {
  const LogListener listener(
      [](ingot_log_level level, const char* message) {
        say(message, level == INGOT_LOG_WARNING ? 'W' : 'V');
      },
      flags.has("verbose") ? INGOT_LOG_INFO : INGOT_LOG_WARNING);
  if (!flags.without_effect().empty())
    say(fmt::format("These have no effect in Ingot: --{}",
                    fmt::join(flags.without_effect(), " --")),
        'W');
  const Engine engine = obtain_engine(flags);
  const bool lists_layers = flags.has("dumpLayerInfo") || flags.has("exportLayerInfo");
  if (flags.has("skipInference") && !lists_layers) return;

  const Runtime runtime = open_runtime(flags);
  const Shapes shapes = shapes_to_run(flags, engine);
  if (lists_layers) report_layers(flags, plan_for(flags, engine, runtime, shapes));
  if (flags.has("skipInference")) return;

  const Job job = prepare(flags, engine, runtime, shapes);
  report_times(flags, time_queries(flags, job));
  if (flags.has("dumpOutput") || flags.has("exportOutput")) report_outputs(flags, job);
  if (flags.has("dumpProfile") || flags.has("exportProfile"))
    report_profile(flags, time_kernels(flags, job));
}

/// Every failure exits with 1, as trtexec's do.
int run(const Words& words) {
  const auto announce = [&](const char* state) {
    fmt::print("&&&& {} Ingot.ingot-exec [Ingot v{}] # ingot-exec {}\n", state, ingot_version(),
               fmt::join(words, " "));
    std::fflush(stdout);
  };
  try {
    return cli::printing([&] {
      allow_capture();
      announce("RUNNING");
      cli::flush_standard_output();
      const Flags flags(words);
      flags.has("help") ? fmt::print("{}", usage()) : carry_out(flags);
      cli::flush_standard_output();
      announce("PASSED");
      return 0;
    });
  } catch (const std::exception& error) {
    say(error.what(), 'E');
    announce("FAILED");
    return 1;
  }
}

}  // namespace
}  // namespace ingot::exec

int main(int argc, char** argv) {
  return ingot::abi::shielded(1, [&] {
    const std::vector<std::string> words = ingot::os::arguments(argc, argv);
    return ingot::exec::run({words.begin() + 1, words.end()});
  });
}
