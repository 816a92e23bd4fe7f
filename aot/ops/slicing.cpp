// Operators that cut, join and extend tensors.
#include "aot/operators.h"
#include "ir/vocabulary/flow.h"

namespace ingot::aot {
namespace {

/// Exporters write "to the end" as any huge number.
constexpr int64_t kEndless = int64_t{1} << 48;

/// A bound counted from the front, within [low, high].
Sym slice_bound(const Sym& bound, const Sym& size, const Sym& low, const Sym& high) {
  if (bound.range().low >= kEndless) return high;
  if (bound.range().high <= -kEndless) return min(low, high);
  return min(max(select(non_negative(bound), bound, bound + size), low), high);
}

Value slice_axis(Value x, int64_t axis, const Sym& start, const Sym& end, Sym step) {
  Graph& graph = *x->graph;
  graph.require(1 - equal(step, 0), "a step is zero");
  step = min(max(step, -kEndless), kEndless);
  const bool is_from_data = !step.is_constant() || is_any_number(start) || is_any_number(end);
  const auto brief = [&](const Sym& size) {
    return is_from_data ? abbreviated(graph, size) : size;
  };
  const Sym& size = x->dim(axis);
  const Sym is_backward = brief(non_negative(-step));
  const Sym first = brief(slice_bound(start, size, 0, size - is_backward));
  const Sym last =
      brief(slice_bound(end, size, -is_backward, size - is_backward) + is_backward) - is_backward;
  const Sym length =
      brief(max(ceil_div((last - first) * (1 - is_backward * 2), max(step, -step)), 0));
  if (step.is_constant()) return slice(x, axis, first, length, step.constant());
  return take(x, axis,
              iota(graph, {length}, 0) * size_value(graph, step) + size_value(graph, first));
}

/// Those that an operator names, or else the first `count`.
Syms axes_or_first(Call& call, const std::optional<Syms>& given, int64_t count) {
  const Ints first = count_up(0, count);
  return checked_axes(call.graph(), given.value_or(Syms(first.begin(), first.end())),
                      call.input(0)->rank());
}

Value slice_axes(Call& call) {
  Value x = call.input(0);
  const Syms starts = call.moved_list("starts", 10, 1).value_or(Syms());
  const Syms ends = call.moved_list("ends", 10, 2).value_or(Syms());
  const Syms axes = axes_or_first(call, call.moved_list("axes", 10, 3), std::ssize(starts));
  const Syms steps = call.has_input(4) ? call.numbers(4) : Syms(axes.size(), 1);
  check((call.has_input(1) || call.has("starts")) && starts.size() == axes.size() &&
            ends.size() == axes.size() && steps.size() == axes.size(),
        "it needs starts and ends, and as many of them as axes and steps");
  for (int64_t i = 0; i < x->rank(); ++i) {
    if (is_among(axes, i) == 0) continue;
    const Sym whole = constants_in(axes) ? 0 : x->dim(i);
    x = slice_axis(x, i, value_for(axes, starts, i, 0), value_for(axes, ends, i, whole),
                   value_for(axes, steps, i, 1));
  }
  return x;
}

Syms split_sizes(Call& call, const Sym& total) {
  if (call.optional_input(1)) return call.sizes(1);
  if (call.has("split")) return transformed(call.attribute<Ints>("split"), [](Sym s) { return s; });
  const int64_t count = call.layer().output_count;
  check(call.integer("num_outputs", count) == count, "num_outputs is not the number of outputs");
  Syms sizes(count, ceil_div(total, count));
  if (call.opset() >= 18) sizes.back() = total - sizes.front() * (count - 1);
  return sizes;
}

Values split(Call& call) {
  const Value x = call.input(0);
  const int64_t axis = checked_axis(call.integer("axis", 0), x->rank());
  return split_along(x, axis, split_sizes(call, x->dim(axis)));
}

Value join_parts(Call& call) {
  const Values parts = call.inputs();
  return concat(parts, checked_axis(call.attribute<int64_t>("axis"), parts[0]->rank()));
}

/// Pads one dimension with the elements that negative pads leave of it.
Value extend(Value x, int64_t axis, const Sym& before, const Sym& after, const std::string& mode) {
  Graph& graph = *x->graph;
  const Sym kept = min(before, 0) + x->dim(axis) + min(after, 0);
  graph.require(non_negative(kept), "padding leaves a dimension of {}", {kept});
  const auto brief = [&](const Sym& size) {
    return is_any_number(before) || is_any_number(after) ? abbreviated(graph, size) : size;
  };
  const Sym length = brief(before + x->dim(axis) + after);
  const Sym size = brief(kept);
  x = slice(x, axis, brief(max(-before, 0)), size);
  const Value place = iota(graph, {length}, 0) - size_value(graph, brief(max(before, 0)));
  if (mode == "edge") return take(x, axis, kept_within(place, size));
  if (mode == "reflect") return take(x, axis, mirrored_within(place, size));
  // A negative remainder counts from the end, as wrapping wants.
  return take(x, axis, elementwise(Opcode::Rem, {place, size_like(place, size)}));
}

Value pad_axes(Call& call) {
  Value x = call.input(0);
  const bool from_inputs = call.opset() >= 11;
  const Syms pads = call.moved_list("pads", 11, 1).value_or(Syms());
  const Syms axes = axes_or_first(call, call.moved_list("axes", 11, 3), x->rank());
  check(pads.size() == 2 * axes.size(), "it needs two pads for each axis");
  const auto for_each_axis = [&](int64_t first) {
    return transformed(count_up(0, x->rank()), [&](int64_t i) {
      const Sym amount = value_for(axes, part(pads, first, first + std::ssize(axes)), i, 0);
      return constants_in(axes)
                 ? amount
                 : abbreviated(call.graph(), amount) - abbreviated(call.graph(), -amount);
    });
  };
  const Syms before = for_each_axis(0);
  const Syms after = for_each_axis(std::ssize(axes));
  const Value fill = call.optional_input(2)
                         ? reshape(call.input(2), {})
                         : scalar_like(x, from_inputs ? 0 : call.real("value", 0));
  const std::string mode = call.choice("mode", {"constant", "reflect", "edge", "wrap"});
  if (mode == "constant") return pad(x, before, after, fill);
  for (int64_t axis = 0; axis < x->rank(); ++axis) {
    if (before[axis] != 0 || after[axis] != 0) x = extend(x, axis, before[axis], after[axis], mode);
  }
  return x;
}

Value center_in(Call& call) {
  Value x = call.input(0);
  const Ints axes = checked_axes(call.list("axes", count_up(0, x->rank())), x->rank());
  const Syms sizes = call.sizes(1);
  check(sizes.size() == axes.size(), "it needs one size for each axis");
  for (size_t i = 0; i < axes.size(); ++i) {
    const Sym excess = x->dim(axes[i]) - sizes[i];
    x = window_on(x, axes[i], max(excess, 0) / 2 - max(-excess, 0) / 2, sizes[i]);
  }
  return x;
}

Value triangle(Call& call) {
  const Value x = call.input(0);
  check(x->rank() >= 2, "it needs a matrix");
  const Shape matrix{x->dim(-2), x->dim(-1)};
  const Value diagonal = iota(call.graph(), matrix, 1) - iota(call.graph(), matrix, 0);
  const Value k = call.optional_input(1) ? reshape(call.input(1), {}) : size_value(call.graph(), 0);
  return where(call.flag("upper", true) ? less(diagonal, k) : less(k, diagonal), scalar_like(x, 0),
               x);
}

}  // namespace

Operators slicing_operators() {
  return {
      {"CenterCropPad", center_in}, {"Concat", join_parts}, {"Pad", pad_axes},
      {"Slice", slice_axes},        {"Split", split},       {"Trilu", triangle},
  };
}

}  // namespace ingot::aot
