// Operators that cut, join and extend tensors.
#include "aot/operators.h"
#include "aot/ops/idioms.h"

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

Value slice_axis(Value x, int64_t axis, const Sym& start, const Sym& end, int64_t step) {
  check(step != 0, "a step is zero");
  step = std::clamp(step, -kEndless, kEndless);
  const Sym& size = x->dim(axis);
  const Sym high = step > 0 ? size : size - 1;
  const Sym first = slice_bound(start, size, 0, high);
  const Sym last = slice_bound(end, size, step > 0 ? 0 : -1, high);
  const Sym length = max(ceil_div(step > 0 ? last - first : first - last, std::abs(step)), 0);
  return slice(x, axis, first, length, step);
}

Value slice_axes(Call& call) {
  Value x = call.input(0);
  const auto bounds = [&](const std::string& name, size_t index) {
    if (call.opset() >= 10) return call.sizes(index);
    const auto list = call.attribute<Ints>(name);
    return Syms(list.begin(), list.end());
  };
  const Syms starts = bounds("starts", 1);
  const Syms ends = bounds("ends", 2);
  const Ints axes = checked_axes(
      call.moved_list("axes", 10, 3).value_or(count_up(0, std::ssize(starts))), x->rank());
  const Ints steps = call.optional_input(4) ? call.integers(4) : Ints(axes.size(), 1);
  check(starts.size() == axes.size() && ends.size() == axes.size() && steps.size() == axes.size(),
        "starts, ends, axes and steps differ in length");
  for (size_t i = 0; i < axes.size(); ++i) x = slice_axis(x, axes[i], starts[i], ends[i], steps[i]);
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
  const Syms sizes = split_sizes(call, x->dim(axis));
  Syms starts{0};
  for (const Sym& size : sizes) {
    call.graph().require(non_negative(size), "a part has the size {}", {size});
    starts.push_back(starts.back() + size);
  }
  call.graph().require(equal(starts.back(), x->dim(axis)), "the parts add up to {}, not {}",
                       {starts.back(), x->dim(axis)});
  return transformed(count_up(0, std::ssize(sizes)),
                     [&](int64_t i) { return slice(x, axis, starts[i], sizes[i]); });
}

Value join_parts(Call& call) {
  const Values parts = call.inputs();
  return concat(parts, checked_axis(call.attribute<int64_t>("axis"), parts[0]->rank()));
}

/// Pads one dimension with the elements that negative pads leave of it.
Value extend(Value x, int64_t axis, const Sym& before, const Sym& after, const std::string& mode) {
  const Sym length = before + x->dim(axis) + after;
  const Sym size = min(before, 0) + x->dim(axis) + min(after, 0);
  x->graph->require(non_negative(size), "padding leaves a dimension of {}", {size});
  x = slice(x, axis, max(-before, 0), size);
  const Value place = iota(*x->graph, {length}, 0) - size_value(*x->graph, max(before, 0));
  if (mode == "edge") return take(x, axis, kept_within(place, size));
  if (mode == "reflect") return take(x, axis, mirrored_within(place, size));
  // A negative remainder counts from the end, as wrapping wants.
  return take(x, axis, elementwise(Opcode::Rem, {place, size_like(place, size)}));
}

Value pad_axes(Call& call) {
  Value x = call.input(0);
  const bool from_inputs = call.opset() >= 11;
  const Syms pads = from_inputs
                        ? call.sizes(1)
                        : transformed(call.attribute<Ints>("pads"), [](Sym s) { return s; });
  const Ints axes =
      call.optional_input(3) ? checked_axes(call.integers(3), x->rank()) : count_up(0, x->rank());
  check(pads.size() == 2 * axes.size(), "it needs two pads for each axis");
  Syms before(x->rank(), 0);
  Syms after(x->rank(), 0);
  for (size_t i = 0; i < axes.size(); ++i) {
    before[axes[i]] = pads[i];
    after[axes[i]] = pads[axes.size() + i];
  }

  const Value fill = call.optional_input(2)
                         ? reshape(call.input(2), {})
                         : scalar_like(x, from_inputs ? 0 : call.real("value", 0));
  const std::string mode = call.choice("mode", {"constant", "reflect", "edge", "wrap"});
  if (mode == "constant") return pad(x, before, after, fill);
  for (const int64_t axis : axes) {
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
    call.graph().require(non_negative(sizes[i]), "a size is {}", {sizes[i]});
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
