// Chooses the scales of activations, and the layers that are too sensitive to be quantized.
#pragma once

#include "ingot/runtime.hpp"
#include "support/json.h"

namespace ingot::tasks {

struct Calibration {
  Runtime runtime;
  std::function<Engine(const Options&)> build;
  Options options;   ///< Of the build.
  double tolerance;  ///< For the error of each output.
  size_t sample_count;
  std::function<void(size_t index, Context&)> feed;
  std::function<void(const char* stage, int64_t done, int64_t total)> progress;
};

struct Scales {
  Options options;  ///< With which a build gives the engine.
  Json report;
};

Scales choose_scales(const Calibration& job);

}  // namespace ingot::tasks
