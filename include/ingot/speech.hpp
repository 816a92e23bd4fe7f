// Speech to text. Link with Ingot::tasks.
#pragma once

#include "ingot/core.hpp"
#include "ingot/speech.h"

namespace ingot::inline v1 {

class Transcriber {
 public:
  /// A Whisper checkpoint's folder, or its engine's file.
  explicit Transcriber(const std::string& path, const Options& options = {})
      : handle_(abi::make(ingot_transcriber_destroy, ingot_transcriber_open, path.c_str(),
                          abi::list(options).data())) {}

  std::string transcribe(const std::string& path, const Options& options = {}) {
    return abi::report(ingot_transcribe_file, get(), path.c_str(), abi::list(options).data());
  }
  std::string transcribe(std::span<const float> samples, int rate, const Options& options = {}) {
    return abi::report(ingot_transcribe_samples, get(), samples.data(), samples.size(), rate,
                       abi::list(options).data());
  }

  [[nodiscard]] ingot_transcriber* get() const { return handle_.get(); }

 private:
  std::unique_ptr<ingot_transcriber, void (*)(ingot_transcriber*)> handle_;
};

}  // namespace ingot::inline v1
