#include "runtime/exec/model.h"
#include "api/recording.h"
#include "api/runtime/handles.h"
#include "api/runtime/options.h"

using namespace ingot;       // NOLINT(google-build-using-namespace)
using namespace ingot::api;  // NOLINT(google-build-using-namespace)

namespace {

runtime::Model& model_of(ingot_model* model) { return *required(model, "model").model; }

ir::SymValues sizes_of(const runtime::Model& model, const ingot_input_shape* shapes, size_t count) {
  std::map<std::string, Ints> named;
  for (const ingot_input_shape& input : required(shapes, count, "list of shapes")) {
    const std::span shape = required(input.shape, input.rank, "shape");
    check(named.try_emplace(required(input.name, "name"), shape.begin(), shape.end()).second,
          "the input '{}' is given twice", input.name);
  }
  return model.engine().sizes_for(named);
}

auto shapes_in(ingot_model* model, const ingot_input_shape* shapes, size_t count) {
  return [=](Call& call) {
    const auto describe = [](const ingot_input_shape& input) {
      const std::span shape = required(input.shape, input.rank, "shape");
      return Json{{"name", required(input.name, "name")},
                  {"shape", Ints(shape.begin(), shape.end())}};
    };
    call.uses(model).add("shapes",
                         transformed(required(shapes, count, "list of shapes"), describe));
  };
}

/// In the order of Portability.
constexpr std::array<std::string_view, 3> kPortabilities{"none", "generic", "all"};

std::optional<runtime::Portability> portability_of(const OptionList& list) {
  const std::string name = list.string("portable").value_or("auto");
  if (name == "auto") return std::nullopt;
  const auto* found = std::ranges::find(kPortabilities, name);
  check(found != kPortabilities.end(),
        "the option 'portable' is auto, none, generic or all, not '{}'", name);
  return static_cast<runtime::Portability>(found - kPortabilities.begin());
}

}  // namespace

ingot_status ingot_model_load(ingot_runtime* runtime, const ingot_engine* engine,
                              const ingot_option* options, ingot_model** model) {
  return create(
      __func__, model, [&](Call& call) { call.uses(runtime).uses(engine).add(options); },
      [&] {
        const auto& contents = required(engine, "engine").engine;
        const OptionList list(
            options, {"allow_code", "load_weights", "portable", "random_weights", "weight_budget"});
        const runtime::ModelOptions chosen{weight_options(list, *contents),
                                           list.flag("load_weights", true),
                                           list.flag("allow_code", false), portability_of(list)};
        return std::make_shared<runtime::Model>(required(runtime, "runtime").runtime, contents,
                                                chosen);
      },
      [&](Call& call) {
        if (model_of(*model).ranks() > 1) call.add("rank", model_of(*model).rank());
        call.add(
            "portable",
            kPortabilities.at(static_cast<size_t>(model_of(*model).usual_plan(0).portability())));
      });
}

ingot_status ingot_model_prepare(ingot_model* model, const ingot_input_shape* shapes, size_t count,
                                 int32_t* has_ended) {
  return guard(__func__, shapes_in(model, shapes, count), [&] {
    const bool ended = model_of(model).prepare(sizes_of(model_of(model), shapes, count));
    if (has_ended != nullptr) *has_ended = ended ? 1 : 0;
  });
}

ingot_status ingot_model_needs(ingot_model* model, const ingot_input_shape* shapes, size_t count,
                               ingot_needs* needs) {
  return guard(__func__, shapes_in(model, shapes, count), [&] {
    ingot_needs& result = required(needs, "place for the needs");
    const runtime::Needs found =
        find_needs(model_of(model), sizes_of(model_of(model), shapes, count));
    result.weights = found.weights;
    result.scratch = found.scratch;
    result.inputs = found.inputs;
    result.outputs = found.outputs;
    result.other = found.counters;
    result.are_exact = found.are_exact ? 1 : 0;
  });
}

ingot_status ingot_model_refit(ingot_model* model, const ingot_engine* engine) {
  return guard(
      __func__, [&](Call& call) { call.sets(model).uses(engine); },
      [&] { model_of(model).refit(required(engine, "engine").engine); });
}

ingot_status ingot_model_unload_weights(ingot_model* model) {
  return guard(
      __func__, [&](Call& call) { call.sets(model); }, [&] { model_of(model).weights().unload(); });
}

ingot_status ingot_model_reload_weights(ingot_model* model, const ingot_option* options) {
  const auto arguments = [&](Call& call) { call.sets(model, keys_of(options)).add(options); };
  return guard(__func__, arguments, [&] {
    runtime::Model& self = model_of(model);
    const OptionList list(options, {"random_weights", "weight_budget"});
    self.reload_weights(weight_options(list, self.engine(), self.weights().options()));
  });
}

uint64_t ingot_model_refit_count(const ingot_model* model) {
  return model != nullptr ? model->model->refit_count() : 0;
}

ingot_status ingot_model_fingerprint(ingot_model* model, uint64_t* words) {
  return guard([&] {
    const Digest digest = model_of(model).fingerprint();
    std::ranges::copy(std::array{digest.low, digest.high},
                      required(words, 2, "place for the fingerprint").begin());
  });
}

void ingot_model_destroy(ingot_model* model) { destroy(__func__, model); }
