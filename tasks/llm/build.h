// From a checkpoint to an engine.
#pragma once

#include "tasks/checkpoints/checkpoint.h"

namespace ingot::tasks {

/// The options of a build. docs/llm.md describes them.
std::vector<std::string_view> checkpoint_keys();
Engine build_checkpoint(const std::string& path, const Options& options);
/// It takes an engine's file too, with no options.
Engine open_or_build(const std::string& path, const Options& options);

}  // namespace ingot::tasks
