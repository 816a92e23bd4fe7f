// A small map that forgets what was used longest ago.
#pragma once

#include <list>
#include <map>

namespace ingot {

template <class Key, class Value>
class Recent {
 public:
  explicit Recent(size_t capacity) : capacity_(capacity) {}

  /// Null if it is not there. Finding counts as a use.
  Value* find(const Key& key) {
    const auto found = places_.find(key);
    if (found == places_.end()) return nullptr;
    entries_.splice(entries_.begin(), entries_, found->second);
    return &found->second->second;
  }

  /// Makes the value if it is not there. It stays in its place until it is forgotten.
  Value& operator[](const Key& key) {
    if (Value* value = find(key)) return *value;
    if (entries_.size() == capacity_) {
      places_.erase(entries_.back().first);
      entries_.pop_back();
    }
    entries_.emplace_front(key, Value());
    return places_.emplace(key, entries_.begin()).first->second->second;
  }

  void clear() {
    places_.clear();
    entries_.clear();
  }
  [[nodiscard]] size_t size() const { return entries_.size(); }

 private:
  using Entries = std::list<std::pair<Key, Value>>;

  size_t capacity_;
  Entries entries_;  ///< The latest first.
  std::map<Key, typename Entries::iterator> places_;
};

}  // namespace ingot
