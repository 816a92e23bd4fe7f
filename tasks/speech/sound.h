// Recordings, as the one channel of 16,000 samples a second that models take.
#pragma once

#include <string>

#include "support/basics.h"

namespace ingot::tasks {

constexpr int kSampleRate = 16000;

using Sound = std::vector<float>;

Sound resampled(std::span<const float> samples, int rate);
/// The mean of its channels.
Sound read_sound(const std::string& path);

}  // namespace ingot::tasks
