#include "capture_replay/format.h"
#include "capture_replay/replay/devices.h"
#include "capture_replay/replay/scene.h"
#include "capture_replay/replay/trial.h"
#include "ingot/observers.hpp"
#include "support/text.h"

namespace ingot::replay {
namespace {

/// Without its names, shapes and numbers.
std::string gist_of(std::string_view error) {
  std::string gist;
  char closer = 0;
  for (const char c : error) {
    if (closer != 0) {
      if (c == closer) closer = 0;
    } else if (c == '[' || (c == '\'' && gist.ends_with(' '))) {
      closer = c == '[' ? ']' : c;
    } else if (std::isdigit(static_cast<unsigned char>(c)) == 0) {
      gist += c;
    }
  }
  return gist;
}

std::optional<Symptom> symptom_of(const Call& call) {
  if (!call.result) return Symptom{call.function, "", "it crashes"};
  if (call.has_result("agrees") && !call.result->flag("agrees"))
    return Symptom{call.function, "", "the device and its reference differ"};
  if (call.has_succeeded()) return std::nullopt;
  const std::string error = call.result->string("error");
  return Symptom{call.function, gist_of(error), error};
}

/// Its refits give it only the weights that it still has.
Engine engine_of(const Trial& trial) {
  Engine engine = trial.recipe.build();
  if (!trial.inference) return engine;
  const Field report = read_report(engine.describe());
  const auto refit = [&](const NamedTensors& given) {
    std::map<std::string, TensorView> kept;
    for (const Field& weight : concatenated(report.items("weights"), report.items("quantized"))) {
      if (const auto found = given.find(weight.string("name")); found != given.end())
        kept.emplace(found->first, view_of(found->second));
    }
    if (!kept.empty()) engine = engine.refit(kept);
  };
  if (report.flag("stripped")) refit(trial.inference->refits.stand_ins);
  std::ranges::for_each(trial.inference->refits.recorded, refit);
  return engine;
}

/// Only the inputs that the engine has.
Context infer(const Model& model, const Inference& inference) {
  Context context(model);
  context.configure(inference.strategy);
  for (const Port& input : model.engine().inputs()) {
    if (inference.inputs.contains(input.name))
      context.set_input(input.name, view_of(inference.inputs.at(input.name)));
  }
  context.run();
  return context;
}

/// Its blobs stay, so that the next trial need not write them again.
std::string without_log(const std::string& trace) {
  os::remove(fmt::format("{}/1{}", trace, capture::kLogSuffix));
  return trace;
}

const Options& everything() {
  static const Options kOptions{{"data", "true"}, {"limit", "1024G"}};
  return kOptions;
}

}  // namespace

Bench::Bench(std::string folder, Settings settings)
    : folder_(std::move(folder)), settings_(std::move(settings)) {}

std::string Bench::path_of(const std::string& name) const { return folder_.path() + "/" + name; }

std::optional<Symptom> Bench::examine(const Trial& trial) const {
  return run(trial, without_log(path_of("trace")));
}

std::optional<Symptom> Bench::record(const Trial& trial, const std::string& trace) const {
  std::optional<Symptom> symptom = run(trial, path_of("result"));
  os::rename(path_of("result"), trace);
  return symptom;
}

std::optional<Symptom> Bench::run(const Trial& trial, const std::string& trace) const {
  os::run_apart([&] {
    start_capture(trace, everything());
    const Engine engine = engine_of(trial);
    if (!trial.inference) return;
    Runtime runtime = open_machine(trial.inference->creation, settings_, path_of("cache")).runtime;
    runtime.set_tactics(trial.inference->tactics);
    infer(runtime.load(engine, trial.inference->loading), *trial.inference)
        .verify({}, trial.inference->verifying);
  });
  const Log log = Trace(trace).logs().front();
  for (size_t i = 0; i < log.size(); ++i) {
    if (std::optional<Symptom> symptom = symptom_of(log[i])) return symptom;
  }
  return std::nullopt;
}

std::vector<Bench::Sample> Bench::sample(const Trial& trial) const {
  const std::string folder = without_log(path_of("samples"));
  const std::string ports = path_of("ports");
  os::remove(ports);
  os::run_apart([&] {
    const Engine engine = engine_of(trial);
    if (trial.inference) {
      const Model model = Runtime{{"device", "cpu"}, {"cache", path_of("cache")}}.load(
          engine, trial.inference->loading);
      start_capture(folder, everything());
      infer(model, *trial.inference);
    }
    engine.save(ports);
  });
  if (!os::exists(ports)) return {};
  std::vector<Sample> samples =
      transformed(Engine::open(ports).outputs(), [](const Port& port) { return Sample{port, {}}; });
  if (!trial.inference) return samples;
  const Trace trace(folder);
  const std::optional<Call> run =
      trace.last_call([](const Call& call) { return call.has_result("outputs"); });
  if (!run) return {};
  const std::vector<Field> outputs = run->result->items("outputs");
  for (size_t i = 0; i < samples.size(); ++i)
    samples[i].tensor = trace.tensor(outputs.at(i)["tensor"], Role::Data, "");
  return samples;
}

}  // namespace ingot::replay
