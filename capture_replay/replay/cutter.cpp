#include "capture_replay/replay/cutter.h"

#include "support/text.h"

namespace ingot::replay {

namespace request = aot::request;

std::string name_at_edge(aot::Id value) { return fmt::format("cut_{}", value); }

Cutter::Cutter(const Recipe& recipe, bool keeps_last) {
  int64_t depth = 0;
  for (const Step& step : recipe.steps) {
    if (depth <= 0) units_.emplace_back();
    const int64_t place = std::ssize(units_) - 1;
    units_.back().steps.push_back(step);
    for (const aot::Id id : step.operands()) {
      if (makers_.contains(id) && makers_[id] != place) units_.back().reads.push_back(id);
      used_.insert(id);
    }
    for (const aot::Id id : step.ids) makers_[id] = place;
    if (step.as<request::BeginGraph>() != nullptr) ++depth;
    if (step.as<request::EndGraph>() != nullptr) --depth;
    if (step.as<request::Plugin>() != nullptr) always_.push_back(place);
  }
  if (keeps_last && !units_.empty()) always_.push_back(std::ssize(units_) - 1);
}

Ints Cutter::layers() const {
  Ints places = count_up(0, std::ssize(units_));
  std::erase_if(places, [&](int64_t i) { return !units_[i].is_layer(); });
  return places;
}

std::set<int64_t> Cutter::closure(Ints units, bool follows_layers) const {
  std::set<int64_t> reached;
  while (!units.empty()) {
    const int64_t next = units.back();
    units.pop_back();
    if (!reached.insert(next).second) continue;
    for (const aot::Id id : units_[next].reads) {
      const int64_t maker = makers_.at(id);
      if (follows_layers || !units_[maker].is_layer()) units.push_back(maker);
    }
  }
  return reached;
}

std::set<int64_t> Cutter::kept_with(const Ints& layers) const {
  return closure(concatenated(layers, always_), false);
}

Ints Cutter::boundary(const Ints& layers) const {
  const std::set<int64_t> kept = kept_with(layers);
  std::set<aot::Id> values;
  for (const int64_t i : kept) {
    for (const aot::Id id : units_[i].reads) {
      if (!kept.contains(makers_.at(id))) values.insert(id);
    }
  }
  return {values.begin(), values.end()};
}

std::vector<Step> Cutter::cut(const Ints& layers, std::vector<Step> sources) const {
  const std::set<int64_t> kept = kept_with(layers);
  std::vector<Step> steps = std::move(sources);
  std::set<aot::Id> read;
  for (int64_t i = 0; i < std::ssize(units_); ++i) {
    const Unit& unit = units_[i];
    const bool gives_kept = unit.last().as<request::Output>() != nullptr && !unit.reads.empty() &&
                            kept.contains(makers_.at(unit.reads[0]));
    if (!kept.contains(i) && !gives_kept) continue;
    steps.insert(steps.end(), unit.steps.begin(), unit.steps.end());
    read.insert(unit.reads.begin(), unit.reads.end());
  }
  for (const int64_t i : layers) {
    const Ints& made = units_[i].last().ids;
    for (const aot::Id id : made) {
      if (!read.contains(id) && (used_.contains(id) || made.size() == 1))
        steps.push_back({request::Output{name_at_edge(id), id}});
    }
  }
  return steps;
}

std::vector<Step> Cutter::slice(const Ints& values) const {
  Ints roots = transformed(values, [&](aot::Id id) { return makers_.at(id); });
  std::ranges::copy_if(always_, std::back_inserter(roots), [&](int64_t i) {
    return units_[i].last().as<request::Plugin>() != nullptr;
  });
  std::vector<Step> steps;
  for (const int64_t i : closure(roots, true))
    steps = concatenated(std::move(steps), units_[i].steps);
  for (const aot::Id id : values) steps.push_back({request::Output{name_at_edge(id), id}});
  return steps;
}

}  // namespace ingot::replay
