// Text that remembers, byte by byte, which of it came from a user. However a chat template cuts and
// joins it, the tokenizer can then keep a user's words from becoming special tokens.
#pragma once

#include <string>
#include <string_view>

namespace ingot::tasks {

class MarkedText {
 public:
  MarkedText() = default;
  explicit MarkedText(std::string_view bytes, bool is_quoted = false)
      : bytes_(bytes), marks_(bytes.size(), is_quoted ? kQuoted : '\0') {}

  [[nodiscard]] const std::string& bytes() const { return bytes_; }
  [[nodiscard]] size_t size() const { return bytes_.size(); }
  /// Whether any of these bytes came from a user.
  [[nodiscard]] bool is_quoted(size_t start = 0, size_t count = std::string::npos) const {
    return std::string_view(marks_).substr(start, count).find(kQuoted) != std::string::npos;
  }

  [[nodiscard]] MarkedText slice(size_t start, size_t count = std::string::npos) const {
    MarkedText part;
    part.bytes_ = bytes_.substr(start, count);
    part.marks_ = marks_.substr(start, count);
    return part;
  }

  MarkedText& append(std::string_view bytes, bool is_quoted = false) {
    bytes_ += bytes;
    marks_.append(bytes.size(), is_quoted ? kQuoted : '\0');
    return *this;
  }
  MarkedText& append(const MarkedText& other) {
    bytes_ += other.bytes_;
    marks_ += other.marks_;
    return *this;
  }

 private:
  static constexpr char kQuoted = 1;

  std::string bytes_;
  std::string marks_;
};

}  // namespace ingot::tasks
