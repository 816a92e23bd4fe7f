// A model that turns a picture into a picture, for pictures of any size.
#pragma once

#include "ingot/runtime.hpp"
#include "support/json.h"
#include "tasks/pictures/canvas.h"
#include "tasks/pictures/cuts.h"

namespace ingot::tasks {

struct TileLimits {
  int64_t core = INT32_MAX;         ///< The longest side of a tile, without its margins.
  int64_t memory = INT64_MAX;       ///< On the device, with the weights.
  std::optional<int64_t> margin{};  ///< In place of the receptive field.
};

class TiledModel {
 public:
  /// Hears how many tiles are done, and of how many. It throws to cancel.
  using Progress = std::function<void(int64_t done, int64_t total)>;

  /// Fails unless the engine has one input and one output, and both could be pictures.
  static void check_ports(const Engine& engine);

  TiledModel(Model model, Options of_context, const TileLimits& limits);

  /// The result is valid until the next run.
  TensorView run(const TensorView& picture, const Progress& progress);
  Json describe();

 private:
  struct Tiling {
    std::array<Cuts, 2> cuts;
    Overlap overlap;

    [[nodiscard]] Extent tile() const { return {cuts[0].length, cuts[1].length}; }
    [[nodiscard]] int64_t count() const {
      return std::ssize(cuts[0].starts) * std::ssize(cuts[1].starts);
    }
  };

  [[nodiscard]] Context fresh_context() const;
  [[nodiscard]] Overlap overlap_within(int64_t length) const;
  [[nodiscard]] Tiling tiling_for(const Extent& size, int64_t core, const Overlap& wanted) const;
  [[nodiscard]] bool fits(Shape shape, const Tiling& tiling);
  Array infer(const TensorView& tile);
  void run_tiles(const TensorView& picture, const Progress& progress);

  Model model_;
  Options of_context_;
  Context context_;
  TileLimits limits_;
  Port input_;
  Port output_;
  size_t input_rows_;  ///< The axis.
  size_t output_rows_;
  std::optional<Overlap> field_;

  Tiling tiling_{};  ///< Of the last picture, as are the next.
  std::optional<Array> whole_;
  Canvas joined_;
};

}  // namespace ingot::tasks
