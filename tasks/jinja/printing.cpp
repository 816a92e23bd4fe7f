// Values as text, in Python's spelling and in JSON's.
#include <cmath>

#include "tasks/jinja/value.h"
#include "tasks/unicode.h"

namespace ingot::tasks::jinja {
namespace {

std::string spelling_of(double x) {
  const std::string digits = fmt::format("{}", x);
  return digits.find_first_of(".en") == std::string::npos ? digits + ".0" : digits;
}

std::string escaped(std::string_view character, char quote, const JsonStyle* json) {
  constexpr std::string_view kNamed = "\n\r\t\b\f";
  const uint32_t x = code_point_of(character);
  if (x == '\\' || x == static_cast<uint32_t>(quote)) return fmt::format("\\{}", character);
  if (const size_t place = kNamed.find(character); place < (json != nullptr ? 5 : 3))
    return fmt::format("\\{}", "nrtbf"[place]);
  if (json == nullptr && (x < ' ' || (x >= 0x7F && x <= 0xA0))) return fmt::format("\\x{:02x}", x);
  if (x >= ' ' && (x < 0x7F || json == nullptr || !json->keeps_to_ascii))
    return std::string(character);
  if (x <= 0xFFFF) return fmt::format("\\u{:04x}", x);
  return fmt::format("\\u{:04x}\\u{:04x}", 0xD7C0 + (x >> 10), 0xDC00 + (x & 0x3FF));
}

/// Writes JSON if it has a style, and else what Python's `repr` gives.
class Printer {
 public:
  explicit Printer(const JsonStyle* json) : json_(json) {}

  MarkedText print(const Value& value) && {
    add(value, 0);
    return std::move(out_);
  }

 private:
  void add(const Value& x, int64_t depth) {
    Heap::expect_room(static_cast<double>(out_.size()));
    const auto either = [&](const char* in_json, const char* in_python) {
      out_.append(json_ != nullptr ? in_json : in_python);
    };
    if (x.is<Value::Text>()) return add_string(x.text());
    if (x.is<Value::Items>()) return add_collection(x.collection(), depth);
    if (x.is<std::nullptr_t>()) return either("null", "None");
    if (x.is<bool>()) return x.is_true() ? either("true", "True") : either("false", "False");
    if (!x.is_number() && json_ != nullptr) x.is_no("JSON");
    out_.append(x.is<int64_t>()  ? std::to_string(x.integer())
                : x.is<double>() ? spelling_of(x.real())
                                 : "<object>");
  }

  void add_string(const MarkedText& text) {
    const auto has = [&](char x) { return contains(text.bytes(), x); };
    const std::string quote = json_ != nullptr || (has('\'') && !has('"')) ? "\"" : "'";
    out_.append(quote);
    for (const std::string_view x : characters_of(text.bytes())) {
      out_.append(escaped(x, quote[0], json_), text.is_quoted(x.data() - text.bytes().data(), 1));
      Heap::expect_room(static_cast<double>(out_.size()));
    }
    out_.append(quote);
  }

  void add_collection(const Collection& x, int64_t depth) {
    const bool has_keys = x.kind == Collection::Kind::Dictionary;
    const bool is_tuple = x.kind == Collection::Kind::Tuple && json_ == nullptr;
    Ints order = count_up(0, std::ssize(x.items));
    if (has_keys && json_ != nullptr && json_->sorts_keys)
      std::ranges::stable_sort(order,
                               [&](int64_t a, int64_t b) { return x.items[a] < x.items[b]; });
    out_.append(has_keys ? "{" : is_tuple ? "(" : "[");
    for (const int64_t i : order) {
      if (i != order.front()) out_.append(json_ != nullptr ? json_->comma : ", ");
      break_line(depth + 1);
      if (has_keys && json_ != nullptr) {
        add_string(to_text(x.items[i]));
      } else {
        add(x.items[i], depth + 1);
      }
      if (!has_keys) continue;
      out_.append(json_ != nullptr ? json_->colon : ": ");
      add(x.values[i], depth + 1);
    }
    if (!order.empty()) break_line(depth);
    out_.append(has_keys ? "}" : !is_tuple ? "]" : order.size() == 1 ? ",)" : ")");
  }

  void break_line(int64_t depth) {
    if (json_ == nullptr || !json_->indent) return;
    Heap::expect_room(static_cast<double>(depth * json_->indent->size()));
    out_.append("\n");
    for (int64_t i = 0; i < depth; ++i) out_.append(*json_->indent);
  }

  const JsonStyle* json_;
  MarkedText out_;
};

}  // namespace

MarkedText to_text(const Value& value) {
  if (value.is<Undefined>()) return {};
  return value.is<Value::Text>() ? value.text() : Printer(nullptr).print(value);
}

MarkedText to_json(const Value& value, const JsonStyle& style) {
  return Printer(&style).print(value);
}

}  // namespace ingot::tasks::jinja
