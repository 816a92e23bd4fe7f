#include "codegen/cpu/roi_align.h"

#include <cmath>

#include "codegen/cpu/arithmetic.h"
#include "codegen/cpu/body.h"

namespace ingot::codegen::cpu {
namespace {

class RoiPrinter {
 public:
  RoiPrinter(const Composite& pool, const Kernel& kernel, const Target& target)
      : pool_(pool),
        op_(std::get<ir::RoiAlign>(pool.op)),
        x_(pool.operands[0]),
        f_(kernel),
        type_(arithmetic_type(pool.type)),
        width_(static_cast<int>(target.vector_bytes / size_of(type_))),
        vectors_(ceil_div(pool.dim(1), Sym(width_))),
        channel_(Sym::index("vector", vectors_) * width_ + Lanes::lane(width_)),
        tasks_(pool.dim(0) * pool.dim(2)),
        region_(Sym::index("task", tasks_) / pool.dim(2)),
        row_(Sym::index("task", tasks_) % pool.dim(2)),
        column_(Sym::index("column", pool.dim(3))) {}

  Program print() && {
    f_.loop_over_tasks([&] {
      const Value last = f_.size(x_.loops[0].extent - 1);
      f_.set_variable("image",
                      f_.intrinsic("smin", {f_.intrinsic("smax", {read(1, 0), integer(0)}), last}));
      const Bin down = bin_along(0, row_);
      f_.loop("column", integer(0), f_.size(pool_.dim(3)), [&] {
        const Bin across = bin_along(1, column_);
        f_.loop("vector", integer(0), f_.size(vectors_), [&] { print_bin(down, across); });
      });
    });
    return f_.finish("rows of bins", tasks_);
  }

 private:
  /// Along one axis. Only `visited` is an integer.
  struct Bin {
    Value start, step, size, count, first, visited;
  };

  struct Taps {
    std::array<Value, 2> places;
    std::array<Value, 2> weights;
    Value is_inside;
  };

  [[nodiscard]] Value number(double x, int width = 1) const { return literal(x, type_, width); }
  Value real(const Value& x) { return f_.convert("sitofp", x, register_type(type_)); }
  Value whole(const Value& x) { return f_.convert("fptosi", x, "i64"); }
  Value add(const Value& a, const Value& b) { return f_.binary("fadd", a, b); }
  Value subtract(const Value& a, const Value& b) { return f_.binary("fsub", a, b); }
  Value times(const Value& a, const Value& b) { return f_.binary("fmul", a, b); }
  Value over(const Value& a, const Value& b) { return f_.binary("fdiv", a, b); }
  Value both(const Value& a, const Value& b) { return f_.binary("and", a, b); }
  /// A NaN becomes `low`.
  Value clamped(const Value& x, const Value& low, const Value& high) {
    return f_.intrinsic("minnum", {f_.intrinsic("maxnum", {x, low}), high});
  }

  Value read(size_t operand, int64_t part) {
    const auto& [loops, value] = pool_.operands[operand];
    Variables variables{{loops.back().name, part}};
    variables[loops[0].name] = region_;
    return Body(f_, {variables, 1}).value(value);
  }

  Body body_at(const Loops& loops, const Syms& index) {
    const Variables variables{{loops[0].name, index[0]},
                              {loops[1].name, channel_},
                              {loops[2].name, index[1]},
                              {loops[3].name, index[2]}};
    const bool has_tail = pool_.dim(1).divisor() % width_ != 0;
    return {f_, {variables, width_, has_tail ? non_negative(pool_.dim(1) - 1 - channel_) : 1}};
  }

  Bin bin_along(int64_t axis, const Sym& place) {
    const Value step = read(2, axis + 2);
    const Value start = add(read(2, axis), times(real(Body(f_, {{}, 1}).index(place)), step));
    const Value size = real(f_.size(x_.loops[axis + 2].extent));
    if (op_.samples > 0)
      return {start,     step,
              size,      number(static_cast<double>(op_.samples)),
              number(0), integer(op_.samples)};
    const Value count = f_.intrinsic("maxnum", {f_.intrinsic("ceil", {step}), number(0)});
    const Value before =
        f_.intrinsic("floor", {over(times(subtract(number(-1), start), count), step)});
    const Value first = clamped(subtract(before, number(1)), number(0), count);
    const Value most = add(add(size, size), number(8));
    return {start, step,  size,
            count, first, whole(clamped(subtract(count, first), number(0), most))};
  }

  Taps taps_of(const Bin& bin, const std::string& loop) {
    const Value middle = add(add(bin.first, real(f_.variable(loop))), number(0.5));
    const Value place = add(bin.start, over(times(middle, bin.step), bin.count));
    const Value last = subtract(bin.size, number(1));
    const Value within = clamped(place, number(0), last);
    const Value low = f_.intrinsic("floor", {within});
    const Value fraction = subtract(within, low);
    return {
        {whole(low), whole(f_.intrinsic("minnum", {add(low, number(1)), last}))},
        {subtract(number(1), fraction), fraction},
        both(f_.compare("fcmp oge", place, number(-1)), f_.compare("fcmp ole", place, bin.size))};
  }

  Value with_sample(Value total, const Taps& rows, const Taps& columns) {
    const Value is_inside = both(rows.is_inside, columns.is_inside);
    for (int corner = 0; corner < 4; ++corner) {
      f_.set_variable("y", rows.places[corner / 2]);
      f_.set_variable("x", columns.places[corner % 2]);
      const Syms index{Sym::index("image", x_.loops[0].extent), Sym::index("y", x_.loops[2].extent),
                       Sym::index("x", x_.loops[3].extent)};
      const Value pixel = body_at(x_.loops, index).value(x_.value);
      const Value term = times(pixel, times(rows.weights[corner / 2], columns.weights[corner % 2]));
      total = apply(f_, op_.takes_largest ? Opcode::Max : Opcode::Add, type_,
                    {total, f_.select(is_inside, term, number(0, width_))});
    }
    return total;
  }

  void print_bin(const Bin& down, const Bin& across) {
    const Value zeros = number(0, width_);
    const Value count = times(down.count, across.count);
    const auto sees_all = [&](const Bin& bin) {
      return both(f_.compare("fcmp oeq", real(bin.visited), bin.count),
                  f_.compare("fcmp ogt", bin.count, number(0)));
    };
    const Value slot = f_.allocate(zeros);
    f_.store(slot, op_.takes_largest ? f_.select(both(sees_all(down), sees_all(across)),
                                                 number(-INFINITY, width_), zeros)
                                     : zeros);
    f_.loop("i", integer(0), down.visited, [&] {
      const Taps rows = taps_of(down, "i");
      f_.loop("j", integer(0), across.visited, [&] {
        const Taps columns = taps_of(across, "j");
        f_.store(slot, with_sample(f_.load(slot, zeros), rows, columns));
      });
    });
    const Value total = f_.load(slot, zeros);
    Body body = body_at(pool_.loops, {region_, row_, column_});
    body.bind(make_expr(Accumulator{0}, pool_.type),
              op_.takes_largest ? total : over(total, f_.intrinsic("maxnum", {count, number(1)})));
    for (const Store& store : f_.kernel().stores) body.store(store);
  }

  const Composite& pool_;
  const ir::RoiAlign& op_;
  const Operand& x_;
  Function f_;
  DType type_;
  int width_;
  Sym vectors_;
  Sym channel_;
  Sym tasks_;
  Sym region_;
  Sym row_;
  Sym column_;
};

}  // namespace

Program generate_roi_align(const Composite& pool, const Kernel& kernel, const Target& target) {
  return RoiPrinter(pool, kernel, target).print();
}

}  // namespace ingot::codegen::cpu
