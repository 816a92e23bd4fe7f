#include "api/handles.h"
#include "api/runtime_options.h"
#include "ir/sizes.h"
#include "runtime/needs.h"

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
  return bind_named_sizes(model.engine().graph, named);
}

}  // namespace

ingot_status ingot_model_load(ingot_runtime* runtime, const ingot_engine* engine,
                              const ingot_option* options, ingot_model** model) {
  return create(model, [&] {
    const auto& contents = required(engine, "engine").engine;
    const OptionList list(options,
                          {"allow_code", "load_weights", "random_weights", "weight_budget"});
    const runtime::ModelOptions chosen{weight_options(list, *contents),
                                       list.flag("load_weights", true),
                                       list.flag("allow_code", false)};
    return std::make_shared<runtime::Model>(required(runtime, "runtime").runtime, contents, chosen);
  });
}

ingot_status ingot_model_prepare(ingot_model* model, const ingot_input_shape* shapes, size_t count,
                                 int32_t* has_ended) {
  return guard([&] {
    const bool ended = model_of(model).prepare(sizes_of(model_of(model), shapes, count));
    if (has_ended != nullptr) *has_ended = ended ? 1 : 0;
  });
}

ingot_status ingot_model_needs(ingot_model* model, const ingot_input_shape* shapes, size_t count,
                               ingot_needs* needs) {
  return guard([&] {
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
  return guard([&] { model_of(model).refit(required(engine, "engine").engine); });
}

ingot_status ingot_model_unload_weights(ingot_model* model) {
  return guard([&] { model_of(model).weights().unload(); });
}

ingot_status ingot_model_reload_weights(ingot_model* model, const ingot_option* options) {
  return guard([&] {
    runtime::Model& self = model_of(model);
    const OptionList list(options, {"random_weights", "weight_budget"});
    self.reload_weights(weight_options(list, self.engine(), self.weights().options()));
  });
}

void ingot_model_destroy(ingot_model* model) { delete model; }
