// An operator of the app's own: CUDA C++ under a few pragmas. docs/plugins.md has the language.
#pragma once

#include "aot/layer.h"

namespace ingot::aot {

class Call;

class Plugin {
 public:
  /// Its pragmas are checked when a layer uses it.
  explicit Plugin(const std::string& source);

  /// Its domain, a dot and its operator.
  [[nodiscard]] const std::string& name() const { return name_; }

  ir::Values lower(Call& call) const;

 private:
  std::string name_;
  std::vector<std::pair<int64_t, std::string>> pragmas_;  ///< With the numbers of their lines.
  std::string body_;
};

}  // namespace ingot::aot
