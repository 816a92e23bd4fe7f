// The log-mel spectrogram that Whisper hears.
#pragma once

#include "ingot/runtime.hpp"
#include "tasks/speech/sound.h"

namespace ingot::tasks {

constexpr int64_t kFrameStep = 160;  ///< In samples.
constexpr int64_t kWindowFrames = 3000;

class Spectrogram {
 public:
  Spectrogram(const Runtime& runtime, int64_t bands);

  /// [frames, bands]. Silence makes a short sound as long as a window.
  std::vector<float> of(const Sound& sound);

 private:
  int64_t bands_;
  Context context_;
};

}  // namespace ingot::tasks
