// Flash attention on a CPU. A task takes a band of queries through all the keys, a step at a time.
// The band's scores for one step, and its sums, lie on the stack.
#include <cmath>

#include "codegen/cpu/arithmetic.h"
#include "codegen/cpu/body.h"
#include "codegen/cpu/generate.h"

namespace ingot::codegen::cpu {
namespace {

constexpr int64_t kQueryBlocksInBand = 8;
constexpr int64_t kRowsInBlock =
    6;  ///< Their sums, a panel wide, fill three quarters of registers.
constexpr int64_t kRowsInBand = kQueryBlocksInBand * kRowsInBlock;
constexpr int64_t kKeysInStep = 128;

/// A float for each of a band's rows and some columns.
struct Table {
  Value start;
  int64_t columns = 0;
};

/// How one of the two products reads its operands.
struct Operands {
  Sym depth;
  Sym columns;
  std::function<Value(const Sym& row, const Sym& k)> a;
  std::function<Value(const Sym& k, const Sym& first_column)> b;
};

class AttentionPrinter {
 public:
  AttentionPrinter(const Attention& attention, const Kernel& kernel, const Target& target)
      : a_(attention),
        f_(kernel),
        width_(target.vector_bytes / 4),
        panel_(target.panel_width()),
        scores_(table(kKeysInStep)),
        sums_(table(round_up(attention.e.extent.constant(), panel_))),
        peaks_(table(1)),
        totals_(table(width_)) {}

  Program print() {
    const Loops tasks{a_.batch, {"band", ceil_div(a_.m.extent, Sym(kRowsInBand))}};
    const Variables place = split_into_loops(Sym::index("task", trip_count(tasks)), tasks);
    f_.loop_over_tasks([&] {
      batch_ = define("batch", place.at(a_.batch.name), a_.batch.extent);
      top_ = define("top", place.at("band") * kRowsInBand, a_.m.extent);
      rows_ = define("rows", min(a_.m.extent - top_, kRowsInBand), kRowsInBand + 1);
      print_start();
      loop("step", ceil_div(a_.n.extent, Sym(kKeysInStep)),
           [&](const Sym& step) { print_step(step * kKeysInStep); });
      loop("row", rows_, [&](const Sym& row) { print_epilogue(row); });
    });
    return f_.finish(fmt::format("bands of {} queries", kRowsInBand), trip_count(tasks));
  }

 private:
  Value index(const Sym& sym) { return Body(f_, {{}, 1}).index(sym); }

  Sym define(const std::string& name, const Sym& value, const Sym& limit) {
    f_.set_variable(name, index(value));
    return Sym::index(name, limit);
  }

  void loop(const std::string& name, const Sym& count,
            const std::function<void(const Sym&)>& body) {
    const Sym limit = depends_on_sizes_alone(count) ? count : count.range().high;
    f_.loop(name, integer(0), index(count), [&] { body(Sym::index(name, limit)); });
  }

  void for_each_vector(const Sym& columns, const std::function<void(const Sym&)>& body) {
    loop("vector", ceil_div(columns, Sym(width_)), [&](const Sym& i) { body(i * width_); });
  }

  static Value real(double value, int width = 1) { return literal(value, DType::Float32, width); }
  Value exp(const Value& x) { return apply(f_, Opcode::Exp, DType::Float32, {x}); }

  Table table(int64_t columns) { return {f_.allocate(real(0), kRowsInBand * columns), columns}; }
  Value at(const Table& table, const Sym& row, const Sym& column = 0) {
    return f_.emit("ptr", 1, "getelementptr float, {}, {}", table.start,
                   index(row * table.columns + column));
  }
  Value scalar_at(const Value& place) { return f_.load(place, real(0)); }
  Value vector_at(const Value& place) { return f_.load(place, real(0, width_)); }

  /// For a vector along `along` that starts at `first`, and may pass its end.
  Body body_for(const Loop& along, const Sym& first, Variables others, int64_t unit) {
    const Sym place = others[along.name] = first + Lanes::lane(width_);
    others[a_.batch.name] = batch_;
    const bool has_tail = along.extent.divisor() % unit != 0;
    return {f_, {std::move(others), width_, has_tail ? non_negative(along.extent - 1 - place) : 1}};
  }

  void print_start() {
    loop("row", kRowsInBand, [&](const Sym& row) {
      f_.store(at(peaks_, row), real(-INFINITY));
      f_.store(at(totals_, row), real(0, width_));
      for_each_vector(sums_.columns,
                      [&](const Sym& e) { f_.store(at(sums_, row, e), real(0, width_)); });
    });
  }

  void print_step(const Sym& first) {
    const Sym keys = define("keys", min(a_.n.extent - first, kKeysInStep), kKeysInStep + 1);
    const auto query = [&](const Sym& row, const Sym& d) {
      const Variables place{
          {a_.batch.name, batch_}, {a_.m.name, top_ + min(row, rows_ - 1)}, {a_.d.name, d}};
      return Body(f_, {place, 1}).load(a_.q);
    };
    const auto key = [&](const Sym& d, const Sym& n) {
      return body_for(a_.n, first + n, {{a_.d.name, d}}, panel_).load(a_.k);
    };
    print_product({a_.d.extent, keys, query, key}, scores_, false);
    loop("row", rows_, [&](const Sym& row) { print_weights(row, first, keys); });

    const auto weight = [&](const Sym& row, const Sym& n) {
      return scalar_at(at(scores_, row, n));
    };
    const auto value = [&](const Sym& n, const Sym& e) {
      return body_for(a_.e, e, {{a_.n.name, first + n}}, panel_).load(a_.v);
    };
    print_product({keys, a_.e.extent, weight, value}, sums_, true);
  }

  /// Each panel of `b` stays in the cache while the band's blocks pass it.
  void print_product(const Operands& operands, const Table& result, bool accumulates) {
    loop("panel", ceil_div(operands.columns, Sym(panel_)), [&](const Sym& panel) {
      loop("block", ceil_div(rows_, Sym(kRowsInBlock)), [&](const Sym& block) {
        print_block(operands, result, accumulates, block * kRowsInBlock, panel * panel_);
      });
    });
  }

  void print_block(const Operands& operands, const Table& result, bool accumulates, const Sym& top,
                   const Sym& left) {
    const int64_t across = ceil_div(std::min(operands.columns.range().high, panel_), width_);
    const auto place = [&](int64_t i) {
      return at(result, top + i / across, left + i % across * width_);
    };
    const auto sums = transformed(count_up(0, kRowsInBlock * across), [&](int64_t i) {
      Value sum = f_.allocate(real(0, width_));
      f_.store(sum, accumulates ? vector_at(place(i)) : real(0, width_));
      return sum;
    });
    loop("k", operands.depth, [&](const Sym& k) {
      const auto b = transformed(count_up(0, across),
                                 [&](int64_t i) { return operands.b(k, left + i * width_); });
      for (int64_t row = 0; row < kRowsInBlock; ++row) {
        const Value a = f_.splat(operands.a(top + row, k), width_);
        for (int64_t i = 0; i < across; ++i) {
          const Value& sum = sums[row * across + i];
          f_.store(sum, f_.intrinsic("fmuladd", {a, b[i], vector_at(sum)}));
        }
      }
    });
    for (int64_t i = 0; i < std::ssize(sums); ++i) f_.store(place(i), vector_at(sums[i]));
  }

  /// Finishes a row's scores, and gives the highest so far.
  Value print_peak(const Sym& row, const Sym& first, const Sym& keys) {
    const Value highest = f_.allocate(real(0, width_));
    f_.store(highest, f_.splat(scalar_at(at(peaks_, row)), width_));
    for_each_vector(keys, [&](const Sym& n) {
      Body body = body_for(a_.n, first + n, {{a_.m.name, top_ + row}}, width_);
      Value score = f_.binary("fmul", vector_at(at(scores_, row, n)), real(a_.scale));
      if (a_.bias) score = f_.binary("fadd", score, body.value(a_.bias));
      score = f_.select(body.condition(non_negative(keys - 1 - n - Lanes::lane(width_))), score,
                        real(-INFINITY));
      f_.store(at(scores_, row, n), score);
      const Value before = vector_at(highest);
      f_.store(highest, f_.select(f_.compare("fcmp ogt", score, before), score, before));
    });
    const Value lanes = vector_at(highest);
    return f_.call("llvm.vector.reduce.fmax." + Function::mangled(lanes), real(0), {lanes});
  }

  /// Replaces a row's scores with weights, and rescales what came before.
  void print_weights(const Sym& row, const Sym& first, const Sym& keys) {
    const Value peak = print_peak(row, first, keys);
    const Value base = f_.select(f_.compare("fcmp oeq", peak, real(-INFINITY)), real(0), peak);
    const Value factor = exp(f_.binary("fsub", scalar_at(at(peaks_, row)), base));
    f_.store(at(peaks_, row), peak);
    const auto rescale = [&](const Value& place) {
      f_.store(place, f_.binary("fmul", vector_at(place), factor));
    };
    const Value total = at(totals_, row);
    rescale(total);
    for_each_vector(a_.e.extent, [&](const Sym& e) { rescale(at(sums_, row, e)); });
    for_each_vector(keys, [&](const Sym& n) {
      const Value weight = exp(f_.binary("fsub", vector_at(at(scores_, row, n)), base));
      f_.store(at(scores_, row, n), weight);
      f_.store(total, f_.binary("fadd", vector_at(total), weight));
    });
  }

  void print_epilogue(const Sym& row) {
    const Value lanes = vector_at(at(totals_, row));
    const Value total =
        f_.call("llvm.vector.reduce.fadd." + Function::mangled(lanes), real(0), {real(0), lanes});
    const Value may_be_empty =
        Body(f_, {{}, 1}).condition(a_.zero_if_masked ? 1 : non_negative(-a_.n.extent));
    const Value is_empty = f_.binary("and", may_be_empty, f_.compare("fcmp oeq", total, real(0)));
    const Value factor = f_.select(is_empty, real(0), f_.binary("fdiv", real(1), total));
    for_each_vector(a_.e.extent, [&](const Sym& e) {
      Body body = body_for(a_.e, e, {{a_.m.name, top_ + row}}, width_);
      body.bind(make_expr(Accumulator{}, a_.type),
                f_.binary("fmul", vector_at(at(sums_, row, e)), factor));
      for (const Store& store : f_.kernel().stores) body.store(store);
    });
  }

  const Attention& a_;
  Function f_;
  int width_;
  int64_t panel_;
  Table scores_, sums_, peaks_;
  Table totals_;  ///< Of the weights, for each lane apart.
  Sym batch_, top_, rows_;
};

}  // namespace

Program generate(const Attention& attention, const Kernel& kernel, const Target& target) {
  return AttentionPrinter(attention, kernel, target).print();
}

}  // namespace ingot::codegen::cpu
