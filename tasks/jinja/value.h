// The values of a template, which behave as Python's do.
#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <optional>
#include <variant>

#include "support/basics.h"
#include "support/error.h"
#include "support/json.h"
#include "tasks/marked_text.h"

namespace ingot::tasks::jinja {

template <class... Parts>
[[noreturn]] void mistake(fmt::format_string<const Parts&...> pattern, const Parts&... parts) {
  fail(Fault::File, "the chat template fails: {:.300}. Mend it, or give another",
       fmt::format(pattern, parts...));
}

class Value;
struct Arguments;
struct Run;

struct Undefined {
  std::string name{};
};

struct Collection {
  enum class Kind : uint8_t { List, Tuple, Dictionary };

  Kind kind = Kind::List;
  std::vector<Value> items;  ///< A dictionary's keys.
  std::vector<Value> values;
  int64_t depth = 0;
  int64_t weight = 0;  ///< About the bytes that it takes to write it out.
};

/// The one kind of object that a template can change. Its heap owns it.
using Namespace = std::map<std::string, Value>;
using Function = std::function<Value(const Run&, const Arguments&)>;

class Value {
 public:
  using Text = std::shared_ptr<const MarkedText>;
  using Items = std::shared_ptr<const Collection>;
  using Callable = std::shared_ptr<const Function>;
  using Contents = std::variant<Undefined, std::nullptr_t, bool, int64_t, double, Text, Items,
                                Callable, Namespace*>;

  Value() = default;
  template <class T>
    requires(!std::is_same_v<T, Value> && std::is_constructible_v<Contents, T>)
  Value(T contents) : contents_(std::move(contents)) {}  // NOLINT(google-explicit-constructor)

  template <class T>
  [[nodiscard]] const T* as() const {
    return std::get_if<T>(&contents_);
  }
  template <class... T>
  [[nodiscard]] bool is() const {
    return (std::holds_alternative<T>(contents_) || ...);
  }
  [[nodiscard]] bool is_number() const { return is<bool, int64_t, double>(); }
  [[nodiscard]] bool is_dictionary() const;
  [[nodiscard]] bool is_true() const;

  // Each is a mistake for a value of another kind.
  [[nodiscard]] int64_t integer() const;
  [[nodiscard]] double real() const;
  [[nodiscard]] const MarkedText& text() const;
  [[nodiscard]] const Collection& collection() const;
  [[noreturn]] void is_no(std::string_view wanted) const;

  /// A dictionary's value. Null if it has none.
  [[nodiscard]] const Value* find(const Value& key) const;
  bool operator==(const Value& other) const;
  bool operator<(const Value& other) const;

 private:
  Contents contents_;
};

using Values = std::vector<Value>;

struct Arguments {
  Values positional{};
  std::vector<std::pair<std::string, Value>> named{};

  [[nodiscard]] Value get(size_t place, std::string_view name, Value otherwise = {}) const;
  /// Without the first few.
  [[nodiscard]] Arguments after(size_t count) const;
};

/// As Python's `str` gives it.
MarkedText to_text(const Value& value);

struct JsonStyle {
  std::optional<std::string> indent;
  std::string comma;
  std::string colon;
  bool sorts_keys = false;
  bool keeps_to_ascii = false;
};

MarkedText to_json(const Value& value, const JsonStyle& style);

/// Makes the values of one rendering, and holds it to the limits. It outlives them.
class Heap {
 public:
  static constexpr int64_t kLongestText = 32 << 20;

  Heap() = default;
  Heap(const Heap&) = delete;
  Heap& operator=(const Heap&) = delete;
  ~Heap();

  Value text(MarkedText contents);
  Value text(std::string_view bytes, bool is_quoted = false) {
    return text(MarkedText(bytes, is_quoted));
  }
  Value list(Values items, Collection::Kind kind = Collection::Kind::List);
  /// Of equal keys, the last one's value counts.
  Value dictionary(const Values& keys, const Values& values);
  Value function(Function body);
  Namespace* make_namespace();
  Value from_json(const Json& json, bool is_quoted);

  /// Fails once the time is up.
  void tick() const;
  /// For memory that is held to the end.
  void charge(int64_t bytes);
  /// Before something of this many bytes is made.
  static void expect_room(double bytes);

 private:
  Value collect(Collection made);
  template <class T>
  std::shared_ptr<const T> keep(T contents, int64_t bytes);

  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  int64_t live_bytes_ = 0;
  std::vector<std::unique_ptr<Namespace>> namespaces_;
};

}  // namespace ingot::tasks::jinja
