// Lists of sizes, axes and scales, taken apart at build time as far as they can be.
#include "aot/call.h"
#include "ir/interpreter/interpreter.h"

namespace ingot::aot {
namespace {

/// How far back to look.
constexpr int kDeepest = 12;

class Separator {
 public:
  explicit Separator(const WeightReader& read) : read_(read) {}

  const Values& apart(Value x, int depth) {
    if (const auto found = known_.find(x->id); found != known_.end()) return found->second;
    Values elements = depth > 0 ? through(x, depth - 1) : Values();
    if (elements.empty()) {
      const Value flat = reshape(x, {product(x->shape)});
      elements = transformed(count_up(0, flat->dim(0).constant()),
                             [&](int64_t i) { return reshape(slice(flat, 0, i, 1), {}); });
    }
    return known_[x->id] = std::move(elements);
  }

 private:
  /// From the elements of its inputs. None if it cannot be seen through.
  Values through(Value x, int depth) {
    if (const auto* op = x->as<Weight>()) {
      return transformed(read_(op->index).values(), [&](const Scalar& value) {
        return filled(*x->graph, x->type, {}, value);
      });
    }
    if (!std::ranges::all_of(x->inputs, [](Value input) { return is_small(input->shape); }))
      return {};
    if (x->is<Elementwise>()) return computed(x, depth);
    const auto* cut = x->as<Slice>();
    const bool only_moves = x->is<Reshape, Broadcast, Transpose, Concat>() ||
                            (cut != nullptr && std::ranges::all_of(cut->starts, &Sym::is_constant));
    return only_moves ? moved(x, depth) : Values();
  }

  Values computed(Value x, int depth) {
    return transformed(count_up(0, product(x->shape).constant()), [&](int64_t i) {
      return x->graph->add({x->op, x->type, {}, transformed(x->inputs, [&](Value input) {
                              return apart(input, depth)[i];
                            })});
    });
  }

  /// The interpreter moves each element's place in a table.
  Values moved(Value x, int depth) {
    Values table;
    const auto places = transformed(x->inputs, [&](Value input) {
      const int64_t first = std::ssize(table);
      table = concatenated(std::move(table), apart(input, depth));
      const Ints own = count_up(first, std::ssize(table));
      return Array{evaluate(input->shape, {}), {own.begin(), own.end()}};
    });
    return transformed(interpret(*x, places, {}).elements,
                       [&](const Scalar& place) { return table[std::get<int64_t>(place)]; });
  }

  const WeightReader& read_;
  std::map<int, Values> known_;
};

}  // namespace

Values elements_apart(Value x, const WeightReader& read) {
  constexpr int64_t kMostElements = 1 << 16;
  if (product(x->shape).range().high > kMostElements || !product(x->shape).is_constant()) {
    fail(Fault::Unsupported,
         "a list of sizes, axes or scales is {}, but its length must be fixed and at most {}: give "
         "the inputs that it follows from a shape",
         x, kMostElements);
  }
  return Separator(read).apart(x, kDeepest);
}

}  // namespace ingot::aot
