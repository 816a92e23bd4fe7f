#pragma once

#include <functional>
#include <vector>

namespace ingot::gui {

/// Its listeners live as long as it does, so it needs none of Qt's machinery.
template <class... Arguments>
class Event {
 public:
  void listen(std::function<void(const Arguments&...)> listener) {
    listeners_.push_back(std::move(listener));
  }

  void operator()(const Arguments&... arguments) const {
    for (const auto& listener : listeners_) listener(arguments...);
  }

 private:
  std::vector<std::function<void(const Arguments&...)>> listeners_;
};

}  // namespace ingot::gui
