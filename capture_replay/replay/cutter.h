// Takes layers out of a recipe. A layer's graphs go or stay with it.
#pragma once

#include <set>

#include "capture_replay/replay/recipe.h"

namespace ingot::replay {

class Cutter {
 public:
  /// With `keeps_last`, the last step is in every cut, as one that fails must be.
  Cutter(const Recipe& recipe, bool keeps_last);

  /// The places of the layers that lie in no graph.
  [[nodiscard]] Ints layers() const;

  /// The values that these layers take from the others.
  [[nodiscard]] Ints boundary(const Ints& layers) const;
  /// These layers and what they read, after `sources`, which give their boundary. What no layer of
  /// them reads is an output.
  [[nodiscard]] std::vector<Step> cut(const Ints& layers, std::vector<Step> sources) const;
  /// All that computes these values, with them as its outputs.
  [[nodiscard]] std::vector<Step> slice(const Ints& values) const;

 private:
  /// A step at the top, or a whole graph.
  struct Unit {
    std::vector<Step> steps{};
    Ints reads{};  ///< From other units.

    [[nodiscard]] const Step& last() const { return steps.back(); }
    [[nodiscard]] bool is_layer() const {
      return steps.size() == 1 && last().as<aot::request::Layer>() != nullptr;
    }
  };

  /// With all that they read, but for layers unless `follows_layers`.
  [[nodiscard]] std::set<int64_t> closure(Ints units, bool follows_layers) const;
  [[nodiscard]] std::set<int64_t> kept_with(const Ints& layers) const;

  std::vector<Unit> units_;
  std::map<aot::Id, int64_t> makers_;
  std::set<aot::Id> used_;
  Ints always_;
};

/// For the input or output that stands for a value at the edge of a cut.
std::string name_at_edge(aot::Id value);

}  // namespace ingot::replay
