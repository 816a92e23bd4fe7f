#include <charconv>
#include <cmath>
#include <ctime>

#include <fmt/chrono.h>

#include "tasks/jinja/builtins.h"
#include "tasks/unicode.h"

namespace ingot::tasks::jinja {
namespace {

using Passed = const Arguments&;

Value call_method(Heap& heap, const Value& x, std::string_view name, Passed passed = {}) {
  return find_method(x, name)(heap, x, passed);
}

/// `path` is a name or a number, or names with dots between them. Undefined is no path.
Value member_at(Heap& heap, Value x, const Value& path) {
  if (!path.is<Value::Text>()) return path.is<int64_t>() ? item_of(heap, x, path) : x;
  for (const std::string& name : split(path.text().bytes(), '.'))
    x = item_of(heap, x, heap.text(name));
  return x;
}

template <bool kKeeps, bool kByAttribute>
Value choose(Heap& heap, const Value& x, Passed passed) {
  const Value test = passed.get(kByAttribute ? 1 : 0, "");
  Values items = x.is_true() ? items_of(heap, x) : Values();
  std::erase_if(items, [&](const Value& item) {
    const Value tested = kByAttribute ? member_at(heap, item, passed.get(0, "")) : item;
    if (test.is<Undefined>()) return tested.is_true() != kKeeps;
    return passes_test(heap, test.text().bytes(), tested, passed.after(kByAttribute ? 2 : 1)) !=
           kKeeps;
  });
  return heap.list(std::move(items));
}

Value map_items(Heap& heap, const Value& x, Passed passed) {
  const Value filter = passed.get(0, "");
  if (filter == heap.text("map")) mistake("map cannot apply map");
  return heap.list(transformed(x.is_true() ? items_of(heap, x) : Values(), [&](const Value& item) {
    if (!filter.is<Undefined>())
      return apply_filter(heap, filter.text().bytes(), item, passed.after(1));
    const Value member = member_at(heap, item, passed.get(0, "attribute"));
    return member.is<Undefined>() ? passed.get(1, "default", member) : member;
  }));
}

Value sort_key(Heap& heap, const Value& x, bool minds_case) {
  return x.is<Value::Text>() && !minds_case ? call_method(heap, x, "lower") : x;
}

Value sorted_by(Heap& heap, const Values& items, const Value& path, bool minds_case,
                bool descends) {
  const Values keys = transformed(items, [&](const Value& item) {
    return sort_key(heap, member_at(heap, item, path), minds_case);
  });
  Ints order = count_up(0, std::ssize(items));
  std::ranges::stable_sort(order, [&](int64_t a, int64_t b) {
    heap.tick();
    return descends ? keys[b] < keys[a] : keys[a] < keys[b];
  });
  return heap.list(permuted(items, order));
}

Value sort_items(Heap& heap, const Value& x, Passed passed) {
  return sorted_by(heap, items_of(heap, x), passed.get(2, "attribute"),
                   passed.get(1, "case_sensitive").is_true(), passed.get(0, "reverse").is_true());
}

Value items_in(Heap& heap, const Value& x, Passed /*passed*/) {
  if (!x.is_dictionary() && !x.is<Undefined>()) x.is_no("dictionary");
  return x.is_dictionary() ? call_method(heap, x, "items") : heap.list({});
}

Value sort_dictionary(Heap& heap, const Value& x, Passed passed) {
  return sorted_by(heap, items_in(heap, x, {}).collection().items,
                   passed.get(1, "by") == heap.text("value") ? 1 : 0,
                   passed.get(0, "case_sensitive").is_true(), passed.get(2, "reverse").is_true());
}

Value unique_items(Heap& heap, const Value& x, Passed passed) {
  Values keys;
  Values items;
  for (const Value& item : items_of(heap, x)) {
    heap.tick();
    const Value key = sort_key(heap, member_at(heap, item, passed.get(1, "attribute")),
                               passed.get(0, "case_sensitive").is_true());
    if (contains(keys, key)) continue;
    keys.push_back(key);
    items.push_back(item);
  }
  return heap.list(std::move(items));
}

MarkedText spaces_or_text(Heap& heap, const Value& width) {
  return width.is<Value::Text>() ? width.text()
                                 : apply_operator(heap, "*", heap.text(" "), width).text();
}

Value write_json(Heap& heap, const Value& x, Passed passed) {
  JsonStyle style{{},
                  ", ",
                  ": ",
                  passed.get(3, "sort_keys").is_true(),
                  passed.get(0, "ensure_ascii").is_true()};
  if (const Value indent = passed.get(1, "indent"); !indent.is<Undefined, std::nullptr_t>()) {
    style.indent = spaces_or_text(heap, indent).bytes();
    style.comma = ",";
  }
  if (const Value separators = passed.get(2, "separators"); separators.is_true()) {
    style.comma = item_of(heap, separators, 0).text().bytes();
    style.colon = item_of(heap, separators, 1).text().bytes();
  }
  return heap.text(to_json(x, style));
}

Value indent_lines(Heap& heap, const Value& x, Passed passed) {
  const MarkedText margin = spaces_or_text(heap, passed.get(0, "width", 4));
  Values lines =
      items_of(heap, call_method(heap, heap.text(to_text(x)), "split", {{heap.text("\n")}}));
  for (Value& line : lines) {
    const bool is_indented = &line == lines.data()
                                 ? passed.get(1, "first").is_true()
                                 : line.is_true() || passed.get(2, "blank").is_true();
    if (is_indented) line = heap.text(MarkedText(margin).append(line.text()));
  }
  return heap.text(joined(heap, lines, MarkedText("\n")));
}

template <bool kIsWhole>
Value to_number(Heap& /*heap*/, const Value& x, Passed passed) {
  double number = x.is_number() ? x.real() : NAN;
  if (x.is<Value::Text>()) {
    const std::string_view digits =
        without_trailing_spaces(without_leading_spaces(x.text().bytes()));
    const char* end = std::to_address(digits.end());
    if (std::from_chars(std::to_address(digits.begin()), end, number).ptr != end) number = NAN;
  }
  if (!(std::abs(number) < 0x1p62))
    return passed.get(0, "default", kIsWhole ? Value(0) : Value(0.0));
  return kIsWhole ? Value(static_cast<int64_t>(number)) : Value(number);
}

Value length_of(Heap& /*heap*/, const Value& x, Passed /*passed*/) {
  if (x.is<Undefined>()) return 0;
  if (!x.is<Value::Text>()) return std::ssize(x.collection().items);
  return std::ranges::count_if(x.text().bytes(), [](char byte) { return (byte & 0xC0) != 0x80; });
}

Value or_default(Heap& heap, const Value& x, Passed passed) {
  const bool is_missing = x.is<Undefined>() || (passed.get(1, "boolean").is_true() && !x.is_true());
  return is_missing ? passed.get(0, "default_value", heap.text("")) : x;
}

Value join_items(Heap& heap, const Value& x, Passed passed) {
  const auto member = [&](const Value& item) {
    return member_at(heap, item, passed.get(1, "attribute"));
  };
  return heap.text(
      joined(heap, transformed(items_of(heap, x), member), to_text(passed.get(0, "d"))));
}

template <int64_t kPlace>
Value end_of(Heap& heap, const Value& x, Passed /*passed*/) {
  return item_of(heap, x.is<Value::Text>() ? x : heap.list(items_of(heap, x)), kPlace);
}

template <int64_t kPlace>
Value extreme_of(Heap& heap, const Value& x, Passed /*passed*/) {
  return item_of(heap, sort_items(heap, x, {}), kPlace);
}

Value as_string(Heap& heap, const Value& x, Passed /*passed*/) { return heap.text(to_text(x)); }

const Builtins kFilters{
    {"abs", [](Heap& heap, const Value& x,
               Passed) { return apply_operator(heap, "*", x, x.real() < 0 ? -1 : 1); }},
    {"count", length_of},
    {"d", or_default},
    {"default", or_default},
    {"dictsort", sort_dictionary},
    {"first", end_of<0>},
    {"float", to_number<false>},
    {"indent", indent_lines},
    {"int", to_number<true>},
    {"items", items_in},
    {"join", join_items},
    {"last", end_of<-1>},
    {"length", length_of},
    {"list", [](Heap& heap, const Value& x, Passed) { return heap.list(items_of(heap, x)); }},
    {"map", map_items},
    {"max", extreme_of<-1>},
    {"min", extreme_of<0>},
    {"reject", choose<false, false>},
    {"rejectattr", choose<false, true>},
    {"reverse",
     [](Heap& heap, const Value& x, Passed) { return slice_of(heap, x, nullptr, nullptr, -1); }},
    {"safe", as_string},
    {"select", choose<true, false>},
    {"selectattr", choose<true, true>},
    {"sort", sort_items},
    {"string", as_string},
    {"tojson", write_json},
    {"unique", unique_items},
};

/// The filters that are a string's methods, and the tests that are operators.
const std::map<std::string_view, std::string_view> kTextFilters{
    {"capitalize", "capitalize"}, {"lower", "lower"}, {"replace", "replace"},
    {"title", "title"},           {"trim", "strip"},  {"upper", "upper"}};
const std::map<std::string_view, std::string_view> kComparisons{
    {"==", "=="}, {"eq", "=="}, {"equalto", "=="}, {"sameas", "=="}, {"!=", "!="}, {"ne", "!="},
    {"lt", "<"},  {"le", "<="}, {"gt", ">"},       {"ge", ">="},     {"in", "in"}};

Value make_range(Heap& heap, Passed passed) {
  constexpr int64_t kLongestRange = 100'000;
  const bool has_start = passed.positional.size() > 1;
  const double stop = passed.get(has_start ? 1 : 0, "").real();
  const double step = passed.get(2, "", 1).real();
  Values numbers;
  for (double x = has_start ? passed.get(0, "").real() : 0; (stop - x) * step > 0; x += step) {
    if (numbers.size() == kLongestRange || std::abs(x) > 0x1p53) mistake("a range is too long");
    numbers.emplace_back(static_cast<int64_t>(x));
  }
  return heap.list(std::move(numbers));
}

Value today_as(Heap& heap, Passed passed) {
  const std::tm now = fmt::localtime(std::time(nullptr));
  const std::string pattern = passed.get(0, "format").text().bytes();
  std::string text;
  for (size_t at = 0; at < pattern.size(); ++at) {
    Heap::expect_room(static_cast<double>(text.size()));
    if (pattern[at] != '%') {
      text += pattern[at];
    } else if (contains(std::string_view("aAbBdHIjmMpSyY%"), pattern[++at])) {
      text += fmt::format(fmt::runtime("{:" + pattern.substr(at - 1, 2) + "}"), now);
    } else {
      mistake("the date cannot be written as '{}'", pattern);
    }
  }
  return heap.text(text, passed.get(0, "format").text().is_quoted());
}

}  // namespace

Value apply_filter(Heap& heap, std::string_view name, const Value& x, const Arguments& arguments) {
  heap.tick();
  if (kTextFilters.contains(name))
    return call_method(heap, heap.text(to_text(x)), kTextFilters.at(name), arguments);
  if (!kFilters.contains(name)) mistake("Ingot has no filter '{}'", name);
  return kFilters.at(name)(heap, x, arguments);
}

bool passes_test(Heap& heap, std::string_view name, const Value& x, const Arguments& arguments) {
  if (kComparisons.contains(name))
    return apply_operator(heap, kComparisons.at(name), x, arguments.get(0, "")).is_true();
  if (name == "defined" || name == "undefined") return x.is<Undefined>() == (name == "undefined");
  if (name == "true" || name == "false") return x.is<bool>() && x.is_true() == (name == "true");
  if (name == "odd" || name == "even") return (x.integer() % 2 == 0) == (name == "even");
  if (name == "iterable" || name == "sequence") return x.is<Value::Text, Value::Items, Undefined>();
  if (name == "divisibleby")
    return !apply_operator(heap, "%", x, arguments.get(0, "num")).is_true();
  if (name == "none") return x.is<std::nullptr_t>();
  if (name == "boolean") return x.is<bool>();
  if (name == "integer") return x.is<int64_t>();
  if (name == "float") return x.is<double>();
  if (name == "number") return x.is_number();
  if (name == "string") return x.is<Value::Text>();
  if (name == "mapping") return x.is_dictionary();
  if (name == "callable") return x.is<Value::Callable>();
  mistake("Ingot has no test '{}'", name);
}

Namespace global_functions(Heap& heap) {
  const auto make_namespace = [&heap](const Run&, Passed passed) {
    Namespace* names = heap.make_namespace();
    if (!passed.positional.empty()) mistake("a namespace takes only named values here");
    for (const auto& [name, value] : passed.named) (*names)[name] = value;
    heap.charge(static_cast<int64_t>(names->size()) * 256);
    return names;
  };
  const auto make_dictionary = [&heap](const Run&, Passed passed) {
    return heap.dictionary(
        transformed(passed.named, [&](const auto& x) { return heap.text(x.first); }),
        transformed(passed.named, [](const auto& x) { return x.second; }));
  };
  const auto refuse = [](const Run&, Passed passed) -> Value {
    fail(Fault::Argument, "the chat template refuses these messages: {:.400}",
         to_text(passed.get(0, "")).bytes());
  };
  return {{"dict", heap.function(make_dictionary)},
          {"namespace", heap.function(make_namespace)},
          {"raise_exception", heap.function(refuse)},
          {"range",
           heap.function([&heap](const Run&, Passed passed) { return make_range(heap, passed); })},
          {"strftime_now",
           heap.function([&heap](const Run&, Passed passed) { return today_as(heap, passed); })}};
}

}  // namespace ingot::tasks::jinja
