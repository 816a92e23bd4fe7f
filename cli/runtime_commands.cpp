#include <chrono>

#include "cli/commands.h"
#include "cli/reports.h"
#include "cli/tensor_files.h"
#include "ingot/runtime.hpp"

namespace ingot::cli {
namespace {

struct Started {
  Engine engine;
  Context context;
  double milliseconds;  ///< Without the driver's start, or reading the inputs' files.
};

/// Before the run, which may take long. A cache is both read and written.
void check_output_files(const Arguments& arguments, const Engine& engine, const Paths& given) {
  Paths read = given;
  for (const auto& [key, value] : arguments.runtime) {
    if (key == "cache") refuse_overwrites(given, {value});
    if (key == "cache" || key == "shipped_cache") read.push_back(value);
  }
  if (arguments.output_dir.empty()) return;
  refuse_overwrites(read, transformed(engine.outputs(), [&](const Port& port) {
                      return arguments.output_dir + "/" + file_name_of(port.name);
                    }));
}

std::vector<Array> read_expected(const std::string& path, const Engine& engine) {
  if (path.empty()) return {};
  const TensorFolder folder(path);
  return transformed(engine.outputs(), [&](const Port& port) {
    // Floats are compared in the type that they have, which may be the more exact.
    const Array array = folder.read(port.name);
    const bool is_comparable =
        is_float(array.type) && is_float(port.type) && ingot_type_size(port.type) > 1;
    return is_comparable ? array : converted(array, port, folder.file_of(port.name));
  });
}

/// Goes as far as the first result.
Started start(const Arguments& arguments, bool may_invent_inputs) {
  using Clock = std::chrono::steady_clock;
  GivenInputs given(arguments);
  const Options overrides = given.overrides();
  const Clock::time_point opening = Clock::now();
  const Engine engine = open_engine(arguments.file, overrides);
  const Clock::duration opened = Clock::now() - opening;
  const NamedArrays inputs = given.gather(engine, may_invent_inputs);
  check_output_files(arguments, engine, given.files());
  const Runtime runtime(arguments.runtime);

  const Clock::time_point loading = Clock::now();
  Context context(runtime.load(engine, arguments.loading));
  context.configure(Options{{"specialize", "none"}} + arguments.context);
  for (const auto& [name, array] : inputs) context.set_input(name, array);
  context.run();
  return {engine, std::move(context),
          std::chrono::duration<double, std::milli>(opened + (Clock::now() - loading)).count()};
}

}  // namespace

ExitCode run(const Arguments& arguments) {
  Started started = start(arguments, false);
  NamedArrays outputs;
  for (const Port& port : started.engine.outputs())
    outputs.emplace_back(port.name, started.context.output(port.name));
  if (!arguments.output_dir.empty()) {
    OutputFolder folder(arguments.output_dir);
    for (const auto& [name, array] : outputs) folder.add(file_name_of(name), to_npy(array));
    folder.commit();
  }
  print_run(arguments, started.context.describe(), started.milliseconds, outputs);
  return kDone;
}

ExitCode bench(const Arguments& arguments) {
  Started started = start(arguments, true);
  started.context.configure(Options{{"specialize", "eager"}} + arguments.context);
  if (arguments.tune) started.context.tune(arguments.tuning);
  print_bench(arguments,
              started.context.bench({{"per_kernel", arguments.per_kernel ? "true" : "false"}}),
              started.milliseconds);
  return kDone;
}

ExitCode verify(const Arguments& arguments) {
  GivenInputs given(arguments);
  const Engine engine = open_engine(arguments.file, given.overrides());
  const NamedArrays inputs = given.gather(engine, true);
  check_output_files(arguments, engine, given.files());
  const std::vector<Array> expected = read_expected(arguments.expected_dir, engine);
  Context context(Runtime(arguments.runtime).load(engine, arguments.loading));
  context.configure(arguments.context);
  for (const auto& [name, array] : inputs) context.set_input(name, array);
  const std::string verdict =
      context.verify({expected.begin(), expected.end()}, arguments.verifying);
  return print_verdict(arguments, verdict) ? kDone : kDiffers;
}

ExitCode validate_engine(const Arguments& arguments) {
  const Options options = arguments.settings + arguments.runtime + arguments.loading +
                          each_as("shape", arguments.shapes);
  return print_validity(arguments, validate(arguments.file, options));
}

ExitCode doctor(const Arguments& arguments) {
  return print_doctor(arguments, diagnose(arguments.runtime)) ? kDone : kFailed;
}

}  // namespace ingot::cli
