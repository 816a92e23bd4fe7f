#include "tasks/jinja/builtins.h"
#include "tasks/unicode.h"

namespace ingot::tasks::jinja {
namespace {

using Given = const Arguments&;

bool is_left_out(const Value& x) { return x.is<Undefined, std::nullptr_t>(); }

/// Python counts four separators of ASCII as spaces too.
bool is_python_space(std::string_view x) { return is_space(x) || (x[0] >= 0x1C && x[0] <= 0x1F); }

template <bool kStart, bool kEnd>
Value strip(Heap& heap, const Value& x, Given given) {
  const Value set = given.get(0, "chars");
  const std::string_view text = x.text().bytes();
  size_t start = kStart ? text.size() : 0;
  size_t end = kEnd ? 0 : text.size();
  for (size_t at = 0; at < text.size(); at += character_length(text[at])) {
    const std::string_view next = text.substr(at, character_length(text[at]));
    if (!is_left_out(set)) heap.tick();
    if (is_left_out(set) ? is_python_space(next)
                         : set.text().bytes().find(next) != std::string::npos)
      continue;
    start = std::min(start, at);
    end = std::max(end, at + next.size());
  }
  return heap.text(x.text().slice(start, std::max(start, end) - start));
}

/// Where `wanted` is found without overlap, at most `most` times unless that is negative.
std::vector<size_t> places_of(const std::string& text, const std::string& wanted, int64_t most) {
  if (wanted.empty()) mistake("it looks for an empty string");
  const std::boyer_moore_searcher searcher(wanted.begin(), wanted.end());
  std::vector<size_t> places;
  for (auto at = text.begin(); most-- != 0 && (at = searcher(at, text.end()).first) != text.end();
       at += std::ssize(wanted)) {
    places.push_back(at - text.begin());
  }
  return places;
}

Values split_at(Heap& heap, const MarkedText& text, const std::vector<size_t>& places, size_t gap) {
  Values parts;
  size_t start = 0;
  for (const size_t place : concatenated(places, {text.size()})) {
    parts.push_back(heap.text(text.slice(start, place - start)));
    start = place + gap;
  }
  return parts;
}

Values words_of(Heap& heap, const MarkedText& text, int64_t most) {
  const std::string_view bytes = text.bytes();
  Values words;
  for (size_t at = 0; at < bytes.size();) {
    const size_t start = at;
    const bool is_gap = is_python_space(bytes.substr(at));
    while (at < bytes.size() && is_python_space(bytes.substr(at)) == is_gap)
      at += character_length(bytes[at]);
    if (!is_gap && most-- == 0) at = bytes.size();
    if (!is_gap) words.push_back(heap.text(text.slice(start, at - start)));
  }
  return words;
}

template <bool kFromEnd>
Value split_text(Heap& heap, const Value& x, Given given) {
  const Value separator = given.get(0, "sep");
  const int64_t most = given.get(1, "maxsplit", -1).integer();
  if (is_left_out(separator) && !kFromEnd) return heap.list(words_of(heap, x.text(), most));
  auto places = places_of(x.text().bytes(), separator.text().bytes(), kFromEnd ? -1 : most);
  if (most >= 0 && std::ssize(places) > most) places.erase(places.begin(), places.end() - most);
  return heap.list(split_at(heap, x.text(), places, separator.text().size()));
}

Value split_lines(Heap& heap, const Value& x, Given /*given*/) {
  Values lines = split_at(heap, x.text(), places_of(x.text().bytes(), "\n", -1), 1);
  if (!lines.back().is_true()) lines.pop_back();
  for (Value& line : lines) {
    if (line.text().bytes().ends_with('\r'))
      line = heap.text(line.text().slice(0, line.text().size() - 1));
  }
  return heap.list(std::move(lines));
}

Value replace_text(Heap& heap, const Value& x, Given given) {
  const MarkedText old = to_text(given.get(0, "old"));
  const auto places = places_of(x.text().bytes(), old.bytes(), given.get(2, "count", -1).integer());
  return heap.text(
      joined(heap, split_at(heap, x.text(), places, old.size()), to_text(given.get(1, "new"))));
}

template <bool kAtStart>
Value has_affix(Heap& /*heap*/, const Value& x, Given given) {
  const Value wanted = given.get(0, "");
  const std::string& text = x.text().bytes();
  return std::ranges::any_of(wanted.is<Value::Text>() ? Values{wanted} : wanted.collection().items,
                             [&](const Value& affix) {
                               const std::string& bytes = affix.text().bytes();
                               return kAtStart ? text.starts_with(bytes) : text.ends_with(bytes);
                             });
}

template <bool kFromEnd>
Value find_text(Heap& /*heap*/, const Value& x, Given given) {
  if (given.positional.size() != 1) mistake("find takes one argument here");
  const std::string& text = x.text().bytes();
  const auto places = places_of(text, given.get(0, "").text().bytes(), kFromEnd ? -1 : 1);
  if (places.empty()) return -1;
  return std::count_if(text.begin(), text.begin() + places.back(),
                       [](char byte) { return (byte & 0xC0) != 0x80; });
}

enum class Capitals : uint8_t { None, First, OfWords, All };

template <Capitals kWhich>
Value in_case(Heap& heap, const Value& x, Given /*given*/) {
  const std::string& text = x.text().bytes();
  MarkedText result;
  bool follows_letter = false;
  for (size_t at = 0; at < text.size(); at += character_length(text[at])) {
    const std::string next = text.substr(at, character_length(text[at]));
    const bool is_capital = kWhich == Capitals::All || (kWhich == Capitals::First && at == 0) ||
                            (kWhich == Capitals::OfWords && !follows_letter);
    result.append(is_capital ? uppercase(next) : lowercase(next), x.text().is_quoted(at, 1));
    follows_letter = uppercase(next) != lowercase(next);
  }
  return heap.text(std::move(result));
}

/// It takes {}, {0} and {name}, with no specification.
Value format_text(Heap& heap, const Value& x, Given given) {
  const std::string& pattern = x.text().bytes();
  MarkedText result;
  size_t next = 0;
  for (size_t at = 0; at < pattern.size(); ++at) {
    Heap::expect_room(static_cast<double>(result.size()));
    const bool is_doubled = pattern.compare(at, 2, "{{") == 0 || pattern.compare(at, 2, "}}") == 0;
    if (pattern[at] != '{' || is_doubled) {
      result.append(x.text().slice(at += is_doubled ? 1 : 0, 1));
      continue;
    }
    const size_t end = std::min(pattern.find('}', at), pattern.size());
    const std::string name = pattern.substr(at + 1, end - at - 1);
    const Value field = given.get(name.empty()       ? next++
                                  : name.size() == 1 ? name[0] - '0'
                                                     : SIZE_MAX,
                                  name);
    if (field.is<Undefined>()) mistake("format has nothing for '{}'", name);
    result.append(to_text(field));
    at = end;
  }
  return heap.text(std::move(result));
}

Value pairs_of(Heap& heap, const Value& x, Given /*given*/) {
  const Collection& all = x.collection();
  return heap.list(transformed(count_up(0, std::ssize(all.items)), [&](int64_t i) {
    return heap.list({all.items[i], all.values[i]}, Collection::Kind::Tuple);
  }));
}

const Builtins kTextMethods{
    {"capitalize", in_case<Capitals::First>},
    {"count",
     [](Heap&, const Value& x, Given given) -> Value {
       return std::ssize(places_of(x.text().bytes(), given.get(0, "").text().bytes(), -1));
     }},
    {"endswith", has_affix<false>},
    {"find", find_text<false>},
    {"format", format_text},
    {"join",
     [](Heap& heap, const Value& x, Given given) {
       return heap.text(joined(heap, items_of(heap, given.get(0, "")), x.text()));
     }},
    {"lower", in_case<Capitals::None>},
    {"lstrip", strip<true, false>},
    {"replace", replace_text},
    {"rfind", find_text<true>},
    {"rsplit", split_text<true>},
    {"rstrip", strip<false, true>},
    {"split", split_text<false>},
    {"splitlines", split_lines},
    {"startswith", has_affix<true>},
    {"strip", strip<true, true>},
    {"title", in_case<Capitals::OfWords>},
    {"upper", in_case<Capitals::All>},
};

const Builtins kDictionaryMethods{
    {"get",
     [](Heap&, const Value& x, Given given) {
       const Value* found = x.find(given.get(0, ""));
       return found != nullptr ? *found : given.get(1, "default", nullptr);
     }},
    {"items", pairs_of},
    {"keys", [](Heap& heap, const Value& x, Given) { return heap.list(x.collection().items); }},
    {"values", [](Heap& heap, const Value& x, Given) { return heap.list(x.collection().values); }},
};

}  // namespace

Builtin find_method(const Value& x, std::string_view name) {
  if (!x.is<Value::Text>() && !x.is_dictionary()) return nullptr;
  const Builtins& methods = x.is_dictionary() ? kDictionaryMethods : kTextMethods;
  const auto found = methods.find(name);
  return found != methods.end() ? found->second : nullptr;
}

MarkedText joined(Heap& heap, const Values& items, const MarkedText& separator) {
  MarkedText result;
  for (const Value& item : items) {
    if (&item != items.data()) result.append(separator);
    Heap::expect_room(static_cast<double>(result.append(to_text(item)).size()));
    heap.tick();
  }
  return result;
}

}  // namespace ingot::tasks::jinja
