// The JSON in a checkpoint, and errors that name the file and the key.
#pragma once

#include <optional>

#include "support/basics.h"
#include "support/error.h"
#include "support/json.h"

namespace ingot::tasks {

using Document = nlohmann::json;

[[noreturn]] void unreadable(const std::string& place, std::string_view why);

/// A whole file of settings or of text, without a byte order mark.
std::string read_text_file(const std::string& path);

/// Fails for JSON that is so deep or has so many values that reading it would be a burden.
void expect_modest_json(std::string_view text, const std::string& place, int64_t most_values);

/// For JSON that a caller gives, whose keys keep their order.
Json parse_argument(std::string_view text, const std::string& what);

/// A JSON object. A key whose value is null is as good as absent. Copies share it.
class Settings {
 public:
  static constexpr std::string_view kExport = "export the model with ingot.torch.export instead";

  explicit Settings(Document values = Document::object(), std::string place = {});
  static Settings parse(std::string_view text, const std::string& place);
  static Settings read(const std::string& path);

  [[nodiscard]] const Document& all() const& { return *values_; }
  void all() const&& = delete;  ///< An absent section is the only owner of its values.
  /// Such as "'config.json'".
  [[nodiscard]] const std::string& place() const { return place_; }
  [[nodiscard]] bool has(const std::string& key) const { return !(*this)[key].is_null(); }
  [[nodiscard]] const Document& operator[](const std::string& key) const;

  /// It is empty if it is absent.
  [[nodiscard]] Settings section(const std::string& key) const;
  [[nodiscard]] std::vector<Settings> sections(const std::string& key) const;
  /// These, with `defaults` for the keys that they do not even mention.
  [[nodiscard]] Settings over(const Document& defaults) const;

  // A size and a number are positive.
  [[nodiscard]] int64_t size(const std::string& key, std::optional<int64_t> otherwise = {}) const;
  [[nodiscard]] double number(const std::string& key, std::optional<double> otherwise = {}) const;
  [[nodiscard]] bool flag(const std::string& key, bool otherwise = false) const;
  [[nodiscard]] std::string text(const std::string& key,
                                 const std::optional<std::string>& otherwise = {}) const;
  /// A token's number.
  [[nodiscard]] int32_t token(const std::string& key) const;
  /// One token's number, or a list of them.
  [[nodiscard]] Ints tokens(const std::string& key) const;

  /// One of `supported`, of which the first is the default.
  Document choice(const std::string& key, const std::vector<Document>& supported,
                  std::string_view cure = kExport) const;
  /// Unless it is off: absent, false, zero or empty.
  void refuse(const std::string& key, std::string_view cure = kExport) const;
  [[noreturn]] void needs(std::string_view what, const std::string& key) const;

 private:
  [[nodiscard]] Settings within(const Document& part, const std::string& key) const;

  std::shared_ptr<const Document> values_;
  std::string place_;
};

/// Turns a value of the wrong kind, which `read` meets in JSON, into an error that names the file.
template <class Read>
auto reading(const std::string& place, const Read& read) {
  try {
    return read();
  } catch (const Document::exception& error) {
    unreadable(place, error.what());
  }
}

}  // namespace ingot::tasks
