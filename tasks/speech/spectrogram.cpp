#include "tasks/speech/spectrogram.h"

#include <cmath>
#include <numbers>

#include "tasks/checkpoints/network.h"

namespace ingot::tasks {
namespace {

constexpr int64_t kFrameLength = 400;
constexpr int64_t kBins = kFrameLength / 2 + 1;
constexpr int64_t kWindowSamples = (kWindowFrames - 1) * kFrameStep + kFrameLength;

/// Triangles of equal area, evenly spaced on Slaney's scale: linear up to 1 kHz, which is 15 mels,
/// and then 27 mels for each factor of 6.4.
std::vector<float> mel_filters(int64_t bands) {
  const double top = 15 + 27 * std::log(kSampleRate / 2000.0) / std::log(6.4);
  const auto corner = [&](int64_t i) {
    const double mels = top * static_cast<double>(i) / static_cast<double>(bands + 1);
    return mels < 15 ? mels * 1000 / 15 : 1000 * std::pow(6.4, (mels - 15) / 27);
  };
  std::vector<float> filters(kBins * bands);
  for (int64_t band = 0; band < bands; ++band) {
    const auto [low, peak, high] = std::array{corner(band), corner(band + 1), corner(band + 2)};
    for (int64_t bin = 0; bin < kBins; ++bin) {
      const double hertz = static_cast<double>(bin * kSampleRate) / kFrameLength;
      const double height = std::min((hertz - low) / (peak - low), (high - hertz) / (high - peak));
      filters[bin * bands + band] = static_cast<float>(std::max(height, 0.0) * 2 / (high - low));
    }
  }
  return filters;
}

Engine spectrogram_engine(int64_t bands) {
  Network net;
  net.name_layers("spectrogram");
  const Term length = net.integer(kFrameLength);
  const Term spectra =
      net.input("samples", INGOT_FLOAT32, {1, kWindowSamples, 1})
          .then("STFT", {net.integer(kFrameStep), length.then("HannWindow"), length});
  const Term powers = (spectra * spectra).reduced("ReduceSum", 3).reshaped({kWindowFrames, kBins});
  const Term energies =
      powers.then("MatMul", {net.constant("filters", {mel_filters(bands), {kBins, bands}})});
  net.output("levels", energies.then("Max", {net.real(1e-10)}).then("Log") * std::numbers::log10e);
  return net.finish({});
}

}  // namespace

Spectrogram::Spectrogram(const Runtime& runtime, int64_t bands)
    : bands_(bands), context_(runtime.load(spectrogram_engine(bands))) {}

std::vector<float> Spectrogram::of(const Sound& sound) {
  const int64_t length = std::max(std::ssize(sound), kWindowFrames * kFrameStep);
  const int64_t frames = length / kFrameStep;
  std::vector<float> levels;
  Sound samples(kWindowSamples);
  for (int64_t first = 0; first < frames; first += kWindowFrames) {
    // A frame is centred on its moment, and the sound is mirrored at its ends.
    for (int64_t i = 0; i < kWindowSamples; ++i) {
      const int64_t place = std::abs(first * kFrameStep + i - kFrameLength / 2);
      const int64_t mirrored = std::min(place, 2 * (length - 1) - place);
      samples[i] = mirrored >= 0 && mirrored < std::ssize(sound) ? sound[mirrored] : 0;
    }
    context_.set_input("samples", {samples, {1, kWindowSamples, 1}});
    context_.enqueue();
    const Array window = context_.download("levels").finish();
    const auto* values = static_cast<const float*>(window.data);
    levels.insert(levels.end(), values, values + std::min(kWindowFrames, frames - first) * bands_);
  }
  const float floor = std::ranges::max(levels) - 8;
  for (float& level : levels) level = (std::max(level, floor) + 4) / 4;
  return levels;
}

}  // namespace ingot::tasks
