// What the handlers of one process's calls share.
#pragma once

#include <set>

#include "capture_replay/replay/player.h"

namespace ingot::replay {

/// A handler throws it if it cannot repeat its call.
struct PassOver : std::exception {};

/// A handler throws it if its call succeeded, with another result.
struct Differs : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// The handles of one kind, by their names in the trace.
template <class T>
class Handles {
 public:
  explicit Handles(std::string_view kind) : kind_(kind) {}

  /// A call cannot be repeated without the one that made its handle.
  T& of(const Call& call) {
    const auto found = handles_.find(call.arguments[kind_].string());
    if (found == handles_.end()) throw PassOver();
    return found->second;
  }

  T& make(const Call& call, T handle) {
    return handles_.insert_or_assign(call.arguments["makes"].string(), std::move(handle))
        .first->second;
  }

  void destroy(const Call& call) {
    if (handles_.erase(call.arguments[kind_].string()) == 0) throw PassOver();
  }

 private:
  std::string_view kind_;
  std::map<std::string, T> handles_;
};

struct PlayedEngine {
  Engine engine;
  bool is_invented;  ///< Its weights are not the recorded ones.
};

using Handlers = std::map<std::string_view, std::function<void(const Call&)>>;

struct Scene {
  const Trace& trace;
  const Log& log;
  const Settings& settings;
  Outcome& outcome;
  Handles<PlayedEngine> engines{"engine"};
  std::set<std::string> notices{};

  /// Once.
  void notice(const std::string& message) {
    if (notices.insert(message).second) settings.notice(message);
  }
};

/// Each keeps the handles of its calls.
Handlers build_handlers(Scene& scene);
Handlers run_handlers(Scene& scene);

/// Binds a member function to the object that the handlers share.
template <class Player>
Handlers::mapped_type handler(std::shared_ptr<Player> player,
                              void (Player::*function)(const Call&)) {
  return [player = std::move(player), function](const Call& call) { (*player.*function)(call); };
}

inline Field read_report(const std::string& report) { return Field::parse(report, "a report", 1); }

}  // namespace ingot::replay
