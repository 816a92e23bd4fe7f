#include "capture_replay/replay/lineage.h"

#include "capture_replay/format.h"
#include "ir/engine/engine.h"

namespace ingot::replay {
namespace {

Call build_of(const Call& opening, const Trace& trace) {
  const std::string structure = opening.result ? opening.result->string("structure") : "";
  const std::optional<Call> build = trace.last_call([&](const Call& call) {
    return call.function == "builder_build" && call.has_result("structure") &&
           call.result->string("structure") == structure;
  });
  if (!build) {
    fail(Fault::Argument,
         "only layers can be taken away, and the trace lacks the build of its engine: run that "
         "build with INGOT_CAPTURE naming this trace");
  }
  return *build;
}

bool has_written(const Call& build, Bytes file, const Trace& trace) {
  const std::string header =
      to_string(digest_of(file.first(std::min(file.size(), capture::kEngineHeaderBytes))));
  const auto writes_it = [&](const Call& call) {
    return call.place.process == build.place.process && call.has_result("header") &&
           call.result->string("header") == header &&
           call.arguments.string("engine") == build.arguments.string("makes");
  };
  return trace.last_call(writes_it).has_value();
}

/// Of a weight that it holds twice, the one that was not rounded.
NamedTensors weights_of(const ir::Engine& engine) {
  NamedTensors weights;
  for (size_t i = 0; i < engine.weights.size(); ++i) {
    const ir::Tensor& weight = engine.weights[i];
    if (!weight.has_data()) continue;
    ir::Tensor& widest = weights[engine.weight_names[i]];
    if (weight.data.bytes.size() >= widest.data.bytes.size()) widest = weight;
  }
  return weights;
}

void add_refit(const std::vector<Field>& weights, const Trace& trace, Refits& refits) {
  NamedTensors& recorded = refits.recorded.emplace_back();
  for (const Field& weight : weights) {
    const std::string name = weight["name"].string();
    NamedTensors& place = has_values(weight["tensor"]) ? recorded : refits.stand_ins;
    place[name] = trace.tensor(weight["tensor"], Role::Weight, name);
  }
}

/// A file that the build did not write may have been refitted out of the trace's sight.
Lineage lineage_of_file(const Call& opening, const Trace& trace) {
  Lineage lineage{build_of(opening, trace)};
  const Field file = engine_file_of(opening);
  const SharedBytes contents = trace.blob(file);
  if (!has_written(lineage.build, contents.bytes, trace))
    lineage.refits.recorded = {weights_of(ir::read_engine(contents, file["blob"].string()))};
  add_refit(file.items("omitted"), trace, lineage.refits);
  return lineage;
}

}  // namespace

Call maker_of(const Call& user, std::string_view kind, const Trace& trace) {
  const std::string name = user.arguments[kind].string();
  const std::optional<Call> found = trace.last_call([&](const Call& call) {
    return call.place < user.place && call.place.process == user.place.process &&
           call.arguments.string("makes") == name;
  });
  if (!found)
    fail(Fault::Argument,
         "the trace lacks the making of the {} of call {}: capture from earlier on", kind,
         user.place);
  return *found;
}

Lineage lineage_of(const Call& user, const Trace& trace) {
  std::vector<Call> refits;
  Call first = maker_of(user, "engine", trace);
  for (; first.function == "engine_refit"; first = maker_of(first, "engine", trace))
    refits.insert(refits.begin(), first);
  Lineage lineage =
      first.function == "builder_build" ? Lineage{first} : lineage_of_file(first, trace);
  for (const Call& refit : refits)
    add_refit(refit.arguments.items("weights"), trace, lineage.refits);
  return lineage;
}

}  // namespace ingot::replay
