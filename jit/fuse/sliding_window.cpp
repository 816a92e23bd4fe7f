#include "jit/fuse/kernel_builder.h"

namespace ingot::jit {
namespace {

/// `axis` counts from the end, where all views of an image have their pixels.
codegen::WindowAxis axis_of(Value windows, int64_t axis) {
  const Unfold& unfold = *windows->as<Unfold>();
  const int64_t count = std::ssize(unfold.strides);
  Value image = windows->inputs[0];
  codegen::WindowAxis result{{"#pixel" + std::to_string(count + axis), image->dim(axis)},
                             windows->dim(axis - count),
                             windows->dim(axis).constant(),
                             unfold.strides[count + axis],
                             unfold.dilations[count + axis]};
  const auto pixels = [&](Value x) {
    return part(x->shape, std::max<int64_t>(x->rank() - count, 0), x->rank());
  };
  for (; is_view(image); image = image->inputs[0]) {
    if (const auto* pad = image->as<Pad>()) {
      const Sym& before = pad->before.end()[axis];
      const Sym after = image->dim(axis) - image->inputs[0]->dim(axis) - before;
      if (!is_non_negative(before) || !is_non_negative(after)) break;
      result.before = result.before + before;
      result.after = result.after + after;
      result.pixel.extent = image->inputs[0]->dim(axis);
    } else if (!image->is<Reshape>() || pixels(image) != pixels(image->inputs[0])) {
      break;
    }
  }
  return result;
}

}  // namespace

std::optional<codegen::SlidingWindow> find_sliding_window(Value a, const codegen::Loop& group,
                                                          Evaluator& evaluator) {
  const auto* transpose = a->is<Reshape>() ? a->inputs[0]->as<Transpose>() : nullptr;
  if (transpose == nullptr || !a->inputs[0]->inputs[0]->is<Unfold>()) return std::nullopt;
  const Value windows = a->inputs[0]->inputs[0];
  const int64_t rank = windows->rank();
  const int64_t count = std::ssize(windows->as<Unfold>()->strides);
  if (count > 3 || rank != 3 + 2 * count || windows->dim(1) != group.extent) return std::nullopt;
  const Ints pixels_then_taps = concatenated(concatenated({1, 0}, count_up(3, rank)), {2});
  const Sym depth = windows->dim(2) * product(part(windows->shape, rank - count, rank));
  if (transpose->order != pixels_then_taps || a->dim(-1) != depth || !depth.is_constant()) {
    return std::nullopt;
  }

  const codegen::Loop image{"#image", windows->dim(0)};
  const codegen::Loop channel{"#channel", windows->dim(2)};
  Syms index{image.index(), group.index(), channel.index()};
  std::vector<codegen::WindowAxis> axes(3 - count, {{"#line", 1}});
  for (int64_t axis = -count; axis < 0; ++axis) {
    const codegen::WindowAxis& added = axes.emplace_back(axis_of(windows, axis));
    index.push_back(added.pixel.index() + added.before);
  }
  return {
      {image, axes[0], axes[1], axes[2], channel, evaluator.address(windows->inputs[0], {index})}};
}

}  // namespace ingot::jit
