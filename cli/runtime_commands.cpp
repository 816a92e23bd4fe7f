#include <fmt/core.h>

#include <chrono>

#include "cli/commands.h"
#include "cli/fitting.h"
#include "cli/reports.h"
#include "cli/tensor_files.h"
#include "ingot/runtime.hpp"

namespace ingot::cli {
namespace {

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

/// Inputs that are not given are made up.
Inputs checked_inputs(const Arguments& arguments, GivenInputs& given, const Engine& engine) {
  Inputs inputs = given.gather(engine, true);
  check_picture_flags(inputs, arguments.pictures);
  for (const Input& input : inputs) check_shape(input, engine);
  check_output_files(arguments, given.files(), {});
  return inputs;
}

NamedArrays fitted_tensors(const Arguments& arguments, const Inputs& inputs, Fitter& fitter) {
  return transformed(inputs, [&](Input input) {
    const std::string note = fit(input, arguments.pictures, fitter);
    if (!note.empty()) fmt::print(stderr, "note: {}\n", note);
    return std::pair(input.port.name, tensor_of(input, arguments.pictures));
  });
}

}  // namespace

void check_output_files(const Arguments& arguments, const Paths& read, const Paths& written) {
  Paths all = read;
  for (const auto& [key, value] : arguments.runtime) {
    if (key == "cache") refuse_overwrites(read, {value});
    if (key == "cache" || key == "shipped_cache") all.push_back(value);
  }
  refuse_overwrites(all, written);
}

ExitCode bench(const Arguments& arguments) {
  using Clock = std::chrono::steady_clock;
  GivenInputs given(arguments);
  const Options overrides = given.overrides();
  const Clock::time_point opening = Clock::now();
  const Engine engine = open_engine(arguments.file, overrides);
  const Clock::duration opened = Clock::now() - opening;
  Fitter fitter(arguments.runtime);
  const NamedArrays inputs =
      fitted_tensors(arguments, checked_inputs(arguments, given, engine), fitter);
  const Runtime& runtime = fitter.runtime();

  // The time to the first result leaves out the driver's start, and the inputs' files.
  const Clock::time_point loading = Clock::now();
  Context context(runtime.load(engine, arguments.loading));
  context.configure(Options{{"specialize", "none"}} + arguments.context);
  for (const auto& [name, array] : inputs) context.set_input(name, array);
  context.run();
  const std::chrono::duration<double, std::milli> startup = opened + (Clock::now() - loading);

  context.configure(Options{{"specialize", "eager"}} + arguments.context);
  if (arguments.tune) context.tune(arguments.tuning);
  print_bench(arguments, context.bench({{"per_kernel", arguments.per_kernel ? "true" : "false"}}),
              startup.count());
  return kDone;
}

ExitCode verify(const Arguments& arguments) {
  GivenInputs given(arguments);
  const Engine engine = open_engine(arguments.file, given.overrides());
  const Inputs inputs = checked_inputs(arguments, given, engine);
  const std::vector<Array> expected = read_expected(arguments.expected_dir, engine);
  Fitter fitter(arguments.runtime);
  Context context(fitter.runtime().load(engine, arguments.loading));
  context.configure(arguments.context);
  for (const auto& [name, array] : fitted_tensors(arguments, inputs, fitter))
    context.set_input(name, array);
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
  const Options options{{"benchmark", arguments.benchmark ? "true" : "false"}};
  return print_doctor(arguments, diagnose(arguments.runtime + options)) ? kDone : kFailed;
}

}  // namespace ingot::cli
