#include "tasks/pictures/tiled_model.h"

#include <bit>

#include "support/error.h"
#include "support/options.h"
#include "support/os.h"

namespace ingot::tasks {
namespace {

constexpr int64_t kLeastSide = 16;
/// A tile whose margins leave less than one in so many of its rows repeats too much work.
constexpr int64_t kThinnestCore = 8;
constexpr int64_t kWidestBlendedMargin = 32;

/// Channels are few, and come first or last.
size_t row_axis_of(const Port& port) {
  const size_t rank = port.shape.size();
  const auto is_few = [&](size_t axis) { return port.shape[axis] > 0 && port.shape[axis] <= 4; };
  return rank - (is_few(rank - 1) && !is_few(rank - 3) ? 3 : 2);
}

Extent size_of(const Shape& shape, size_t row_axis) {
  return {shape[row_axis], shape[row_axis + 1]};
}

/// The build notes it as "radius=R,period=P".
std::optional<Overlap> receptive_field_of(const Engine& engine) {
  const Ints numbers = transformed(
      split(engine.metadata("receptive_field").value_or(""), ','),
      [](const std::string& word) { return whole_number(word.substr(word.find('=') + 1)); });
  if (numbers.size() != 2 || numbers[0] < 0 || numbers[1] < 1 ||
      std::ranges::max(numbers) > INT32_MAX)
    return std::nullopt;
  return Overlap{round_up(numbers[0], numbers[1]), numbers[1], true};
}

/// How many of the output's pixels there are for so many of the input's, along one axis.
struct Ratio {
  int64_t output;
  int64_t input;

  [[nodiscard]] int64_t of(int64_t place) const { return place * output / input; }
};

/// Of the tile with this index, in the output's pixels.
Canvas::Seam seam_of(size_t axis, const Cuts& cuts, size_t index, const Overlap& overlap,
                     const Ratio& ratio) {
  if (index == 0) return {axis, 0, 0, 0};
  const int64_t start = cuts.starts[index];
  const int64_t last_end = cuts.starts[index - 1] + cuts.length;
  if (!overlap.is_enough) return {axis, ratio.of(start), ratio.of(start), ratio.of(last_end)};
  const int64_t cut = ratio.of(start + overlap.margin);
  return {axis, ratio.of(start), cut, cut};
}

}  // namespace

void TiledModel::check_ports(const Engine& engine) {
  const std::vector<Port> inputs = engine.inputs();
  const std::vector<Port> outputs = engine.outputs();
  check(inputs.size() == 1 && outputs.size() == 1,
        "tiles need a model with one input and one output, but this has {} and {}", inputs.size(),
        outputs.size());
  for (const Port& port : {inputs[0], outputs[0]}) {
    check(port.shape.size() == 3 || port.shape.size() == 4,
          "tiles need a model that turns a picture into a picture, but '{}' has {} dimensions",
          port.name, port.shape.size());
  }
}

TiledModel::TiledModel(Model model, Options of_context, const TileLimits& limits)
    : model_(std::move(model)),
      of_context_(std::move(of_context)),
      context_(fresh_context()),
      limits_(limits),
      input_(model_.engine().inputs()[0]),
      output_(model_.engine().outputs()[0]),
      input_rows_(row_axis_of(input_)),
      output_rows_(row_axis_of(output_)),
      field_(receptive_field_of(model_.engine())) {
  // The host promises memory that it does not have, and then ends the process.
  if (Json::parse(context_.describe())["target"] == "cpu")
    limits_.memory = std::min(limits_.memory, os::free_memory() / 2);
}

Context TiledModel::fresh_context() const {
  Context context(model_);
  context.configure(of_context_);
  return context;
}

/// For tiles of at most this length.
Overlap TiledModel::overlap_within(int64_t length) const {
  const auto leaves_room = [&](const Overlap& x) {
    return length - 2 * x.margin >= std::max(x.period, length / kThinnestCore);
  };
  if (field_ && !limits_.margin && leaves_room(*field_)) return *field_;
  // Where the strides are not known, they most likely divide a power of two.
  const int64_t usual = std::min(length / 8, kWidestBlendedMargin);
  const int64_t margin = limits_.margin.value_or(usual);
  const int64_t period =
      field_ && field_->period <= length / 4
          ? field_->period
          : static_cast<int64_t>(std::bit_floor<uint64_t>(std::max<int64_t>(usual, 1)));
  const Overlap overlap{round_up(margin, period), period,
                        field_ && period == field_->period && margin >= field_->margin};
  check(length - 2 * overlap.margin >= period,
        "an overlap of {} leaves nothing of a tile of {} pixels: make it smaller", margin, length);
  return overlap;
}

TiledModel::Tiling TiledModel::tiling_for(const Extent& size, int64_t core,
                                          const Overlap& wanted) const {
  const Extent fixed = size_of(input_.shape, input_rows_);
  Tiling tiling{{}, wanted};
  for (size_t axis = 0; axis < 2; ++axis) {
    const Cuts& cuts = tiling.cuts[axis] = fixed[axis] == INGOT_DYNAMIC
                                               ? Cuts::around(core, size[axis], wanted)
                                               : Cuts::of_length(fixed[axis], size[axis], wanted);
    if (cuts.starts.back() % wanted.period != 0 || cuts.length > size[axis])
      tiling.overlap.is_enough = false;
  }
  return tiling;
}

bool TiledModel::fits(Shape shape, const Tiling& tiling) {
  if (limits_.memory == INT64_MAX) return true;
  std::ranges::copy(tiling.tile(), &shape[input_rows_]);
  const ingot_needs needs = model_.needs({{input_.name, shape}});
  return std::cmp_less_equal(
      needs.weights + needs.scratch + needs.inputs + needs.outputs + needs.other, limits_.memory);
}

Array TiledModel::infer(const TensorView& tile) {
  context_.set_input(input_.name, tile);
  context_.run();
  return context_.output(output_.name);
}

// Tiles join into strips, and strips into the picture, so that blended corners have no edges.
void TiledModel::run_tiles(const TensorView& picture, const Progress& progress) {
  const Extent size = size_of(picture.shape, input_rows_);
  const auto& [down, across] = tiling_.cuts;
  if (tiling_.tile() == size) {
    whole_ = infer(picture);
    return;
  }
  Canvas tile(picture, input_rows_, tiling_.tile());
  Canvas strip;
  std::array<Ratio, 2> ratios{};
  const auto begin = [&](const Array& first) {
    const Extent made = size_of(first.shape, output_rows_);
    ratios = {{{made[0], down.length}, {made[1], across.length}}};
    for (const auto [output, input] : ratios) {
      check(output > 0 && (output % input == 0 || input % output == 0) &&
                made[0] * across.length == made[1] * down.length,
            "the model makes {} x {} pixels of {} x {}, but tiles need a whole factor: fit the "
            "picture to the model instead",
            made[1], made[0], across.length, down.length);
    }
    strip = Canvas(first, output_rows_, {made[0], ratios[1].of(size[1])});
    joined_ = Canvas(first, output_rows_, {ratios[0].of(size[0]), ratios[1].of(size[1])});
  };
  int64_t done = 0;
  for (size_t row = 0; row < down.starts.size(); ++row) {
    for (size_t column = 0; column < across.starts.size(); ++column) {
      progress(done, tiling_.count());
      tile.cut_from(picture, {down.starts[row], across.starts[column]});
      const Array made = infer(tile.view());
      if (done++ == 0) begin(made);
      check(size_of(made.shape, output_rows_) == Extent{ratios[0].output, ratios[1].output},
            "the size of the output '{}' depends on what a tile shows, so tiles cannot be joined",
            output_.name);
      strip.join(made, seam_of(1, across, column, tiling_.overlap, ratios[1]));
    }
    joined_.join(strip.view(), seam_of(0, down, row, tiling_.overlap, ratios[0]));
  }
}

TensorView TiledModel::run(const TensorView& picture, const Progress& progress) {
  check(picture.memory == INGOT_HOST,
        "a picture that may be cut into tiles must be in the host's memory");
  check(picture.type == input_.type && picture.shape.size() == input_.shape.size() &&
            std::ranges::min(picture.shape) > 0,
        "the input '{}' takes a picture of {} with {} dimensions, none of them empty, but was "
        "given [{}]",
        input_.name, ingot_type_name(input_.type), input_.shape.size(), join(picture.shape));
  if (!picture.strides.empty()) return run(Array::convert(picture, picture.type), progress);
  const std::optional<Array> last = std::exchange(whole_, {});  // It may be the picture.
  const Canvas last_joined = std::exchange(joined_, {});

  const Extent size = size_of(picture.shape, input_rows_);
  const auto [least, most] = std::ranges::minmax(size_of(input_.shape, input_rows_));
  const bool is_fixed = least != INGOT_DYNAMIC;
  const int64_t room = is_fixed ? least : most != INGOT_DYNAMIC ? most : INT32_MAX;

  // The first try has the caller's tiles, or none. Each after it has two thirds of the area.
  int64_t core = std::min(limits_.core, std::ranges::max(size));
  const bool may_grow = room != INT32_MAX || (field_ && !limits_.margin);
  Overlap overlap = overlap_within(may_grow ? room : core + 2 * limits_.margin.value_or(0));
  while (true) {
    tiling_ = tiling_for(size, core, overlap);
    try {
      if (fits(picture.shape, tiling_)) {
        run_tiles(picture, progress);
        return whole_ ? *whole_ : joined_.view();
      }
    } catch (const Exception& error) {
      if (error.status() != INGOT_ERROR_MEMORY) throw;
      context_ = fresh_context();  // The old one holds what it did get.
    }
    const int64_t side = std::min(core + 2 * overlap.margin, std::ranges::max(size)) * 4 / 5;
    if (is_fixed || side < kLeastSide + 2 * limits_.margin.value_or(0)) {
      fail(Fault::Memory,
           "not even a tile of {} x {} pixels fits in the memory: allow more, or free some",
           tiling_.tile()[1], tiling_.tile()[0]);
    }
    overlap = overlap_within(std::min(side, room));
    core = std::max<int64_t>(side - 2 * overlap.margin, 1);
  }
}

Json TiledModel::describe() {
  Json report = Json::parse(context_.describe());
  report["tiles"] = {{"count", tiling_.count()},
                     {"height", tiling_.tile()[0]},
                     {"width", tiling_.tile()[1]},
                     {"overlap", whole_ ? 0 : tiling_.overlap.margin},
                     {"exact", whole_ || tiling_.overlap.is_enough}};
  return report;
}

}  // namespace ingot::tasks
