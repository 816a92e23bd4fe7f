// Fusion, layout and index arithmetic, on graphs that nobody thought of.
#include "tests/support/cases.h"
#include "tests/support/devices.h"
#include "tests/support/properties.h"

namespace ingot::tests {
namespace {

using enum Opcode;

Value random_input(Network& net, int64_t rank, const Ints& sizes) {
  Shape shape(rank);
  for (Sym& size : shape) size = pick_from(sizes);
  if (pick(0, 2) == 0) shape[pick(0, rank - 1)] = net.size("n", {pick(1, 9), pick(1, 20)});
  return net.input(shape);
}

/// Every operation keeps values near 1 and is smooth, so that errors stay a few roundings.
class Generator {
 public:
  Generator(Network& net, Value first) : net_(net), values_{first} {}

  void build() {
    for (int64_t left = pick(2, 10); left > 0; --left) {
      const Value x = pick(0, 3) == 0 ? pick_from(values_) : values_.back();
      const Value y = pick(0, 1) == 0 ? view(x) : computation(x);
      if (y && y->rank() <= 5 && estimate(product(y->shape), 20) <= 20000) values_.push_back(y);
    }
    net_.output(values_.back());
    net_.output(pick_from(values_));
  }

 private:
  static int64_t any_axis(Value x) { return pick(0, x->rank() - 1); }

  /// Something that broadcasts to the shape of `x`.
  Value companion(Value x) {
    Values alike = values_;
    std::erase_if(alike, [&](Value other) { return other->shape != x->shape; });
    if (pick(0, 1) == 0) return pick_from(alike);
    const Ints shape = transformed(x->shape, [](const Sym& size) {
      return size.is_constant() && pick(0, 1) == 1 ? size.constant() : 1;
    });
    return pick(0, 1) == 0 ? net_.weight(shape, 3) : net_.input({shape.begin(), shape.end()});
  }

  Value view(Value x) {
    const int64_t axis = any_axis(x);
    const Sym& size = x->dim(axis);
    Shape shape = x->shape;
    switch (pick(0, 7)) {
      case 0: return move_axis(x, axis, any_axis(x));
      case 1:
        if (axis == 0) return unsqueeze(x, 1);
        shape[axis - 1] = shape[axis - 1] * size;
        shape.erase(shape.begin() + axis);
        return reshape(x, shape);
      case 2:
        if (size.divisor() % 2 != 0) return {};
        shape[axis] = size / 2;
        shape.insert(shape.begin() + axis + pick(0, 1), 2);
        return reshape(x, shape);
      case 3:
        return pick(0, 1) == 0 ? slice(x, axis, size / 3, size - size / 3)
                               : slice(x, axis, size - 1, (size + 1) / 2, -2);
      case 4: {
        Syms before(x->rank());
        Syms after(x->rank());
        before[axis] = pick(0, 2);
        after[axis] = pick(0, 2);
        return pad(x, before, after, scalar_like(x, pick(0, 1) == 0 ? 0 : 0.5));
      }
      case 5: return concat({broadcast_to(companion(x), shape), x}, axis);
      case 6: shape.insert(shape.begin() + axis, 2); return broadcast_to(unsqueeze(x, axis), shape);
      default:
        return size.is_constant()
                   ? take(x, axis, net_.input({pick(1, 8)}, DType::Int64, size.constant()))
                   : Value();
    }
  }

  Value computation(Value x) {
    const Sym& depth = x->dim(-1);
    switch (pick(0, 8)) {
      case 0: return unary(pick_from<Opcode>({Neg, Tanh, Sigmoid, Erf, Abs}), x);
      case 1:
      case 2: return elementwise(pick_from<Opcode>({Add, Max, Min}), {x, companion(x)});
      case 3:
        return pick(0, 1) == 0 ? mean(unary(Abs, x), {any_axis(x), any_axis(x)})
                               : reduce(Max, x, {any_axis(x)});
      case 4:
        return normalize(pick_from<Norm>({Norm::Standard, Norm::Rms, Norm::Softmax}), x,
                         {any_axis(x), any_axis(x)}, 1);
      case 5:
        return depth.is_constant() && x->rank() > 1
                   ? linear(net_, x, pick_from<int64_t>({1, 5, 8, 32}))
                   : Value();
      case 6:
        return depth.divisor() % 2 == 0 ? unary(Sigmoid, half_of(x, 0)) * half_of(x, 1) : Value();
      case 7: return x->rank() > 1 ? attention(x, unary(Tanh, x), x, {}, {0.125}) : Value();
      default:
        if (x->rank() < 3 || x->rank() > 4 || !x->dim(1).is_constant()) return {};
        const int64_t groups = pick(0, 2) == 0 ? x->dim(1).constant() : 1;
        return convolved(net_, x,
                         {groups == 1 ? pick_from<int64_t>({3, 8}) : groups,
                          pick_from<int64_t>({1, 3}), pick(1, 2), groups});
    }
  }

  Network& net_;
  Values values_;
};

class RandomGraphs : public OnDevice {};

TEST_P(RandomGraphs, MatchTheInterpreter) {
  check_property(GetParam() == "cpu" ? 300 : 30, [] {
    Network net(pick(0, 1) == 0 ? DType::Float32 : DType::Float16);
    Generator(net, random_input(net, pick(1, 4), {1, 2, 3, 4, 8, 16})).build();
    RC_ASSERT(compare_with_interpreter(net, runtime(), 0.5) == std::string());
  });
}

TEST_P(RandomGraphs, MatchItAfterALargeTransposition) {
  check_property(8, [] {
    Network net(pick(0, 1) == 0 ? DType::Float32 : DType::Float16);
    const Value x = pick(0, 1) == 0 ? random_input(net, 2, {17, 32, 40, 66, 136})
                                    : random_input(net, 3, {2, 7, 16, 24, 33});
    Generator(net, move_axis(x, x->rank() - 1, pick(0, x->rank() - 2))).build();
    RC_ASSERT(compare_with_interpreter(net, runtime(), 0.5) == std::string());
  });
}

INGOT_ON_DEVICES(RandomGraphs, all_devices());

}  // namespace
}  // namespace ingot::tests
