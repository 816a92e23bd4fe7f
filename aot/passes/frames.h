// A model takes planes of normalized floats, and an app has video frames. Conversions at the
// graph's edges fuse into its first and last kernels, so the app needs none of its own.
#pragma once

#include "ir/engine/engine.h"

namespace ingot::aot {

/// Each rule is such as NAME=uint8,bgra,mean=0.5,std=0.5. docs/frames.md has the words.
void convert_frames(ir::Engine& engine, const ir::Names& input_rules,
                    const ir::Names& output_rules);

}  // namespace ingot::aot
