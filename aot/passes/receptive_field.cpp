// One axis of the input is followed through the graph, at a fixed size. Where the size is dynamic,
// the answer counts only if a second size gives it too.
#include "aot/passes/receptive_field.h"

#include <bit>
#include <cmath>
#include <numeric>

#include "ir/interpreter/interpreter.h"
#include "ir/passes/rewrite.h"
#include "ir/vocabulary/ops.h"
#include "support/error.h"

namespace ingot::aot {
namespace {

using namespace ir;  // NOLINT(google-build-using-namespace)

/// Distances count such parts of a pixel that enlarging it leaves them whole.
constexpr int64_t kPixel = int64_t{1024} * 27 * 25 * 7;
/// Strides and windows of the usual sizes divide it.
constexpr int64_t kProbeSize = 1920;
constexpr int64_t kLongestPeriod = 128;
constexpr int64_t kLargestTable = 1 << 18;

void expect(bool is_local) {
  if (!is_local) fail(Fault::Unsupported, "the model is not local");
}

int64_t exactly(int64_t a, int64_t b) {
  expect(b > 0 && a % b == 0);
  return a / b;
}

Ints fixed_shape(Value x) { return evaluate(x->shape, {}); }

/// Where the followed axis is in a value: it is a digit of the index along `axis`, which is
/// (outer · extent + place) · inner + rest. That element depends on the input from place · step +
/// low to place · step + high.
struct Track {
  int64_t axis = 0;
  int64_t extent = 0;
  int64_t inner = 1;
  int64_t step = kPixel;
  int64_t low = 0;
  int64_t high = 0;

  [[nodiscard]] bool lies_as(const Track& other) const {
    return axis == other.axis && extent == other.extent && inner == other.inner &&
           step == other.step;
  }

  /// With places that are the indices along the axis, which is that long.
  [[nodiscard]] Track as_index(int64_t length) const {
    expect(extent * inner == length);
    const int64_t finer = exactly(step, inner);
    return {axis, length, 1, finer, low - (step - finer), high};
  }
};

/// The values of something that the input does not decide, with a row for each place along an axis.
class Table {
 public:
  Table(Value x, int64_t axis) {
    const Array array = computed(x);
    rows_.resize(array.shape[axis]);
    const int64_t inner = element_count(part(array.shape, axis + 1, x->rank()));
    for (size_t i = 0; i < array.elements.size(); ++i)
      rows_[i / inner % rows_.size()].push_back(as_double(array.elements[i]));
  }

  [[nodiscard]] const std::vector<std::vector<double>>& rows() const { return rows_; }

  /// After how many rows it repeats, having grown by `slope` in each, away from its ends.
  [[nodiscard]] int64_t period(double slope) const {
    constexpr double kRounding = 0.01;
    const int64_t first = std::ssize(rows_) / 4;
    const auto repeats_after = [&](int64_t period) {
      return std::ranges::all_of(count_up(first, 3 * first), [&](int64_t i) {
        const int64_t like = first + (i - first) % period;
        return std::ranges::equal(rows_[i], rows_[like], [&](double a, double b) {
          return std::abs(a - b - slope * static_cast<double>(i - like)) <=
                 (slope == 0 ? kRounding * largest_ : kRounding);
        });
      });
    };
    int64_t period = 1;
    while (period <= kLongestPeriod && !repeats_after(period)) ++period;
    expect(period <= std::min(first, kLongestPeriod));
    return period;
  }

 private:
  Array computed(Value root) {
    std::map<int, Value> needed;
    for (Values unseen{root}; !unseen.empty();) {
      const Value x = unseen.back();
      unseen.pop_back();
      expect(!x->is<Weight, Custom>() && element_count(fixed_shape(x)) <= kLargestTable);
      if (needed.emplace(x->id, x).second) unseen = concatenated(std::move(unseen), x->inputs);
    }
    std::map<int, Array> arrays;
    for (const auto& [id, x] : needed)
      arrays[id] =
          interpret(*x, transformed(x->inputs, [&](Value y) { return arrays[y->id]; }), {});
    for (const Scalar& element : arrays[root->id].elements)
      largest_ = std::max(largest_, std::abs(as_double(element)));
    return arrays[root->id];
  }

  std::vector<std::vector<double>> rows_;
  double largest_ = 0;
};

Value unrepeated(Value x) { return x->is<Broadcast>() ? x->inputs[0] : x; }

bool varies_along(Value x, int64_t axis) {
  x = unrepeated(x);
  if (const auto* op = x->as<Iota>()) return op->axis == axis;
  return x->dim(axis) != 1 && !uniform_value(x);
}

/// What following one axis finds.
struct Finding {
  ReceptiveField field;
  Digest numbers;  ///< Of the scalars that it met, which a size may have gone into.

  bool operator==(const Finding&) const = default;
};

class Tracker {
 public:
  explicit Tracker(const Graph& graph) : graph_(graph), tracks_(graph) {}

  Finding follow(int64_t input_axis, int64_t output_axis) && {
    const Value input = graph_.inputs()[0];
    const int64_t length = input->dim(input_axis).constant();
    tracks_[input] = Track{input_axis, length};
    for (const Value x : graph_.live_nodes()) {
      if (std::ranges::none_of(x->inputs, [&](Value y) { return tracks_[y].has_value(); }))
        continue;
      node_ = x;
      const Track track = std::visit(*this, x->op);
      expect(std::max(-track.low, track.high) < length * kPixel);
      repeats_every(track.step);
      tracks_[x] = track;
    }
    const Track last = indexed(graph_.outputs()[0].value);
    expect(last.axis == output_axis && last.extent * last.step == length * kPixel);
    const int64_t radius = std::max({-last.low, last.high + kPixel - last.step, int64_t{0}});
    return {{radius / kPixel, period_ / kPixel}, numbers_.digest()};
  }

  Track operator()(const Reshape& /*op*/) const {
    Track track = of(x());
    const int64_t stride =
        track.inner * element_count(part(fixed_shape(x()), track.axis + 1, x()->rank()));
    const int64_t span = stride * track.extent;
    const Ints shape = fixed_shape(node_);
    expect(track.extent > 1);
    int64_t after = 1;
    for (track.axis = node_->rank() - 1; after * shape[track.axis] < span; --track.axis)
      after *= shape[track.axis];
    exactly(after * shape[track.axis], span);
    if (after <= stride) {
      track.inner = exactly(stride, after);
      return track;
    }
    // Its low digits go to other axes, as in a space-to-depth, so a place stands for several.
    const int64_t block = exactly(after, stride);
    return {track.axis, exactly(track.extent, block),         1, track.step * block,
            track.low,  track.high + (block - 1) * track.step};
  }

  Track operator()(const Broadcast& /*op*/) const { return untouched(); }

  Track operator()(const Transpose& op) const {
    Track track = of(x());
    track.axis = inverse_permutation(op.order)[track.axis];
    return track;
  }

  Track operator()(const Slice& op) const {
    const int64_t axis = of(x()).axis;
    if (op.steps[axis] == 1 && x()->dim(axis) == node_->dim(axis)) return of(x());
    // What it cuts from a tile's ends is missed there, even if it is later padded again.
    const int64_t start = op.starts[axis].constant();
    const int64_t end = start + node_->dim(axis).constant() * op.steps[axis];
    const int64_t cut = std::max(start, x()->dim(axis).constant() - end);
    return strided(start - cut, op.steps[axis], 2 * cut + 1);
  }

  Track operator()(const Pad& op) const {
    const int64_t axis = of(x()).axis;
    if (op.before[axis] == 0 && x()->dim(axis) == node_->dim(axis)) return of(x());
    return strided(-op.before[axis].constant(), 1, 1);
  }

  Track operator()(const Unfold& op) const {
    const int64_t i = of(x()).axis - (x()->rank() - std::ssize(op.strides));
    if (i < 0) return of(x());
    return strided(0, op.strides[i],
                   (node_->dim(x()->rank() + i).constant() - 1) * op.dilations[i] + 1);
  }

  Track operator()(const Conv& op) const {
    const Value filters = node_->inputs[1];
    const int64_t axis = of(x()).axis;
    expect(!tracks_[filters] && axis != 1);
    if (axis == 0) return of(x());
    return strided(0, op.strides[axis - 2],
                   (filters->dim(axis).constant() - 1) * op.dilations[axis - 2] + 1);
  }

  Track operator()(const Reduce& op) const { return outside(op.axes); }
  Track operator()(const Normalize& op) const { return outside(op.axes); }
  Track operator()(const Elementwise& /*op*/) { return joined(); }

  Track operator()(const Concat& op) {
    const Track track = joined();
    expect(track.axis != op.axis);
    return track;
  }

  Track operator()(const MatMul& /*op*/) {
    const Value b = node_->inputs[1];
    const int64_t last = node_->rank() - 1;
    if (!tracks_[b] && of(x()).axis == last - 1) return of(x());
    if (!tracks_[x()] && of(b).axis == last) return of(b);
    return in_batch();
  }

  Track operator()(const Attention& /*op*/) { return in_batch(); }

  /// As a resize or a mirrored border reads: at places that the input does not decide.
  Track operator()(const Gather& /*op*/) { return gathered(0); }
  Track operator()(const Sample& op) {
    expect(op.border == Sample::Border::Edge);
    return gathered(op.filter == Sample::Filter::Cubic ? 2 : 1);
  }

  Track operator()(const auto& /*op*/) const {
    expect(false);
    return {};
  }

 private:
  [[nodiscard]] Value x() const { return node_->inputs[0]; }

  [[nodiscard]] Track of(Value value) const {
    expect(tracks_[value].has_value());
    return *tracks_[value];
  }
  [[nodiscard]] Track indexed(Value value) const {
    return of(value).as_index(value->dim(of(value).axis).constant());
  }

  void repeats_every(int64_t distance) {
    period_ = std::lcm(period_, distance);
    expect(period_ <= kProbeSize * kPixel);
  }

  [[nodiscard]] Track untouched() const {
    expect(x()->dim(of(x()).axis) == node_->dim(of(x()).axis));
    return of(x());
  }

  [[nodiscard]] Track outside(const Ints& axes) const {
    expect(!contains(axes, of(x()).axis));
    return of(x());
  }

  /// Place i reads `span` places, from start + i · stride on.
  [[nodiscard]] Track strided(int64_t start, int64_t stride, int64_t span) const {
    const auto [axis, length, inner, step, low, high] = indexed(x());
    expect(stride > 0 && std::max({stride, std::abs(start), span}) <= 2 * length);
    return {axis,          node_->dim(axis).constant(), 1,
            step * stride, low + start * step,          high + (start + span - 1) * step};
  }

  /// For a node whose inputs meet place by place.
  Track joined() {
    Values local = node_->inputs;
    std::erase_if(local, [&](Value y) { return !tracks_[y]; });
    const bool lie_alike =
        std::ranges::all_of(local, [&](Value y) { return of(y).lies_as(of(local[0])); });
    Track all = lie_alike ? of(local[0]) : indexed(local[0]);
    for (const Value input : local) {
      const Track own = lie_alike ? of(input) : indexed(input);
      expect(own.lies_as(all));
      all.low = std::min(all.low, own.low);
      all.high = std::max(all.high, own.high);
    }
    for (const Value input : node_->inputs) {
      if (tracks_[input]) continue;
      if (const std::optional<double> number = uniform_value(input))
        numbers_.add(std::bit_cast<int64_t>(*number));
      if (!varies_along(input, all.axis)) continue;
      const int64_t step = all.as_index(node_->dim(all.axis).constant()).step;
      repeats_every(step * Table(unrepeated(input), all.axis).period(0));
    }
    return all;
  }

  Track in_batch() {
    const Track track = joined();
    expect(track.axis < node_->rank() - 2);
    return track;
  }

  /// A real place reads `reach` elements on each side.
  Track gathered(int64_t reach) {
    const Values positions = part(node_->inputs, 1, std::ssize(node_->inputs));
    expect(std::ranges::none_of(positions, [&](Value y) { return tracks_[y].has_value(); }));
    Track track = of(x());
    const Value places = positions[track.axis];
    if (const auto* op = unrepeated(places)->as<Iota>(); op != nullptr && !is_float(places->type)) {
      expect(node_->dim(op->axis) == x()->dim(track.axis));
      track.axis = op->axis;
    } else {
      track = looked_up(unrepeated(places), is_float(places->type) ? reach : 0);
    }
    for (const Value other : positions) expect(other == places || !varies_along(other, track.axis));
    return track;
  }

  Track looked_up(Value places, int64_t reach) {
    const Track from = indexed(x());
    const Ints shape = fixed_shape(places);
    const int64_t axis = std::ranges::max_element(shape) - shape.begin();
    const Table table(places, axis);
    const auto& rows = table.rows();

    // It resizes by a ratio, or else it adds a border.
    const int64_t quarter = std::ssize(rows) / 4;
    expect(quarter > 0);
    const bool keeps_scale =
        rows[3 * quarter][0] - rows[quarter][0] == static_cast<double>(2 * quarter);
    const int64_t step = keeps_scale ? from.step : exactly(from.step * from.extent, shape[axis]);
    repeats_every(step * table.period(static_cast<double>(step) / static_cast<double>(from.step)));

    Track track{axis, shape[axis], 1, step, INT64_MAX, INT64_MIN};
    for (int64_t i = 0; i < shape[axis]; ++i) {
      for (const double place : rows[i]) {
        expect(place >= static_cast<double>(-reach) && place < static_cast<double>(from.extent));
        const int64_t offset = static_cast<int64_t>(std::floor(place)) * from.step - i * step;
        track.low =
            std::min(track.low, offset - std::max<int64_t>(reach - 1, 0) * from.step + from.low);
        track.high = std::max(track.high, offset + reach * from.step + from.high);
      }
    }
    return track;
  }

  const Graph& graph_;
  NodeMap<std::optional<Track>> tracks_;
  Value node_;
  int64_t period_ = kPixel;
  Hasher numbers_;
};

/// That of the rows, which the columns follow. Channels are few, and come first or last.
int64_t row_axis_of(Value picture) {
  const auto is_few = [&](int64_t axis) { return picture->dim(axis).range().high <= 4; };
  expect(picture->rank() == 3 || picture->rank() == 4);
  return picture->rank() - (is_few(-1) && !is_few(-3) ? 3 : 2);
}

std::array<Finding, 2> follow_both_axes(const Graph& graph, int64_t size) {
  const Value input = graph.inputs()[0];
  const int64_t from = row_axis_of(input);
  const int64_t to = row_axis_of(graph.outputs()[0].value);
  const Graph fixed = specialize(graph, [&](const Atom& atom) -> std::optional<Sym> {
    if (!atom.is_variable()) return std::nullopt;
    return depends_on(input->dim(from) + input->dim(from + 1), atom.name) ? size : 1;
  });
  return {Tracker(fixed).follow(from, to), Tracker(fixed).follow(from + 1, to + 1)};
}

}  // namespace

std::optional<ReceptiveField> receptive_field(const Graph& graph) try {
  expect(graph.inputs().size() == 1 && graph.outputs().size() == 1 && graph.flow().empty());
  const auto [rows, columns] = follow_both_axes(graph, kProbeSize);
  expect(follow_both_axes(graph, 2 * kProbeSize) == std::array{rows, columns});
  return ReceptiveField{std::max(rows.field.radius, columns.field.radius),
                        std::lcm(rows.field.period, columns.field.period)};
} catch (const Error&) {
  return std::nullopt;
}

}  // namespace ingot::aot
