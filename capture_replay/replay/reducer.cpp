#include "capture_replay/replay/reducer.h"

#include "capture_replay/replay/cutter.h"
#include "capture_replay/replay/trial.h"
#include "support/error.h"
#include "support/os.h"

namespace ingot::replay {
namespace {

namespace request = aot::request;

/// Zeller's delta debugging: gives items that still hold, of which no single one can go.
template <class T, class Holds>
std::vector<T> minimized(std::vector<T> items, const Holds& holds) {
  if (items.empty() || holds(std::vector<T>())) return {};
  for (int64_t pieces = 2; items.size() > 1;) {
    const int64_t size = std::ssize(items);
    pieces = std::min(pieces, size);
    const auto edge = [&](int64_t i) { return i * size / pieces; };
    const auto first_that_holds = [&](const auto& choose) {
      for (int64_t i = 0; i < pieces; ++i) {
        std::vector<T> chosen = choose(i);
        if (!holds(chosen)) continue;
        items = std::move(chosen);
        return true;
      }
      return false;
    };
    const auto piece = [&](int64_t i) { return part(items, edge(i), edge(i + 1)); };
    const auto rest = [&](int64_t i) {
      return concatenated(part(items, 0, edge(i)), part(items, edge(i + 1), size));
    };
    if (first_that_holds(piece)) {
      pieces = 2;
    } else if (pieces > 2 && first_that_holds(rest)) {
      --pieces;
    } else if (pieces == size) {
      break;
    } else {
      pieces *= 2;
    }
  }
  return items;
}

std::vector<aot::Dimension> dimensions(const Ints& shape) {
  return transformed(shape, [](int64_t size) { return aot::Dimension{size}; });
}

class Reducer {
 public:
  Reducer(Trial trial, const Bench& bench, Symptom symptom)
      : trial_(std::move(trial)), bench_(bench), symptom_(std::move(symptom)) {}

  Trial reduce() {
    trial_.recipe.options = minimized(trial_.recipe.options, [&](const Options& options) {
      Trial plainer = trial_;
      plainer.recipe.options = options;
      return shows(plainer);
    });
    fix_shapes();
    const bool fails_in_step = contains(step_functions(), symptom_.function);
    const Cutter cutter(trial_.recipe, fails_in_step);
    Trial least = trial_;
    minimized(cutter.layers(), [&](const Ints& layers) {
      const std::optional<Trial> smaller = cut(cutter, layers);
      if (!smaller || !shows(*smaller)) return false;
      least = *smaller;
      return true;
    });
    return least;
  }

  [[nodiscard]] int64_t trials() const { return trials_; }

 private:
  bool shows(const Trial& trial) {
    ++trials_;
    return bench_.examine(trial) == symptom_;
  }

  /// A cut loses what is known of how dynamic sizes relate, so it is best to have none.
  void fix_shapes() {
    if (!trial_.inference) return;
    Trial fixed = trial_;
    for (Step& step : fixed.recipe.steps) {
      auto* input = std::get_if<request::Input>(&step.request);
      if (input != nullptr && fixed.inference->inputs.contains(input->name))
        input->type.shape = dimensions(fixed.inference->inputs[input->name].shape);
    }
    has_fixed_shapes_ = shows(fixed);
    if (has_fixed_shapes_) trial_ = std::move(fixed);
  }

  /// Inputs stand for the layers that are gone, and get the values that those gave.
  std::optional<Trial> cut(const Cutter& cutter, const Ints& layers) {
    const Ints boundary = cutter.boundary(layers);
    if (!take_samples(cutter, boundary)) return std::nullopt;
    Trial smaller{{{}, trial_.recipe.options}, trial_.inference};
    const auto source = [&](aot::Id id) -> Step {
      constexpr int64_t kFewElements = 8;
      const auto& [port, tensor] = samples_.at(id);
      // It may be a shape, which layers take only as a constant.
      if (tensor && has_fixed_shapes_ && !is_float(tensor->type) &&
          ir::element_count(tensor->shape) <= kFewElements)
        return {request::Constant{port.name, *tensor}, {id}};
      if (tensor && smaller.inference) smaller.inference->inputs[port.name] = *tensor;
      return {request::Input{port.name,
                             {port.type, dimensions(tensor && has_fixed_shapes_ ? tensor->shape
                                                                                : port.shape)}},
              {id}};
    };
    smaller.recipe.steps = cutter.cut(layers, transformed(boundary, source));
    return smaller;
  }

  bool take_samples(const Cutter& cutter, Ints values) {
    std::erase_if(values, [&](aot::Id id) { return samples_.contains(id); });
    if (values.empty()) return true;
    Trial probe{{cutter.slice(values)}, trial_.inference};
    std::vector<Bench::Sample> samples = bench_.sample(probe);
    // What fails before any input is set has no values to give.
    if (samples.empty() && probe.inference && probe.inference->inputs.empty())
      samples = bench_.sample({probe.recipe});
    if (samples.size() != values.size()) return false;
    for (size_t i = 0; i < values.size(); ++i) samples_.emplace(values[i], std::move(samples[i]));
    return true;
  }

  Trial trial_;
  const Bench& bench_;
  Symptom symptom_;
  bool has_fixed_shapes_ = false;
  std::map<aot::Id, Bench::Sample> samples_;
  int64_t trials_ = 0;
};

std::vector<std::string> layers_of(const Recipe& recipe) {
  std::vector<std::string> layers;
  for (const Step& step : recipe.steps) {
    if (const auto* x = step.as<request::Layer>())
      layers.push_back(x->layer.name.empty() ? x->layer.op
                                             : fmt::format("{} '{}'", x->layer.op, x->layer.name));
  }
  return layers;
}

}  // namespace

Reduction reduce(const Trace& trace, const Settings& settings, const std::string& output) {
  check(!os::exists(output), "'{}' exists: remove it, or give -o another name", output);
  const Trial whole = find_trial(trace, settings);
  const std::string name = output.substr(0, output.find_last_not_of('/') + 1);
  const Bench bench(fmt::format("{}.{}.tmp", name, os::process_id()), settings);
  const std::optional<Symptom> symptom = bench.examine(whole);
  if (!symptom)
    fail(
        Fault::Argument,
        "there is nothing to reduce: here the trace neither fails, nor differs from its reference");
  Reducer reducer(whole, bench, *symptom);
  const Trial least = reducer.reduce();
  const std::optional<Symptom> last = bench.record(least, output);
  if (last != symptom)
    settings.notice(
        "the fault comes and goes, and did not show when the reduced trace was recorded");
  return {symptom->function, last.value_or(*symptom).what, std::ssize(layers_of(whole.recipe)),
          layers_of(least.recipe), reducer.trials()};
}

}  // namespace ingot::replay
