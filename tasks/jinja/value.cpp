#include "tasks/jinja/value.h"

namespace ingot::tasks::jinja {
namespace {

constexpr std::chrono::seconds kLongestRendering{4};
constexpr int64_t kMostLiveBytes = 256 << 20;
constexpr int64_t kDeepestValue = 80;

}  // namespace

bool Value::is_dictionary() const {
  return is<Items>() && collection().kind == Collection::Kind::Dictionary;
}

bool Value::is_true() const {
  if (is_number()) return real() != 0;
  if (is<Text>()) return text().size() > 0;
  return is<Items>() ? !collection().items.empty() : is<Callable, Namespace*>();
}

void Value::is_no(std::string_view wanted) const {
  if (const auto* undefined = as<Undefined>()) mistake("'{}' is undefined", undefined->name);
  mistake("{:.80} is no {}", to_text(*this).bytes(), wanted);
}

int64_t Value::integer() const {
  if (!is<bool, int64_t>()) is_no("integer");
  return is<bool>() ? int64_t{*as<bool>()} : *as<int64_t>();
}

double Value::real() const {
  if (!is_number()) is_no("number");
  return is<double>() ? *as<double>() : static_cast<double>(integer());
}

const MarkedText& Value::text() const {
  if (!is<Text>()) is_no("string");
  return **as<Text>();
}

const Collection& Value::collection() const {
  if (!is<Items>()) is_no("list or dictionary");
  return **as<Items>();
}

const Value* Value::find(const Value& key) const {
  if (!is_dictionary()) is_no("dictionary");
  const Values& keys = collection().items;
  const auto found = std::ranges::find(keys, key);
  return found != keys.end() ? &collection().values[found - keys.begin()] : nullptr;
}

bool Value::operator==(const Value& other) const {
  if (is<int64_t>() && other.is<int64_t>()) return integer() == other.integer();
  if (is_number() && other.is_number()) return real() == other.real();
  if (contents_.index() != other.contents_.index()) return false;
  if (is<Text>()) return text().bytes() == other.text().bytes();
  if (is<Namespace*>()) return *as<Namespace*>() == *other.as<Namespace*>();
  if (!is<Items>()) return !is<Callable>();
  const Collection& own = collection();
  if (own.kind != other.collection().kind || own.items.size() != other.collection().items.size())
    return false;
  if (!is_dictionary()) return own.items == other.collection().items;
  for (size_t i = 0; i < own.items.size(); ++i) {
    const Value* theirs = other.find(own.items[i]);
    if (theirs == nullptr || *theirs != own.values[i]) return false;
  }
  return true;
}

bool Value::operator<(const Value& other) const {
  if (is<Text>()) return text().bytes() < other.text().bytes();
  return is<Items>() ? collection().items < other.collection().items : real() < other.real();
}

Value Arguments::get(size_t place, std::string_view name, Value otherwise) const {
  if (place < positional.size()) return positional[place];
  for (const auto& [key, value] : named) {
    if (key == name) return value;
  }
  return otherwise;
}

Arguments Arguments::after(size_t count) const {
  return {part(positional, std::min(count, positional.size()), std::ssize(positional)), named};
}

Heap::~Heap() {
  for (const std::unique_ptr<Namespace>& names : namespaces_) names->clear();
}

void Heap::tick() const {
  if (std::chrono::steady_clock::now() - start_ > kLongestRendering)
    mistake("it takes over {} seconds", kLongestRendering.count());
}

void Heap::expect_room(double bytes) {
  if (bytes > kLongestText) mistake("it makes a value of over {} MB", kLongestText >> 20);
}

void Heap::charge(int64_t bytes) {
  tick();
  if (live_bytes_ + bytes > kMostLiveBytes) mistake("it takes over {} MB", kMostLiveBytes >> 20);
  live_bytes_ += bytes;
}

template <class T>
std::shared_ptr<const T> Heap::keep(T contents, int64_t bytes) {
  constexpr int64_t kOverhead = 160;
  charge(bytes += kOverhead);
  return {new T(std::move(contents)), [this, bytes](const T* old) {
            live_bytes_ -= bytes;
            delete old;
          }};
}

Value Heap::text(MarkedText contents) {
  const auto size = static_cast<int64_t>(contents.size());
  expect_room(static_cast<double>(size));
  return keep(std::move(contents), 2 * size);
}

Value Heap::collect(Collection made) {
  for (const Values* values : {&made.items, &made.values}) {
    for (const Value& x : *values) {
      // A method holds its object, which would hide that one's depth.
      if (x.is<Value::Callable>()) mistake("a list or a dictionary cannot hold a function");
      if (x.is<Value::Items>()) made.depth = std::max(made.depth, x.collection().depth + 1);
      made.weight += 8 + (x.is<Value::Items>() ? x.collection().weight : 0) +
                     (x.is<Value::Text>() ? x.text().size() : 0);
    }
  }
  if (made.depth > kDeepestValue) mistake("it nests a value over {} deep", kDeepestValue);
  expect_room(static_cast<double>(made.weight));
  const size_t count = made.items.size() + made.values.size();
  return keep(std::move(made), count * sizeof(Value));
}

Value Heap::list(Values items, Collection::Kind kind) {
  return collect({kind, std::move(items), {}});
}

Value Heap::dictionary(const Values& keys, const Values& values) {
  Collection made{Collection::Kind::Dictionary, {}, {}};
  for (size_t i = 0; i < keys.size(); ++i) {
    tick();
    const auto known = std::ranges::find(made.items, keys[i]);
    if (known != made.items.end()) {
      made.values[known - made.items.begin()] = values[i];
    } else {
      made.items.push_back(keys[i]);
      made.values.push_back(values[i]);
    }
  }
  return collect(std::move(made));
}

Value Heap::function(Function body) { return keep(std::move(body), 0); }

Namespace* Heap::make_namespace() {
  constexpr int64_t kUsualBytes = 1024;
  charge(kUsualBytes);
  return namespaces_.emplace_back(std::make_unique<Namespace>()).get();
}

Value Heap::from_json(const Json& json, bool is_quoted) {
  if (json.is_string()) return text(json.get_ref<const std::string&>(), is_quoted);
  if (json.is_boolean()) return json.get<bool>();
  if (json.is_number_integer()) return json.get<int64_t>();
  if (json.is_number()) return json.get<double>();
  if (json.is_null()) return nullptr;
  Values values = transformed(json, [&](const Json& x) { return from_json(x, is_quoted); });
  if (json.is_array()) return list(std::move(values));
  Values keys;
  for (const auto& entry : json.items()) keys.push_back(text(entry.key(), is_quoted));
  return collect({Collection::Kind::Dictionary, std::move(keys), std::move(values)});
}

}  // namespace ingot::tasks::jinja
