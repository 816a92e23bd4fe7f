// Who may use a file that is about to be made, on Windows.
#pragma once

#include "support/os.h"
#include "support/windows/text.h"

namespace ingot::os {

class Permissions {
 public:
  /// Those that its folder hands down.
  Permissions() = default;
  explicit Permissions(Access access);
  /// Those of a file that exists, if its file system keeps any.
  static Permissions of(const std::string& path);

  /// Valid while this is.
  [[nodiscard]] SECURITY_ATTRIBUTES* attributes() {
    attributes_ = {sizeof attributes_, descriptor_.get(), FALSE};
    return &attributes_;
  }

 private:
  std::shared_ptr<void> descriptor_;
  SECURITY_ATTRIBUTES attributes_{};
};

}  // namespace ingot::os
