#include "runtime/exec/work.h"

namespace ingot::runtime {
namespace {

/// Lists of launches that run one after another, as one list.
class Sequence {
 public:
  Sequence(const Works& works, Address decision) {
    for (const Work& work : works) {
      work.visit([&](const SubgraphRunner* runner) { append(*runner); },
                 [&](const Launch& collective) { append({collective}); },
                 [&](const SteeredWork& steered) { append(steered, decision); });
    }
  }

  Launches take() && { return std::move(launches_); }

 private:
  void append(const Launches& part) {
    const int64_t start = std::ssize(launches_);
    std::set<int64_t> ends;
    for (Launch launch : part) {
      const int64_t place = std::ssize(launches_);
      std::erase_if(launch.follows, [&](int64_t distance) { return place - distance < start; });
      for (const int64_t distance : launch.follows) ends.erase(place - distance);
      if (launch.follows.empty())
        launch.follows = transformed(ends_, [&](int64_t end) { return place - end; });
      launches_.push_back(std::move(launch));
      ends.insert(place);
    }
    if (!part.empty()) ends_ = std::move(ends);
  }

  void append(const SubgraphRunner& runner) {
    append(runner.launches());
    if (runner.subgraph().steers()) last_to_steer_ = launches_.size() - 1;
  }

  void append(const SteeredWork& steered, Address decision) {
    Sequence body(steered.body, decision);
    if (steered.repeats) body.let_it_decide();
    let_it_decide();
    Launch launch;
    launch.conditional = std::make_shared<Conditional>(
        Conditional{std::move(body).take(), steered.repeats, decision});
    append({launch});
  }

  /// If the host has waited since that kernel, there is none, and the loop is known to be entered.
  void let_it_decide() {
    if (last_to_steer_) launches_[*last_to_steer_].decides = true;
  }

  Launches launches_;
  std::set<int64_t> ends_;  ///< The places of those that nothing follows yet.
  std::optional<size_t> last_to_steer_;
};

}  // namespace

std::vector<SubgraphRunner*> runners_in(const Works& works) {
  std::vector<SubgraphRunner*> all;
  for (const Work& work : works) {
    work.visit(
        [&](SubgraphRunner* runner) { all.push_back(runner); }, [](const Launch&) {},
        [&](const SteeredWork& x) { all = concatenated(std::move(all), runners_in(x.body)); });
  }
  return all;
}

Launches launches_of(const Works& works, Address decision) {
  return Sequence(works, decision).take();
}

}  // namespace ingot::runtime
