// Whisper: an encoder of 30 seconds of sound, and a decoder of what is said in them.
#pragma once

#include "tasks/checkpoints/checkpoint.h"

namespace ingot::tasks {

/// One engine has both. Its input `features` is [windows, frames, bands]. A run with one window
/// leaves what the decoder needs of it in the inputs `heard.*`, and a run with none only decodes.
Engine build_whisper(Checkpoint& checkpoint, const Options& options);

}  // namespace ingot::tasks
