// Runs a straight engine, or one segment of a script, again and again. It remembers the last few
// shapes, and redoes only what has changed since it last met one.
#pragma once

#include "runtime/workplace.h"

namespace ingot::runtime {

class StretchRunner {
 public:
  StretchRunner(Workplace& workplace, size_t index)
      : workplace_(workplace), index_(index), stretch_(workplace.model.stretches()[index]) {}

  /// These hold until they are set again.
  void set(const ir::SymValues& sizes, std::vector<Address> inputs, std::vector<Address> outputs);
  const Inference& prepare();
  /// What was just prepared.
  void launch();

  /// After a change of the options, or of the tactics.
  void reconsider();

 private:
  static constexpr size_t kMostShapes = 16;

  /// All that launches depend on, besides the sizes and the kernels.
  struct Site {
    std::vector<Address> inputs;
    std::vector<Address> outputs;
    Address arena = 0;
    Address counters = 0;
    std::shared_ptr<const Placement> constants;

    bool operator==(const Site&) const = default;
  };

  struct Shape {
    LoadedPlan* loaded = nullptr;
    std::unique_ptr<Inference> inference;
    int64_t runs = 0;
    int64_t settled_in = -1;   ///< The era in which its edition became final.
    std::optional<Site> site;  ///< That its launches are for.
    std::unique_ptr<Recording> recording;
    bool is_recorded = false;
  };

  /// Gives whether any of them differs from last time.
  bool take_sizes(const ir::Names& names, const ir::SymValues& sizes);
  /// Nothing if a better one may yet come than the generic one.
  std::optional<Edition> final_edition(const Shape& shape, const ir::SymValues& sizes);
  Edition pinned_edition(const Shape& shape, const ir::SymValues& sizes);
  void choose_edition(Shape& shape);
  [[nodiscard]] const char* why_no_graph(const Shape& shape) const;
  void profile(const Inference& inference) const;

  Workplace& workplace_;
  size_t index_;
  const jit::Stretch& stretch_;
  ir::SymValues sizes_;
  Site site_;
  Recent<ir::SymValues, Shape> shapes_{kMostShapes};
  Shape* now_ = nullptr;
  bool has_moved_ = false;  ///< Its launches are not those of the last time.
  /// All that it takes to make a pinned edition again: its tactics, or null for the generic one.
  std::map<Digest, std::shared_ptr<const Tactics>> pins_;
  Recent<Digest, Edition> pinned_{kMostShapes};
  int64_t era_ = 0;
};

}  // namespace ingot::runtime
