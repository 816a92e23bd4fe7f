#include <cmath>

#include "tasks/jinja/builtins.h"
#include "tasks/unicode.h"

namespace ingot::tasks::jinja {
namespace {

bool is_within(const Value& part, const Value& whole) {
  if (whole.is<Undefined>()) return false;
  if (!whole.is<Value::Text>()) return contains(whole.collection().items, part);
  const std::string& text = whole.text().bytes();
  const std::string& wanted = part.text().bytes();
  const std::boyer_moore_searcher searcher(wanted.begin(), wanted.end());
  return wanted.empty() || std::search(text.begin(), text.end(), searcher) != text.end();
}

Value repeated(Heap& heap, const Value& x, int64_t times) {
  const size_t size =
      x.is<Value::Text>() ? x.text().size() : x.collection().items.size() * sizeof x;
  Heap::expect_room(static_cast<double>(std::max<size_t>(size, 1)) * static_cast<double>(times));
  MarkedText text;
  Values items;
  for (int64_t i = 0; i < times; ++i) {
    if (x.is<Value::Text>()) text.append(x.text());
    if (x.is<Value::Items>()) items = concatenated(std::move(items), x.collection().items);
  }
  return x.is<Value::Text>() ? heap.text(std::move(text)) : heap.list(std::move(items));
}

/// Doubles hold every integer that a template has use for.
Value calculate(std::string_view sign, const Value& left, const Value& right) {
  constexpr double kLargestExact = 0x1p53;
  const double a = left.real();
  const double b = right.real();
  if (b == 0 && (sign[0] == '/' || sign == "%")) mistake("it divides by zero");
  const double result = sign == "+"    ? a + b
                        : sign == "-"  ? a - b
                        : sign == "*"  ? a * b
                        : sign == "/"  ? a / b
                        : sign == "//" ? std::floor(a / b)
                        : sign == "%"  ? a - b * std::floor(a / b)
                                       : std::pow(a, b);
  if (!(std::abs(result) <= kLargestExact)) mistake("a number is too large");
  const bool is_real =
      left.is<double>() || right.is<double>() || sign == "/" || (sign == "**" && b < 0);
  return is_real ? Value(result) : Value(static_cast<int64_t>(result));
}

/// Where each character starts, and then the end.
std::vector<uint32_t> character_starts(const std::string& text) {
  std::vector<uint32_t> starts;
  for (uint32_t at = 0; at < text.size(); at += character_length(text[at])) starts.push_back(at);
  starts.push_back(text.size());
  return starts;
}

}  // namespace

Value apply_operator(Heap& heap, std::string_view sign, const Value& a, const Value& b) {
  heap.tick();
  if (sign == "==" || sign == "!=") return (a == b) == (sign == "==");
  if (sign == "<" || sign == ">=") return (a < b) == (sign == "<");
  if (sign == ">" || sign == "<=") return (b < a) == (sign == ">");
  if (sign == "in") return is_within(a, b);
  if (sign == "~") return heap.text(to_text(a).append(to_text(b)));
  if (sign == "+" && a.is<Value::Text>()) return heap.text(MarkedText(a.text()).append(b.text()));
  if (sign == "+" && a.is<Value::Items>() && !a.is_dictionary() && !b.is_dictionary())
    return heap.list(concatenated(a.collection().items, b.collection().items), a.collection().kind);
  if (sign == "*" && a.is<Value::Text, Value::Items>()) return repeated(heap, a, b.integer());
  if (sign == "*" && b.is<Value::Text, Value::Items>()) return repeated(heap, b, a.integer());
  return calculate(sign, a, b);
}

Values items_of(Heap& heap, const Value& x) {
  heap.tick();
  if (x.is<Undefined>()) return {};
  if (!x.is<Value::Text>()) return x.collection().items;
  Values characters;
  for (size_t at = 0; at < x.text().size(); at += characters.back().text().size())
    characters.push_back(heap.text(x.text().slice(at, character_length(x.text().bytes()[at]))));
  return characters;
}

Value item_of(Heap& heap, const Value& x, const Value& key) {
  heap.tick();
  if (x.is<Undefined>()) x.is_no("container");
  if (const Value* found = x.is_dictionary() ? x.find(key) : nullptr) return *found;
  if (x.is<Namespace*>() && key.is<Value::Text>()) {
    const Namespace& names = **x.as<Namespace*>();
    if (const auto found = names.find(key.text().bytes()); found != names.end())
      return found->second;
  }
  if (key.is<int64_t>() && x.is<Value::Text, Value::Items>() && !x.is_dictionary()) {
    const int64_t place = key.integer();
    const Value one =
        slice_of(heap, x, place, place == -1 ? Value(nullptr) : Value(place + 1), nullptr);
    if (one.is_true()) return x.is<Value::Text>() ? one : one.collection().items[0];
  }
  return Undefined{to_text(key).bytes().substr(0, 40)};
}

Value attribute_of(Heap& heap, const Value& x, const std::string& name) {
  const Builtin method = find_method(x, name);
  if (method == nullptr) return item_of(heap, x, heap.text(name));
  return heap.function(
      [&heap, x, method](const Run&, const Arguments& given) { return method(heap, x, given); });
}

Value slice_of(Heap& heap, const Value& x, const Value& start, const Value& stop,
               const Value& step) {
  const bool is_text = x.is<Value::Text>();
  const auto starts = is_text ? character_starts(x.text().bytes()) : std::vector<uint32_t>();
  const int64_t size = is_text ? std::ssize(starts) - 1 : std::ssize(x.collection().items);
  const int64_t stride =
      step.is<std::nullptr_t>() ? 1 : std::clamp(step.integer(), -size - 1, size + 1);
  if (stride == 0) mistake("a slice has a step of zero");
  const int64_t low = stride > 0 ? 0 : -1;
  const auto bound = [&](const Value& given, bool is_high) {
    if (given.is<std::nullptr_t>()) return is_high ? low + size : low;
    return std::clamp(given.integer() + (given.integer() < 0 ? size : 0), low, low + size);
  };
  MarkedText text;
  Values items;
  const int64_t end = bound(stop, stride > 0);
  for (int64_t i = bound(start, stride < 0); (end - i) * stride > 0; i += stride) {
    if (is_text) text.append(x.text().slice(starts[i], starts[i + 1] - starts[i]));
    if (!is_text) items.push_back(x.collection().items[i]);
  }
  return is_text ? heap.text(std::move(text)) : heap.list(std::move(items));
}

}  // namespace ingot::tasks::jinja
