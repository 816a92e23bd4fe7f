#include "cli/commands.h"
#include "cli/outline.h"
#include "cli/reports.h"
#include "ingot/ingot.hpp"
#include "support/error.h"
#include "support/lazy_file.h"
#include "support/os.h"

namespace ingot::cli {
namespace {

/// By its name, or else by the field that every model starts with: ir_version.
bool is_onnx(const std::string& path) {
  constexpr char kFirstTag = 0x08;
  try {
    return path.ends_with(".onnx") ||
           text_of(LazyFile(path).contents().bytes).starts_with(kFirstTag);
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

Engine open_engine(const std::string& path, const Options& reading) {
  return is_onnx(path) ? Builder::from_onnx(path, reading).build() : Engine::open(path);
}

ExitCode build(const Arguments& arguments, [[maybe_unused]] ProgressBar& bar) {
  if (is_checkpoint(arguments.file) && !arguments.samples.empty())
    wrong_usage("--calibrate is for ONNX models, not checkpoints");
  if (is_checkpoint(arguments.file)) return build_checkpoint(arguments);
  if (!arguments.task.building.empty())
    wrong_usage(
        "--dtype, --capacity, --cache-bits and --lora are for checkpoints, not ONNX models");
  refuse_overwrites(concatenated(outline_of(arguments.file).files, arguments.plugins),
                    {arguments.output});
  Options reading = reading_options(arguments);
  if (contains(arguments.building, Options::value_type("strip_weights", "true")))
    reading.emplace_back("load_weights", "false");
  const Builder builder = Builder::from_onnx(arguments.file, reading);
#if INGOT_RUNTIME
  if (!arguments.samples.empty()) return build_calibrated(arguments, builder, bar);
#endif
  const Engine engine = builder.build(arguments.building);
  engine.save(arguments.output);
  print_build(arguments, engine.describe());
  return kDone;
}

ExitCode refit(const Arguments& arguments) {
  if (is_checkpoint(arguments.others[0])) return refit_adapter(arguments);
  // It may replace its own engine.
  refuse_overwrites(concatenated(outline_of(arguments.others[0]).files, arguments.plugins),
                    {arguments.output});
  const Engine engine =
      Engine::open(arguments.file)
          .refit_from_file(arguments.others[0], arguments.settings + reading_options(arguments));
  engine.save(arguments.output);
  print_build(arguments, engine.describe());
  return kDone;
}

ExitCode check(const Arguments& arguments) {
  const std::string report = check_file(arguments.file, reading_options(arguments));
  return print_check(arguments, report) ? kDone : kBadFile;
}

ExitCode list_operators(const Arguments& arguments) {
  print_operators(arguments, operators());
  return kDone;
}

ExitCode inspect(const Arguments& arguments) {
  if (arguments.target.empty() && (arguments.source || !arguments.shapes.empty())) {
    wrong_usage("--shape and --source are for a plan: add --target, such as sm_86");
  }
  const Engine engine = open_engine(arguments.file);
  std::string planned;
#if INGOT_RUNTIME
  if (!arguments.target.empty()) {
    Options options = each_as("shape", arguments.shapes) + arguments.runtime;
    if (arguments.source) options.emplace_back("source", "true");
    planned = plan(engine, options);
  }
#endif
  print_inspect(arguments, engine.describe(), planned);
  return kDone;
}

}  // namespace ingot::cli
