#include "ingot/pictures.h"

#include "support/options.h"
#include "tasks/boundary.h"
#include "tasks/pictures/calibration.h"
#include "tasks/pictures/tiled_model.h"

struct ingot_tiler {
  ingot::tasks::TiledModel model;
  std::optional<ingot::TensorView> result{};
};

namespace ingot::tasks {
namespace {

using Keys = std::vector<std::string_view>;

void report_progress(ingot_progress_callback progress, void* user, const char* stage, int64_t done,
                     int64_t total) {
  if (progress != nullptr && progress(user, stage, done, total) == 0)
    throw Exception(INGOT_ERROR_CANCELLED, "the progress callback cancelled it");
}

TiledModel load_for_tiles(const Runtime& runtime, const Engine& engine,
                          const ingot_option* options) {
  const Keys of_model{"allow_code", "portable", "random_weights", "weight_budget"};
  const Keys of_context{"graphs", "pin_kernels", "profile", "seed", "specialize"};
  const OptionList list(
      options, concatenated({"memory", "overlap", "tile"}, concatenated(of_model, of_context)));
  TileLimits limits{list.count("tile", INT32_MAX), list.bytes("memory", INT64_MAX)};
  if (const std::optional<std::string> overlap = list.string("overlap")) {
    limits.margin = whole_number(*overlap);
    check(limits.margin >= 0 && limits.margin <= UINT16_MAX,
          "the overlap is a number of pixels, not '{}'", *overlap);
  }
  TiledModel::check_ports(engine);
  return {runtime.load(engine, options_among(options, of_model)),
          options_among(options, of_context), limits};
}

/// All but the tolerance, for the builder to check.
Options building_options(const ingot_option* options) {
  Options chosen;
  for (; options != nullptr && options->key != nullptr; ++options) {
    if (options->key != std::string_view("tolerance"))
      chosen.emplace_back(options->key, required(options->value, "option's value"));
  }
  return chosen;
}

}  // namespace
}  // namespace ingot::tasks

using namespace ingot;         // NOLINT(google-build-using-namespace)
using namespace ingot::tasks;  // NOLINT(google-build-using-namespace)

ingot_status ingot_tiler_create(ingot_runtime* runtime, const ingot_engine* engine,
                                const ingot_option* options, ingot_tiler** tiler) {
  return create(tiler, [&] {
    return load_for_tiles(Runtime::borrow(&required(runtime, "runtime")), share(engine), options);
  });
}

ingot_status ingot_tiler_run(ingot_tiler* tiler, const ingot_tensor* picture,
                             ingot_progress_callback progress, void* user, ingot_tensor* result) {
  return guard([&] {
    required(result, "place for the result");
    required(required(picture, "picture").shape, picture->rank, "picture's shape");
    check(picture->data != nullptr, "the picture's data is null");
    const TensorView made =
        required(tiler, "tiler")
            .model.run(TensorView::from_c(*picture), [&](int64_t done, int64_t total) {
              report_progress(progress, user, "tiles", done, total);
            });
    *result = tiler->result.emplace(made).to_c();
  });
}

ingot_status ingot_tiler_describe(ingot_tiler* tiler, char** report) {
  return tasks::report(report, [&] { return required(tiler, "tiler").model.describe(); });
}

void ingot_tiler_destroy(ingot_tiler* tiler) { delete tiler; }

ingot_status ingot_calibrate(ingot_runtime* runtime, const ingot_builder* builder,
                             const ingot_option* options, size_t sample_count,
                             ingot_sample_callback sample, ingot_progress_callback progress,
                             void* user, ingot_engine** engine, char** report) {
  constexpr double kUsualTolerance = 0.1;
  if (engine != nullptr) *engine = nullptr;
  return tasks::report(report, [&] {
    required(engine, "place for the engine");
    check(sample_count > 0 && sample != nullptr, "calibration needs at least one sample");
    const OptionList own(abi::list(options_among(options, {"quantize", "tolerance"})).data(),
                         {"quantize", "tolerance"});
    check(own.string("quantize") == "int8" || own.string("quantize") == "fp8",
          "calibration is for activations of 8 bits: quantize to int8 or fp8");
    const auto build = [&](const Options& chosen) {
      return Engine(
          abi::make(ingot_engine_destroy, ingot_builder_build, builder, abi::list(chosen).data()));
    };
    const auto feed = [&](size_t index, Context& context) {
      if (const ingot_status status = sample(user, index, context.get()); status != INGOT_OK)
        throw Exception(status, fmt::format("the callback did not give sample {}", index + 1));
    };
    const Scales scales =
        choose_scales({Runtime::borrow(&required(runtime, "runtime")), build,
                       building_options(options), own.real("tolerance", kUsualTolerance),
                       sample_count, feed, std::bind_front(report_progress, progress, user)});
    abi::check(ingot_builder_build(builder, abi::list(scales.options).data(), engine));
    return scales.report;
  });
}
