#include "jit/lower/layouts.h"

#include "codegen/spec/lanes.h"
#include "ir/vocabulary/ops.h"

namespace ingot::jit {
namespace {

using codegen::Lanes;

constexpr const char* kAlong = "#along";

bool lies_in_pieces(const codegen::Address& address, const Sym& extent, int64_t width) {
  if (width == 1) return extent == 1 || codegen::has_unit_stride(address.offset, kAlong);
  if (extent.divisor() % width != 0) return false;
  const int lane_count = static_cast<int>(width);
  const Lanes lanes(
      {{kAlong, Sym::index("#piece", extent / width) * width + Lanes::lane(lane_count)}},
      lane_count);
  const Lanes::Access access = lanes.access(address);
  return access.pattern == Lanes::Pattern::Contiguous && !lanes.varies(access.guard) &&
         access.offset.divisor() % width == 0;
}

}  // namespace

Value copy(Value x) { return unary(Opcode::Copy, x); }

std::optional<int64_t> Layouts::minor_axis(Value x) const {
  if (x->is<Input, Weight, Scatter, Custom>() || x->is(Opcode::Copy)) return last_axis(x);
  const auto found = demands_.find(x->digest);
  return found == demands_.end() ? std::nullopt : std::optional(found->second);
}

bool Layouts::try_demand(Value x, int64_t axis, int64_t width) {
  const Syms index = transformed(count_up(0, x->rank()), [&](int64_t i) {
    return Sym::index(i == axis ? kAlong : "#" + std::to_string(i), x->dim(i));
  });
  const auto [base, place] = trace(x, {index});
  // A slice of nothing but padding lies nowhere.
  if (base->is<Literal, Iota>() || has_strides(base) || place.guard == 0) return false;
  const std::optional<int64_t> fixed = minor_axis(base);
  for (int64_t minor = last_axis(base); minor >= 0; --minor) {
    if (fixed && minor != *fixed) continue;
    if (lies_in_pieces({0, offset_of(place.index, base->shape, minor), place.guard}, x->dim(axis),
                       width)) {
      demands_[base->digest] = minor;
      return true;
    }
  }
  return false;
}

Value Layouts::demand(Value x, int64_t axis, int64_t width) {
  if (is_expanded_in_registers(base_of(x)) || try_demand(x, axis, width)) return x;
  if (x->is<Broadcast>() && x->inputs[0]->dim(axis) == x->dim(axis)) {
    return broadcast_to(demand(x->inputs[0], axis, width), x->shape);
  }
  return move_axis(copy(move_axis(x, axis, last_axis(x))), last_axis(x), axis);
}

}  // namespace ingot::jit
