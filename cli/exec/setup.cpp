#include "cli/exec/setup.h"

#include <fmt/format.h>

#include "support/json.h"

#include "cli/exec/log.h"
#include "cli/tensor_files.h"
#include "ingot/builder.hpp"

namespace ingot::exec {
namespace {

using cli::wrong_usage;
bool is_dynamic(const Port& port) { return std::ranges::count(port.shape, INGOT_DYNAMIC) > 0; }

/// As trtexec does, it takes 1 for a size that nothing gives.
Shape least_shape(Port port) {
  std::ranges::replace(port.shape, INGOT_DYNAMIC, 1);
  return port.shape;
}

std::string profile_of(std::map<std::string, std::string> lists, const std::vector<Port>& inputs) {
  const auto least = by_port(lists["minShapes"], inputs);
  const auto usual = by_port(lists["optShapes"], inputs);
  const auto most = by_port(lists["maxShapes"], inputs);
  Words ranges;
  for (const Port& input : inputs) {
    const std::string& name = input.name;
    if (!is_dynamic(input)) continue;
    if ((least.contains(name) || most.contains(name)) && !usual.contains(name))
      wrong_usage(fmt::format("the input '{}' is missing from --optShapes", name));
    const std::string middle = usual.contains(name) ? usual.at(name) : to_text(least_shape(input));
    ranges.push_back(fmt::format("{}={}:{}:{}", name,
                                 least.contains(name) ? least.at(name) : middle, middle,
                                 most.contains(name) ? most.at(name) : middle));
  }
  return fmt::to_string(fmt::join(ranges, ","));
}

void add_types(const Flags& flags, const std::string& flag, const std::string& key,
               const std::vector<Port>& ports, Options& options) {
  const Words formats = split(flags.list(flag), ',');
  if (formats.size() > 1 && formats.size() != ports.size())
    wrong_usage(fmt::format("--{} takes one format, or {}", flag, ports.size()));
  for (size_t i = 0; i < ports.size() && !formats.empty(); ++i) {
    const Words parts = split(formats[i % formats.size()], ':');
    if (parts == Words{"chw"}) continue;  // It keeps the model's type.
    if (parts.size() != 2 || std::ranges::count(split(parts[1], '+'), "chw") == 0)
      wrong_usage(fmt::format("--{} cannot be honoured but for dense tensors: use TYPE:chw", flag));
    const std::map<std::string, std::string> names{
        {"fp32", "float32"}, {"fp16", "float16"}, {"bf16", "bfloat16"}};
    if (parts[0] == "int8" && ports[i].type != INGOT_INT8)
      wrong_usage(
          fmt::format("--{} has no scale for int8: put a QuantizeLinear in the model", flag));
    options.emplace_back(
        key, ports[i].name + "=" + (names.contains(parts[0]) ? names.at(parts[0]) : parts[0]));
  }
}

/// Without scales, TensorRT makes some up, and times an engine whose results mean nothing.
void check_quantized(const Flags& flags, const cli::Outline& model) {
  const bool is_quantized = std::ranges::any_of(model.operators, [](const std::string& op) {
    return op.ends_with("uantizeLinear") || op.starts_with("QLinear") || op.ends_with("Integer") ||
           op == "MatMulNBits";
  });
  for (const char* flag : {"int8", "fp8", "int4"}) {
    if (flags.has(flag) && !is_quantized)
      wrong_usage(fmt::format("--{} needs the model's own scales: {}", flag, kQuantizingCure));
  }
}

void check_output_files(const Flags& flags, const Engine& engine, cli::Paths read) {
  read.push_back(flags.text("loadEngine"));
  for (const auto& [name, path] : by_port(flags.list("loadInputs"), engine.inputs()))
    read.push_back(path);
  cli::refuse_overwrites(read, {flags.text("saveEngine"), flags.text("exportTimes"),
                                flags.text("exportOutput"), flags.text("exportProfile"),
                                flags.text("exportLayerInfo"), flags.text("runtimeCacheFile")});
}

Engine build(const Flags& flags, const cli::Outline& model) {
  constexpr int kOldestCapability = 75;
  for (const std::string& capability : split(flags.list("computeCapabilities"), ',')) {
    if (parse_number(capability, "computeCapabilities") < kOldestCapability)
      wrong_usage("--computeCapabilities cannot be honoured below 75: use 75 and later");
  }
  const Builder builder = Builder::from_onnx(flags.text("onnx"));
  check_quantized(flags, model);
  const Engine plain = builder.build();
  Options options;
  const bool is_fp16 = flags.has("fp16") || (flags.has("best") && !flags.has("bf16"));
  if (is_fp16 || flags.has("bf16")) options.emplace_back("precision", is_fp16 ? "fp16" : "bf16");
  if (flags.has("stripWeights")) options.emplace_back("strip_weights", "true");
  add_types(flags, "inputIOFormats", "input_type", plain.inputs(), options);
  add_types(flags, "outputIOFormats", "output_type", plain.outputs(), options);

  auto profiles = flags.profiles();
  if (profiles.empty() && flags.has("shapes")) profiles[0]["optShapes"] = flags.list("shapes");
  if (!profiles.empty() && profiles.rbegin()->first >= std::ssize(profiles))
    wrong_usage("number the profiles from 0 on, and give each its shapes");
  for (const auto& [number, lists] : profiles) {
    if (const std::string profile = profile_of(lists, plain.inputs()); !profile.empty())
      options.emplace_back("profile", profile);
  }
  return options.empty() ? plain : builder.build(options);
}

std::map<std::string, int64_t> pools_of(const Flags& flags) {
  std::map<std::string, int64_t> pools;
  if (flags.has("workspace")) pools["workspace"] = parse_size(flags.text("workspace"), "workspace");
  for (const std::string& entry : split(flags.list("memPoolSize"), ',')) {
    const Words parts = split(entry, ':');
    if (parts.size() != 2 ||
        !contains(Words{"workspace", "tacticSharedMem", "tacticDRAM"}, parts[0]))
      wrong_usage("--memPoolSize cannot honour '" + entry +
                  "': use workspace:N or tacticSharedMem:N");
    pools[parts[0]] = parse_size(parts[1], "memPoolSize");
  }
  return pools;
}

/// Those that a runtime and a plan both take.
Options target_options(const Flags& flags) {
  Options options;
  if (flags.has("noTF32")) options.emplace_back("tf32", "false");
  if (const auto pools = pools_of(flags); pools.contains("tacticSharedMem"))
    options.emplace_back("shared_memory", std::to_string(pools.at("tacticSharedMem")));
  return options;
}

void check_workspace(const Flags& flags, const std::function<std::string()>& plan) {
  const auto pools = pools_of(flags);
  if (!pools.contains("workspace")) return;
  const Json report = Json::parse(plan());
  for (const Json& buffer : report["buffers"]) {
    const int64_t bytes = buffer["bytes"];
    if (buffer["space"] == "workspace" && bytes > pools.at("workspace")) {
      wrong_usage(fmt::format(
          "a kernel needs more workspace: use --memPoolSize=workspace:{}B or more", bytes));
    }
  }
}

Model load(const Flags& flags, const Engine& engine, const Runtime& runtime) {
  Options options;
  // The two negative ones leave it to the runtime.
  if (const std::string budget = flags.text("weightStreamingBudget", "-1");
      budget != "-1" && budget != "-2") {
    options.emplace_back("weight_budget",
                         budget.ends_with('%')
                             ? budget
                             : std::to_string(parse_size(budget, "weightStreamingBudget")));
  }
  if (!Json::parse(engine.describe())["stripped"]) return runtime.load(engine, options);
  if (flags.has("onnx")) return runtime.load(engine.refit_from_file(flags.text("onnx")), options);
  if (flags.has("dumpOutput") || flags.has("exportOutput"))
    wrong_usage(
        "the engine has no weights, so its outputs mean nothing: add --onnx, which has them");
  say("The engine has no weights, so it is timed with made-up ones", 'W');
  options.emplace_back("random_weights", "true");
  return runtime.load(engine, options);
}

Array read_raw(const std::string& path, const Port& port) {
  const std::string bytes = cli::read_file(path);
  const TensorView view(port.type, bytes.data(), port.shape);
  if (const size_t wanted = view.size() * ingot_type_size(port.type); bytes.size() != wanted) {
    cli::bad_file(path,
                  fmt::format("it has {} bytes, but '{}', {} {}, takes {}", bytes.size(), port.name,
                              ingot_type_name(port.type), to_text(port.shape), wanted));
  }
  return Array::convert(view, port.type);
}

}  // namespace

Engine obtain_engine(const Flags& flags) {
  if (!flags.has("onnx") && !flags.has("loadEngine"))
    wrong_usage("there is no model: use --onnx or --loadEngine, or see --help");
  const cli::Outline model = cli::outline_of(flags.text("onnx"));
  const Stopwatch watch;
  const bool opens = flags.has("loadEngine");
  const Engine engine = opens ? Engine::open(flags.text("loadEngine")) : build(flags, model);
  say(fmt::format("Engine {} in {:g} sec.", opens ? "loaded" : "built",
                  watch.milliseconds() / 1000));
  check_output_files(flags, engine, model.files);
  if (flags.has("saveEngine")) engine.save(flags.text("saveEngine"));
  return engine;
}

Runtime open_runtime(const Flags& flags) {
  Options options = target_options(flags);
  if (flags.has("device"))
    options.emplace_back("device", fmt::format("cuda:{}", flags.count("device", 0)));
  if (flags.has("runtimeCacheFile")) options.emplace_back("cache", flags.text("runtimeCacheFile"));
  const Runtime runtime(options);
  const Json facts = Json::parse(runtime.describe());
  say("Selected Device: " + facts["hardware"].get<std::string>());
  if (facts["target"] == "cpu") say("There is no GPU to use, so all times are the CPU's", 'W');
  return runtime;
}

Shapes shapes_to_run(const Flags& flags, const Engine& engine) {
  const auto given = by_port(flags.list("shapes"), engine.inputs());
  const Json profiles = Json::parse(engine.describe())["profiles"];
  const size_t chosen = flags.count("useProfile", 0);
  if (chosen > 0 && chosen >= profiles.size())
    wrong_usage(fmt::format("--useProfile counts from 0, and the engine has {}", profiles.size()));
  Shapes shapes;
  for (const Port& input : engine.inputs()) {
    Shape& shape = shapes[input.name] = least_shape(input);
    if (given.contains(input.name)) {
      shape = parse_shape(given.at(input.name));
    } else if (!profiles.empty() && profiles[chosen].contains(input.name)) {
      shape = profiles[chosen][input.name]["usual"].get<Shape>();
    } else if (is_dynamic(input)) {
      say(fmt::format("No shape is given for '{}', so it is {}", input.name, to_text(shape)), 'W');
    }
  }
  return shapes;
}

std::string plan_for(const Flags& flags, const Engine& engine, const Runtime& runtime,
                     const Shapes& shapes) {
  Options options = target_options(flags);
  options.emplace_back("target", Json::parse(runtime.describe())["target"]);
  for (const auto& [name, shape] : shapes)
    options.emplace_back("shape", name + "=" + to_text(shape));
  return plan(engine, options);
}

Job prepare(const Flags& flags, const Engine& engine, const Runtime& runtime,
            const Shapes& shapes) {
  constexpr int kTuningLevel = 4;
  const int level = flags.count("builderOptimizationLevel", 3);
  if (level > kTuningLevel + 1) wrong_usage("--builderOptimizationLevel goes from 0 to 5");
  const std::string graphs = flags.text("rtxCudaGraphStrategy", "wholeGraph");
  if (graphs != "wholeGraph" && graphs != "disable")
    wrong_usage("--rtxCudaGraphStrategy is disable or wholeGraph");
  check_workspace(flags, [&] { return plan_for(flags, engine, runtime, shapes); });

  cli::NamedArrays inputs;
  const auto files = by_port(flags.list("loadInputs"), engine.inputs());
  for (Port port : engine.inputs()) {
    port.shape = shapes.at(port.name);
    inputs.emplace_back(port.name, files.contains(port.name) ? read_raw(files.at(port.name), port)
                                                             : cli::invent_input(port));
  }
  const Job job{load(flags, engine, runtime),
                {{"specialize", flags.text("specializeStrategyDS", "eager")},
                 {"graphs", flags.has("noCudaGraph") || graphs == "disable" ? "false" : "true"}},
                inputs};
  if (level >= kTuningLevel) job.start().tune();
  return job;
}

Context Job::start() const {
  Context context(model);
  context.configure(settings);
  for (const auto& [name, array] : inputs) context.set_input(name, array);
  context.run();
  return context;
}

}  // namespace ingot::exec
