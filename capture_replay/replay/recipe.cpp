#include "capture_replay/replay/recipe.h"

#include "support/error.h"

namespace ingot::replay {

Engine Recipe::build() const {
  Rebuilder builder;
  for (const Step& step : steps) builder.perform(step);
  return builder.build(options);
}

bool is_part_of_build(const Call& call) {
  static const std::vector<std::string_view> kSteps = step_functions();
  return call.is_repeatable() &&
         (call.function == "builder_build" || contains(kSteps, call.function));
}

Recipe recipe_for(const Call& last, const Trace& trace) {
  const std::string builder = last.arguments["builder"].string();
  Recipe recipe{{}, last.options(), last.function == "builder_build" && last.has_succeeded()};
  bool has_start = false;
  trace.for_each_call(trace.log(last.place.process), [&](const Call& call) {
    has_start = has_start || call.arguments.string("makes") == builder;
    if (call.place > last.place || !is_part_of_build(call) || call.function == "builder_build")
      return;
    if (call.arguments["builder"].string() == builder &&
        (call.has_succeeded() || call.place == last.place))
      recipe.steps.push_back(read_step(call, trace));
  });
  check(
      has_start,
      "the trace lacks the start of the build at call {}: capture from before the builder is made",
      last.place);
  return recipe;
}

Recipe last_recipe(const Trace& trace) {
  const std::optional<Call> last = trace.last_call(is_part_of_build);
  if (!last)
    fail(Fault::Argument, "the trace holds no build: capture the program that builds the engine");
  return recipe_for(*last, trace);
}

}  // namespace ingot::replay
