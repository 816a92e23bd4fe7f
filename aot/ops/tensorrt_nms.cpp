// The plugins of TensorRT with which detectors' exporters end a model. They suppress boxes within
// each class, and give the best of all classes in lists of a fixed length, so the host never waits.
#include <cmath>

#include "aot/operators.h"

namespace ingot::aot {
namespace {

/// Pairs of a box and a class, in groups that compete among themselves, as [batch, groups, count].
struct Candidates {
  Value scores;  ///< -∞ for one that is out.
  Value boxes;   ///< Their numbers.
  Value classes;

  /// From scores of [batch, boxes, classes], with a group for each class.
  static Candidates by_class(Value scores, Value is_eligible, int64_t background) {
    Graph& graph = *scores->graph;
    const Value is_object =
        unary(Opcode::Not, equal(iota(graph, scores->shape, 2), size_value(graph, background)));
    const Value kept =
        transposed(where(both(is_eligible, is_object), scores, scalar_like(scores, -INFINITY)));
    return {settled(kept), iota(graph, kept->shape, 2), iota(graph, kept->shape, 1)};
  }

  [[nodiscard]] Value are_in() const { return less(scalar_like(scores, -INFINITY), scores); }
  [[nodiscard]] Sym group_count() const { return scores->dim(0) * scores->dim(1); }

  [[nodiscard]] Candidates in_one_group() const {
    const auto merged = [](Value x) { return with_axes_as(x, 1, 2, {1, x->dim(1) * x->dim(2)}); };
    return {merged(scores), merged(boxes), merged(classes)};
  }

  /// `places` has a row for each group.
  [[nodiscard]] Candidates at(Value places) const {
    places = reshape(places, {scores->dim(0), scores->dim(1), places->dim(-1)});
    const Value within = kept_within(places, scores->dim(2));
    return {
        where(equal(places, within), take_along(scores, 2, within), scalar_like(scores, -INFINITY)),
        take_along(boxes, 2, within), take_along(classes, 2, within)};
  }

  /// In order.
  [[nodiscard]] Candidates best(int64_t most) const {
    const Value rows = reshape(scores, {group_count(), scores->dim(2)});
    return at(sorted_places(rows, true, min(rows->dim(1), most)));
  }

  /// From `corners` of [batch, boxes, 1 or classes, 4] to [batch, groups, count, 4].
  [[nodiscard]] Value corners_in(Value corners) const {
    const Shape shape = concatenated(scores->shape, {4});
    Graph& graph = *corners->graph;
    return gather(corners,
                  {iota(graph, shape, 0), unsqueeze(boxes, 3),
                   kept_within(unsqueeze(classes, 3), corners->dim(2)), iota(graph, shape, 3)});
  }

  /// Boxes count as longer by `margin` on each axis.
  [[nodiscard]] Candidates suppressed(Value corners, double most_overlap, int64_t most,
                                      double margin = 0) const {
    const Shape rows{group_count(), 1, scores->dim(2)};
    const Value own = reshape(corners_in(corners), {rows[0], rows[2], 4});
    const Value a = slice(own, 2, 0, 2);
    const Value b = slice(own, 2, 2, 2);
    return at(scores->graph->add({Nms{},
                                  DType::Int64,
                                  {rows[0], 1, min(rows[2], most)},
                                  {minimum(a, b), maximum(a, b) + margin, reshape(scores, rows),
                                   reshape(are_in(), rows), scalar_like(scores, most_overlap)}}));
  }
};

/// Lists of one length for each image, with zeros after the last detection.
struct Detections {
  Value count;  ///< [batch, 1]
  Value corners;
  Value scores;
  Value classes;
  Value is_found;

  Detections(const Candidates& survivors, Value all_corners, int64_t length) {
    const Candidates best = survivors.in_one_group().best(length);
    const auto listed = [&](Value x) {
      const Value found = or_zero(placed_at(best.are_in(), 0, x->rank()), x);
      return window_on(without_axes(found, {1}), 1, 0, length);
    };
    is_found = listed(best.are_in());
    count = sum(cast(is_found, DType::Int32), {1});
    corners = listed(best.corners_in(all_corners));
    scores = listed(best.scores);
    classes = listed(best.classes);
  }
};

/// The boxes as [batch, boxes, 1 or classes, 4], and the scores as [batch, boxes, classes].
std::pair<Value, Value> read_boxes_and_scores(Call& call) {
  for (const char* name : {"plugin_version", "plugin_namespace"}) call.ignore(name);
  Value boxes = widened(call.input(0));
  Value scores = widened(call.input(1));
  if (boxes->rank() == 3) boxes = unsqueeze(boxes, 2);
  if (scores->rank() == 4) scores = reshape(scores, part(scores->shape, 0, 3));
  check(boxes->rank() == 4 && scores->rank() == 3 && is_float(scores->type) &&
            boxes->type == scores->type,
        "it needs boxes of [batch, count, 4] and scores of [batch, count, classes], as reals");
  call.graph().require(equal(boxes->dim(0), scores->dim(0)) * equal(boxes->dim(1), scores->dim(1)) *
                           max(equal(boxes->dim(2), 1), equal(boxes->dim(2), scores->dim(2))) *
                           equal(boxes->dim(3), 4),
                       "boxes of [{}, {}, {}, {}] do not fit the scores", boxes->shape);
  return {boxes, scores};
}

int64_t positive(Call& call, const std::string& attribute) {
  const auto count = call.attribute<int64_t>(attribute);
  check(count > 0, "{} must be positive", attribute);
  return count;
}

/// Boxes are two corners, or a centre and a size. Given anchors, they are offsets from those.
Value decoded_corners(Call& call, Value boxes) {
  const auto halves = [](Value x) { return std::pair(slice(x, 3, 0, 2), slice(x, 3, 2, 2)); };
  Value anchors = call.optional_input(2);
  if (anchors) {
    check(anchors->rank() == 3, "the anchors need 3 dimensions");
    anchors = broadcast_to(unsqueeze(widened(anchors), 2), boxes->shape);
  }
  const int64_t coding = call.integer("box_coding", 0);
  check(coding == 0 || coding == 1, "box_coding must be 0 or 1");
  if (coding == 0) {
    const auto in_order = [&](Value x) {
      const auto [a, b] = halves(x);
      return concat({minimum(a, b), maximum(a, b)}, 3);
    };
    return anchors ? in_order(boxes) + in_order(anchors) : boxes;
  }
  auto [centre, size] = halves(boxes);
  if (anchors) {
    const auto [anchor_centre, anchor_size] = halves(anchors);
    centre = centre * anchor_size + anchor_centre;
    size = unary(Opcode::Exp, size) * anchor_size;
  }
  return concat({centre - size * 0.5, centre + size * 0.5}, 3);
}

Values efficient_nms(Call& call) {
  auto [boxes, scores] = read_boxes_and_scores(call);
  if (call.flag("score_activation")) scores = unary(Opcode::Sigmoid, scores);
  const Value corners = settled(decoded_corners(call, boxes));
  const int64_t most = positive(call, "max_output_boxes");
  const Value threshold = scalar_like(scores, call.attribute<double>("score_threshold"));
  Candidates all = Candidates::by_class(scores, at_most(threshold, scores),
                                        call.integer("background_class", -1));
  if (call.flag("class_agnostic")) all = all.in_one_group();
  const Detections found(all.suppressed(corners, call.attribute<double>("iou_threshold"), most),
                         corners, most);
  const DType type = call.input(0)->type;
  return {found.count, cast(found.corners, type), cast(found.scores, type),
          cast(found.classes, DType::Int32)};
}

Values batched_nms(Call& call) {
  // The shapes of its inputs say the first two, and the third only trades exactness for speed.
  for (const char* name : {"shareLocation", "numClasses", "scoreBits"}) call.ignore(name);
  const auto [corners, scores] = read_boxes_and_scores(call);
  const bool counts_pixels = !call.flag("isNormalized", true);
  if (!call.flag("caffeSemantics", true) && counts_pixels)
    fail(Fault::Unsupported, "caffeSemantics = 0 is supported only with isNormalized = 1");
  const int64_t most = positive(call, "keepTopK");
  const Value threshold = scalar_like(scores, call.attribute<double>("scoreThreshold"));
  const Candidates survivors =
      Candidates::by_class(scores, less(threshold, scores), call.integer("backgroundLabelId", -1))
          .best(positive(call, "topK"))
          .suppressed(corners, call.attribute<double>("iouThreshold"), most, counts_pixels ? 1 : 0);
  const Detections found(survivors, corners, most);
  const DType type = call.input(0)->type;
  return {call.layer().op == "BatchedNMS_TRT" ? flattened(found.count) : found.count,
          cast(call.flag("clipBoxes", true) ? clamp(found.corners, 0, 1) : found.corners, type),
          cast(found.scores, type),
          cast(where(found.is_found, found.classes, scalar_like(found.classes, -1)), type)};
}

}  // namespace

Operators tensorrt_nms_operators() {
  return {{"BatchedNMSDynamic_TRT", batched_nms},
          {"BatchedNMS_TRT", batched_nms},
          {"EfficientNMS_TRT", efficient_nms}};
}

}  // namespace ingot::aot
