// libsndfile brings its codecs' libraries and is under the LGPL, so it is opened at the first file.
// Its soname fixes the few calls that are declared here.
#include "tasks/speech/sound.h"

#include <speex/speex_resampler.h>

#include <cmath>
#include <utility>

#include "support/error.h"
#include "support/os.h"

namespace ingot::tasks {
namespace {

constexpr int kLeastRate = 1000;
constexpr int kMostRate = 768000;
constexpr int64_t kMostHours = 24;

class Resampler {
 public:
  Resampler(int rate, Fault fault, std::string what)
      : rate_(rate), fault_(fault), what_(std::move(what)) {
    if (rate < kLeastRate || rate > kMostRate)
      fail(fault_, "{} has {} samples a second: give it with {} to {}", what_, rate, kLeastRate,
           kMostRate);
    if (rate == kSampleRate) return;
    state_.reset(
        speex_resampler_init(1, rate, kSampleRate, SPEEX_RESAMPLER_QUALITY_DESKTOP + 2, nullptr));
    if (!state_) throw std::bad_alloc();
    speex_resampler_skip_zeros(state_.get());
  }

  void add(std::span<const float> samples) {
    taken_ += std::ssize(samples);
    if (taken_ / rate_ >= kMostHours * 3600)
      fail(fault_, "{} lasts over {} hours: cut it into parts", what_, kMostHours);
    if (!std::ranges::all_of(samples, [](float x) { return std::abs(x) <= 1e6F; }))
      fail(fault_, "{} has samples that are NaN, or far beyond the range from -1 to 1: mend it",
           what_);
    convert(samples);
  }

  Sound finish() {
    if (state_)
      convert(Sound(speex_resampler_get_input_latency(state_.get()) + rate_ / kLeastRate));
    sound_.resize(taken_ * kSampleRate / rate_);
    return std::move(sound_);
  }

 private:
  void convert(std::span<const float> samples) {
    if (!state_) sound_.insert(sound_.end(), samples.begin(), samples.end());
    for (std::array<float, 4096> block; state_ && !samples.empty();) {
      auto read = static_cast<uint32_t>(std::min<size_t>(samples.size(), 1 << 20));
      uint32_t written = block.size();
      speex_resampler_process_float(state_.get(), 0, samples.data(), &read, block.data(), &written);
      sound_.insert(sound_.end(), block.begin(), block.begin() + written);
      samples = samples.subspan(read);
    }
  }

  int rate_;
  Fault fault_;
  std::string what_;
  std::unique_ptr<SpeexResamplerState, void (*)(SpeexResamplerState*)> state_{
      nullptr, speex_resampler_destroy};
  int64_t taken_ = 0;
  Sound sound_;
};

struct SoundFile;

/// SF_INFO.
struct SoundFormat {
  int64_t frames;
  int rate, channels, format, sections, seekable;
};

os::Library open_sndfile(const std::string& path) {
  std::string reason;
  if (const auto library =
          os::Library::open(os::kIsWindows ? "sndfile.dll" : "libsndfile.so.1", &reason))
    return *library;
  fail(Fault::File, "cannot read '{}': sound is read by libsndfile, which did not load ({}): {}",
       path, reason,
       os::kIsWindows ? "put its sndfile.dll beside the program" : "run `apt install libsndfile1`");
}

/// A file's bytes, with the calls of SF_VIRTUAL_IO.
struct Cursor {
  Bytes bytes;
  int64_t place = 0;

  struct Calls {
    int64_t (*size)(Cursor*) = [](Cursor* self) -> int64_t { return std::ssize(self->bytes); };
    int64_t (*seek)(int64_t, int, Cursor*) = [](int64_t offset, int from, Cursor* self) {
      const int64_t end = std::ssize(self->bytes);
      return self->place = std::clamp<int64_t>(
                 std::clamp(offset, -end, end) + (from == SEEK_SET   ? 0
                                                  : from == SEEK_CUR ? self->place
                                                                     : end),
                 0, end);
    };
    int64_t (*read)(void*, int64_t, Cursor*) = [](void* into, int64_t wanted, Cursor* self) {
      const int64_t count = std::clamp<int64_t>(wanted, 0, std::ssize(self->bytes) - self->place);
      std::copy_n(self->bytes.begin() + std::exchange(self->place, self->place + count), count,
                  static_cast<std::byte*>(into));
      return count;
    };
    void* write = nullptr;
    int64_t (*tell)(Cursor*) = [](Cursor* self) { return self->place; };
  };
};

}  // namespace

Sound resampled(std::span<const float> samples, int rate) {
  Resampler resampler(rate, Fault::Argument, "the sound");
  resampler.add(samples);
  return resampler.finish();
}

Sound read_sound(const std::string& path) {
  constexpr int kForReading = 0x10;
  constexpr int64_t kBlock = 4096;
  const SharedBytes contents = os::read_file(path);
  const os::Library library = open_sndfile(path);
  Cursor cursor{contents.bytes};
  Cursor::Calls calls;
  SoundFormat format{};
  const std::unique_ptr<SoundFile, int (*)(SoundFile*)> file(
      library.function<SoundFile*(Cursor::Calls*, int, SoundFormat*, Cursor*)>("sf_open_virtual")(
          &calls, kForReading, &format, &cursor),
      library.function<int(SoundFile*)>("sf_close"));
  const auto expect_no_error = [&] {
    if (file && library.function<int(SoundFile*)>("sf_error")(file.get()) == 0) return;
    fail(Fault::File, "cannot read '{}' as sound ({}): save it again as WAV, FLAC or MP3", path,
         library.function<const char*(SoundFile*)>("sf_strerror")(file.get()));
  };
  expect_no_error();
  Resampler resampler(format.rate, Fault::File, fmt::format("'{}'", path));
  const auto read = library.function<int64_t(SoundFile*, float*, int64_t)>("sf_readf_float");
  std::vector<float> frames(kBlock * format.channels);
  for (int64_t count = kBlock; count > 0;) {
    count = read(file.get(), frames.data(), kBlock);
    expect_no_error();
    Sound mixed(count);
    for (int64_t i = 0; i < count * format.channels; ++i)
      mixed[i / format.channels] += frames[i] / static_cast<float>(format.channels);
    resampler.add(mixed);
  }
  return resampler.finish();
}

}  // namespace ingot::tasks
