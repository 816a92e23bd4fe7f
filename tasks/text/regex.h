// Regular expressions as tokenizers write them, over PCRE2.
#pragma once

#include <memory>

#include "tasks/unicode.h"

namespace ingot::tasks {

/// Safe on any thread. Copies share it.
class Regex {
 public:
  explicit Regex(std::string_view pattern);
  static Regex literal(std::string_view text);

  /// The matches that are not empty, in valid UTF-8. It fails if they take far too long to find.
  [[nodiscard]] Spans find_all(std::string_view text) const;
  /// The text, with each match put between `before` and `after`, or else replaced by them.
  [[nodiscard]] std::string rewrite(std::string_view text, std::string_view before,
                                    bool keeps_match = false, std::string_view after = {}) const;

 private:
  std::shared_ptr<void> code_;
};

}  // namespace ingot::tasks
