// The folder of blobs that all the logs of a trace share.
#pragma once

#include <map>

#include "support/hash.h"
#include "support/os.h"

namespace ingot::capture {

/// By name.
using Blobs = std::map<std::string, SharedBytes>;

/// Safe on any thread.
class BlobStore {
 public:
  explicit BlobStore(const std::string& trace);

  /// Whoever names a blob shares it, from storing the blob to logging the line. Whoever removes
  /// blobs has it alone.
  [[nodiscard]] os::FileLock lock(os::FileLock::Kind kind) const;

  /// Writes those that are missing.
  void store(const Blobs& blobs) const;
  void remove(const std::string& name) const;

 private:
  [[nodiscard]] std::string path_of(std::string_view name) const;

  std::string folder_;
};

}  // namespace ingot::capture
