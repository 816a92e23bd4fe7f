// A file of which only the parts that are wanted are read, as they would be from a mapping. Unlike
// a mapping's, they never change, and all are of one state of the file.
#pragma once

#include <string>

#include "support/basics.h"

namespace ingot {

namespace os {
class InputFile;
}

/// The file is open while this lives. Bytes that outlive it open the file anew for each part, and
/// fail if anything has happened to it.
class LazyFile {
 public:
  static constexpr size_t kBlockBytes = size_t{64} << 10;

  explicit LazyFile(const std::string& path);

  /// All of them. Any but the first block must be fetched before it is touched.
  [[nodiscard]] const SharedBytes& contents() const { return contents_; }

 private:
  std::shared_ptr<const os::InputFile> file_;
  SharedBytes contents_;
};

// These take any bytes, on any thread. Only a lazy file's can make them fail.

/// Makes them safe to touch, for as long as any part of their file lives.
SharedBytes fetch(const SharedBytes& part);
/// The same for a part of `whole`.
void fetch(const SharedBytes& whole, Bytes part);
/// The same bytes, safe to touch. If they must be read, it is into memory of their own.
SharedBytes read_apart(const SharedBytes& part);
/// The same bytes, which can still be fetched, with an owner that no others have.
SharedBytes with_own_owner(const SharedBytes& part);

}  // namespace ingot
