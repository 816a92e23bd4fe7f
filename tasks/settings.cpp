#include "tasks/settings.h"

#include <cmath>

#include "support/os.h"

namespace ingot::tasks {
namespace {

/// The largest vocabularies take 35 MB, and 2.1 million values.
constexpr int64_t kLongestFile = 128 << 20;
constexpr int64_t kMostValues = 6'000'000;
constexpr int kDeepestJson = 64;

}  // namespace

void unreadable(const std::string& place, std::string_view why) {
  fail(Fault::File, "cannot read {}: {}. Download or save it again", place, why.substr(0, 400));
}

std::string read_text_file(const std::string& path) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  const os::InputFile file(path);
  if (file.stamp().size > kLongestFile)
    unreadable(fmt::format("'{}'", path), fmt::format("it is over {} MB", kLongestFile >> 20));
  std::string text(text_of(file.read_all().bytes));
  return text.starts_with(kByteOrderMark) ? text.substr(kByteOrderMark.size()) : text;
}

void expect_modest_json(std::string_view text, const std::string& place, int64_t most_values) {
  int depth = 0;
  bool is_in_string = false;
  for (size_t i = 0; i < text.size(); ++i) {
    const char next = text[i];
    if (next == '"') is_in_string = !is_in_string;
    if (next == '\\') ++i;
    if (is_in_string) continue;
    const bool opens = next == '[' || next == '{';
    depth += opens ? 1 : next == ']' || next == '}' ? -1 : 0;
    if (depth > kDeepestJson)
      fail(Fault::Unsupported, "{} is nested over {} deep: simplify it", place, kDeepestJson);
    if ((opens || next == ',') && --most_values < 0)
      fail(Fault::Unsupported, "{} has far more values than any model needs: check it", place);
  }
}

Json parse_argument(std::string_view text, const std::string& what) {
  constexpr int64_t kMostInArgument = 100'000;
  expect_modest_json(text, what, kMostInArgument);
  try {
    return Json::parse(text);
  } catch (const Json::exception& error) {
    fail(Fault::Argument, "{} is not valid JSON: {}", what, error.what());
  }
}

Settings::Settings(Document values, std::string place)
    : values_(std::make_shared<const Document>(std::move(values))), place_(std::move(place)) {
  if (!values_->is_object()) unreadable(place_, "it holds no JSON object");
}

Settings Settings::parse(std::string_view text, const std::string& place) {
  expect_modest_json(text, place, kMostValues);
  return Settings(reading(place, [&] { return Document::parse(text); }), place);
}

Settings Settings::read(const std::string& path) {
  return parse(read_text_file(path), fmt::format("'{}'", path));
}

const Document& Settings::operator[](const std::string& key) const {
  static const Document kAbsent;
  const auto found = values_->find(key);
  return found != values_->end() ? *found : kAbsent;
}

Settings Settings::within(const Document& part, const std::string& key) const {
  if (!part.is_object() && !part.is_null()) needs("an object", key);
  Settings inner(Document::object(), fmt::format("{} in {}", key, place_));
  if (part.is_object()) inner.values_ = {values_, &part};
  return inner;
}

Settings Settings::section(const std::string& key) const { return within((*this)[key], key); }

std::vector<Settings> Settings::sections(const std::string& key) const {
  if (has(key) && !(*this)[key].is_array()) needs("a list", key);
  return transformed((*this)[key], [&](const Document& item) { return within(item, key); });
}

Settings Settings::over(const Document& defaults) const {
  Document merged = defaults;
  merged.update(*values_);
  return Settings(std::move(merged), place_);
}

int64_t Settings::size(const std::string& key, std::optional<int64_t> otherwise) const {
  const Document& value = (*this)[key];
  const int64_t size = value.is_null()             ? otherwise.value_or(0)
                       : value.is_number_integer() ? value.get<int64_t>()
                                                   : 0;
  if (size <= 0 || size > INT32_MAX) needs("a positive integer", key);
  return size;
}

int32_t Settings::token(const std::string& key) const {
  const Document& value = (*this)[key];
  if (!value.is_number_integer() || value.get<uint64_t>() > INT32_MAX)
    needs("a token's number", key);
  return value.get<int32_t>();
}

double Settings::number(const std::string& key, std::optional<double> otherwise) const {
  const Document& value = (*this)[key];
  const double number = value.is_null()     ? otherwise.value_or(0)
                        : value.is_number() ? value.get<double>()
                                            : 0;
  if (!(number > 0) || std::isinf(number)) needs("a positive number", key);
  return number;
}

bool Settings::flag(const std::string& key, bool otherwise) const {
  if (has(key) && !(*this)[key].is_boolean()) needs("true or false", key);
  return has(key) ? (*this)[key].get<bool>() : otherwise;
}

std::string Settings::text(const std::string& key,
                           const std::optional<std::string>& otherwise) const {
  if (!has(key) && otherwise) return *otherwise;
  if (!(*this)[key].is_string()) needs("a string", key);
  return (*this)[key].get<std::string>();
}

Ints Settings::tokens(const std::string& key) const {
  return transformed((*this)[key], [&](const Document& token) {
    if (!token.is_number_integer()) needs("a token's number, or a list of them,", key);
    return token.get<int64_t>();
  });
}

Document Settings::choice(const std::string& key, const std::vector<Document>& supported,
                          std::string_view cure) const {
  const auto show = [](const Document& x) {
    const std::string text = x.dump(-1, ' ', false, Document::error_handler_t::replace);
    return x.is_string() ? fmt::format("'{:.200}'", x.get<std::string>()) : text.substr(0, 200);
  };
  const Document& value = has(key) ? (*this)[key] : supported.front();
  if (!contains(supported, value)) {
    fail(Fault::Unsupported, "{} is {} in {}, and not among [{}]: {}", key, show(value), place_,
         join(transformed(supported, show)), cure);
  }
  return value;
}

void Settings::refuse(const std::string& key, std::string_view cure) const {
  const Document& value = (*this)[key];
  if (!value.empty() && !contains(std::vector<Document>{false, 0, ""}, value))
    fail(Fault::Unsupported, "{} has {}, which Ingot cannot follow: {}", place_, key, cure);
}

void Settings::needs(std::string_view what, const std::string& key) const {
  fail(Fault::File, "{} needs {} for '{}'", place_, what, key);
}

}  // namespace ingot::tasks
