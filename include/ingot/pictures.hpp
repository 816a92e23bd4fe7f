// Tiles and calibration. Link with Ingot::tasks.
#pragma once

#include <exception>

#include "ingot/builder.hpp"
#include "ingot/observers.hpp"
#include "ingot/pictures.h"
#include "ingot/runtime.hpp"

namespace ingot::inline v1 {

/// Runs an engine that turns one picture into another, in tiles if it must.
class Tiler {
 public:
  Tiler(Runtime runtime, const Engine& engine, const Options& options = {})
      : runtime_(std::move(runtime)),
        handle_(abi::make(ingot_tiler_destroy, ingot_tiler_create, runtime_.get(), engine.get(),
                          abi::list(options).data())) {}

  /// Both are on the host. The result is valid until the next run.
  TensorView run(const TensorView& picture, ProgressListener::Callback progress = {}) {
    const auto tell = [](void* user, const char* stage, int64_t done, int64_t total) {
      const auto& callback = *static_cast<ProgressListener::Callback*>(user);
      return abi::shielded(0, [&] { return !callback || callback(stage, done, total) ? 1 : 0; });
    };
    const ingot_tensor given = picture.to_c();
    ingot_tensor result{};
    abi::check(ingot_tiler_run(get(), &given, tell, &progress, &result));
    return TensorView::from_c(result);
  }
  [[nodiscard]] std::string describe() const { return abi::report(ingot_tiler_describe, get()); }

  [[nodiscard]] ingot_tiler* get() const { return handle_.get(); }

 private:
  Runtime runtime_;
  std::unique_ptr<ingot_tiler, void (*)(ingot_tiler*)> handle_;
};

/// Typical inputs of a model.
struct Samples {
  size_t count;
  /// Gives a tensor for each input, by name. It is asked for each sample several times.
  std::function<std::vector<std::pair<std::string, Array>>(size_t index)> at;
};

struct Calibrated {
  Engine engine;
  std::string report;
};

/// Builds an engine whose weights and activations have 8 bits. It takes the options of a build.
inline Calibrated calibrate(const Runtime& runtime, const Builder& builder, const Samples& samples,
                            const Options& options,
                            const ProgressListener::Callback& progress = {}) {
  struct Callbacks {
    const Samples& samples;
    const ProgressListener::Callback& progress;
    std::exception_ptr thrown{};
  } callbacks{samples, progress};
  const auto feed = [](void* user, size_t index, ingot_context* context) -> ingot_status {
    Callbacks& own = *static_cast<Callbacks*>(user);
    try {
      for (const auto& [name, array] : own.samples.at(index)) {
        const ingot_tensor tensor = array.to_c();
        abi::check(ingot_context_set_input(context, name.c_str(), &tensor));
      }
      return INGOT_OK;
    } catch (...) {
      own.thrown = std::current_exception();
      return INGOT_ERROR_ARGUMENT;
    }
  };
  const auto tell = [](void* user, const char* stage, int64_t done, int64_t total) {
    const auto& callback = static_cast<Callbacks*>(user)->progress;
    return abi::shielded(0, [&] { return !callback || callback(stage, done, total) ? 1 : 0; });
  };
  ingot_engine* engine = nullptr;
  char* report = nullptr;
  const ingot_status status =
      ingot_calibrate(runtime.get(), builder.get(), abi::list(options).data(), samples.count, feed,
                      tell, &callbacks, &engine, &report);
  if (callbacks.thrown) std::rethrow_exception(callbacks.thrown);
  abi::check(status);
  const std::unique_ptr<char, void (*)(char*)> text(report, ingot_free);
  return {Engine({engine, ingot_engine_destroy}), text.get()};
}

}  // namespace ingot::inline v1
