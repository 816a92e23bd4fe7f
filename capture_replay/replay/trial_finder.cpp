#include "capture_replay/replay/devices.h"
#include "capture_replay/replay/trial.h"

namespace ingot::replay {
namespace {

bool is_inference(const Call& call) {
  return call.is_repeatable() &&
         (call.function == "context_enqueue" || call.function == "context_verify" ||
          call.function == "context_bench" || call.function == "context_tune");
}

bool has_gone_wrong(const Call& call) {
  if (!call.is_repeatable()) return false;
  if (call.has_result("agrees")) return !call.result->flag("agrees");
  const bool is_of_layers = is_part_of_build(call) || is_inference(call) ||
                            call.function == "model_load" || call.function == "context_wait" ||
                            call.function == "context_read_output";
  return is_of_layers && !call.has_succeeded();
}

class Finder {
 public:
  Finder(const Trace& trace, const Settings& settings) : trace_(trace), settings_(settings) {}

  [[nodiscard]] Trial around(const Call& culprit) const {
    if (is_part_of_build(culprit)) return {recipe_for(culprit, trace_)};
    const Call load =
        culprit.function == "model_load" ? culprit : maker(maker(culprit, "context"), "model");
    Inference inference{maker(load, "runtime"), loading_options(load, settings_)};
    if (culprit.function != "model_load") follow_context(culprit, inference);
    Lineage lineage = lineage_of(last_refit(load, culprit).value_or(load), trace_);
    inference.refits = std::move(lineage.refits);
    return {recipe_for(lineage.build, trace_), std::move(inference)};
  }

 private:
  [[nodiscard]] Call maker(const Call& user, std::string_view kind) const {
    return maker_of(user, kind, trace_);
  }

  [[nodiscard]] std::optional<Call> last_refit(const Call& load, const Call& culprit) const {
    return trace_.last_call([&](const Call& call) {
      return call.function == "model_refit" && call.has_succeeded() && load.place < call.place &&
             call.place < culprit.place &&
             call.arguments.string("model") == load.arguments.string("makes");
    });
  }

  void follow_context(const Call& culprit, Inference& inference) const {
    const std::string context = culprit.arguments["context"].string();
    std::string seed = seed_of(maker(culprit, "context"));
    std::map<std::string, Field> inputs;
    const auto take = [&](const Field& input) {
      inputs.insert_or_assign(input["name"].string(), input["tensor"]);
    };
    trace_.for_each_call(trace_.log(culprit.place.process), [&](const Call& call) {
      if (call.place > culprit.place || !call.is_repeatable() ||
          call.arguments.string("context") != context)
        return;
      if (call.function == "context_set_input" && call.has_succeeded()) take(call.arguments);
      std::ranges::for_each(call.arguments.items("inputs"), take);
      if (call.function == "context_configure" && call.has_succeeded()) {
        for (const auto& [key, value] : call.options()) seed = key == "seed" ? value : seed;
      }
      if (call.function == "context_verify") inference.verifying = call.options();
      if (!call.has_result("specialized")) return;
      inference.tactics = tactics_of(*call.result, trace_);
      inference.strategy = strategy_of(*call.result);
    });
    inference.strategy.emplace_back("seed", seed);
    for (const auto& [name, tensor] : inputs)
      inference.inputs[name] = trace_.tensor(tensor, Role::Data, name);
  }

  const Trace& trace_;
  const Settings& settings_;
};

}  // namespace

Trial find_trial(const Trace& trace, const Settings& settings) {
  std::optional<Call> culprit = trace.last_call(has_gone_wrong);
  if (!culprit) culprit = trace.last_call(is_inference);
  return culprit ? Finder(trace, settings).around(*culprit) : Trial{last_recipe(trace)};
}

}  // namespace ingot::replay
