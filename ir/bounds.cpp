#include "ir/bounds.h"

#include "ir/passes/views.h"

namespace ingot::ir {
namespace {

using Limit = std::optional<Sym>;
using Pick = Sym (*)(const Sym&, const Sym&);

void add_sizes(const Sym& value, NameSet& names) {
  for_each_atom(value, [&](const Atom& atom) {
    if (atom.is_variable()) names.insert(atom.name);
  });
}

Limit of_both(Pick pick, const Limit& a, const Limit& b) {
  return a && b ? Limit(pick(*a, *b)) : std::nullopt;
}

Limit of_either(Pick pick, const Limit& a, const Limit& b) {
  return a && b ? pick(*a, *b) : a ? a : b;
}

Limits hull(const Limits& a, const Limits& b) {
  return {of_both(min, a.low, b.low), of_both(max, a.high, b.high)};
}

/// What any number of this type lies within, if that is less than a size.
Limits limits_of_type(DType type) {
  if (type == DType::Bool) return {0, 1};
  if (is_float(type) || size_of(type) > 2) return {};
  return {std::get<int64_t>(lowest_of(type)), std::get<int64_t>(highest_of(type))};
}

/// Whether nothing within the limits wraps around in this type.
bool fits(const Limits& limits, DType type) {
  if (type == DType::Int64) return true;
  return type != DType::UInt64 && limits.low && limits.high &&
         limits.low->range().low >= std::get<int64_t>(lowest_of(type)) &&
         limits.high->range().high <= std::get<int64_t>(highest_of(type));
}

class LimitFinder {
 public:
  Limits operator()(Value x) {
    constexpr size_t kMostNodes = 64;
    if (const auto found = known_.find(x->id); found != known_.end()) return found->second;
    if (is_float(x->type) || x->type == DType::Bool || ++visits_ > kMostNodes)
      return limits_of_type(x->type);
    const Limits own = without_wrapping(x);
    const bool is_sound = (own.low || own.high) && fits(own, x->type);
    return known_[x->id] = is_sound ? own : limits_of_type(x->type);
  }

 private:
  Limits hull_of(std::span<const Value> values) {
    Limits all = (*this)(values[0]);
    for (const Value x : values.subspan(1)) all = hull(all, (*this)(x));
    return all;
  }

  Limits without_wrapping(Value x) {
    if (const auto* op = x->as<Literal>()) return of_literal(*op);
    if (const auto* op = x->as<Iota>()) return {0, x->dim(op->axis)};
    if (const auto* op = x->as<Reduce>()) return of_reduction(*op, x->inputs[0]);
    if (const auto* op = x->as<Elementwise>()) return of_arithmetic(op->opcode, x->inputs);
    if (x->is<Concat, Pad>()) return hull_of(x->inputs);
    return is_view(x) || x->is<Gather>() ? (*this)(x->inputs[0]) : Limits();
  }

  /// The huge numbers that mean "to the end" limit nothing.
  static Limits of_literal(const Literal& op) {
    std::optional<Limits> all;
    for (const Element& element : op.elements) {
      const Sym& value = std::get<Sym>(element);
      const auto [low, high] = value.range();
      const bool is_huge = value.is_constant() && (low < -kLargestSize || high > kLargestSize);
      const Limits own = is_huge ? Limits() : Limits{value, value};
      all = all ? hull(*all, own) : own;
    }
    return all.value_or(Limits());
  }

  Limits of_reduction(const Reduce& op, Value x) {
    const auto [low, high] = (*this)(x);
    const Sym count = product(transformed(op.axes, [&](int64_t axis) { return x->dim(axis); }));
    if (op.combiner == Opcode::Add) {
      // Only where each term is small, so that the total stays far from wrapping around.
      const auto times = [&](const Limit& each) {
        return each && each->is_constant() && std::abs(each->constant()) <= UINT16_MAX
                   ? Limit(*each * count)
                   : std::nullopt;
      };
      return {times(low), times(high)};
    }
    const bool chooses = op.combiner == Opcode::Min || op.combiner == Opcode::Max;
    return chooses && count.range().low > 0 ? Limits{low, high} : Limits();
  }

  Limits of_arithmetic(Opcode opcode, const Values& operands) {
    using enum Opcode;
    if (opcode == Copy || opcode == Cast) return (*this)(operands[0]);
    if (opcode == Select) return hull_of(std::span(operands).subspan(1));
    if (!contains(std::array{Min, Max, Add, Sub}, opcode)) return {};
    const Limits a = (*this)(operands[0]);
    const Limits b = (*this)(operands[1]);
    if (opcode == Min) return {of_both(min, a.low, b.low), of_either(min, a.high, b.high)};
    if (opcode == Max) return {of_either(max, a.low, b.low), of_both(max, a.high, b.high)};
    if (!a.low || !a.high || !b.low || !b.high) return {};
    return opcode == Add ? Limits{*a.low + *b.low, *a.high + *b.high}
                         : Limits{*a.low - *b.high, *a.high - *b.low};
  }

  std::map<int, Limits> known_;
  size_t visits_ = 0;
};

}  // namespace

NameSet sizes_in(const Syms& values) {
  NameSet names;
  for (const Sym& value : values) add_sizes(value, names);
  return names;
}

NameSet sizes_in(Value node) {
  NameSet names = sizes_in(node->shape);
  for (const Field& field : fields_of(node->op)) {
    for (const Element& element : field.elements) {
      if (const auto* value = std::get_if<Sym>(&element)) add_sizes(*value, names);
    }
  }
  return names;
}

void Bounds::reopen(const std::string& name, const Sym& bound) {
  sizes[name] = std::min(most(bound), kLargestSize);
  open.insert(name);
}

Interval Bounds::range(const Sym& value) const {
  if (value.is_constant() || open.empty()) return Sym(evaluate(value, sizes)).range();
  return range_within(value, [&](const std::string& name) {
    const int64_t size = sizes.at(name);
    return Interval{open.contains(name) ? 0 : size, size};
  });
}

Ints Bounds::most(const Shape& shape) const {
  return transformed(shape, [&](const Sym& size) { return most(size); });
}

std::optional<std::string> Bounds::unknown_in(const Syms& values) const {
  if (open.empty()) return std::nullopt;
  for (const Sym& value : values) {
    if (const auto [low, high] = range(value); low == high) continue;
    for (const std::string& name : sizes_in({value})) {
      if (open.contains(name) && sizes.at(name) > 0) return name;
    }
  }
  return std::nullopt;
}

Limits limits_of(Value integers) { return LimitFinder()(integers); }

}  // namespace ingot::ir
