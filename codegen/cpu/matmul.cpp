// Matrix products on a CPU. A block of a few rows by a few vectors stays in registers through all
// of K. A task is a band of such blocks down one panel of B, which so stays in the cache.
#include "codegen/cpu/arithmetic.h"
#include "codegen/cpu/body.h"
#include "codegen/cpu/generate.h"

namespace ingot::codegen::cpu {
namespace {

constexpr int64_t kBlocksInBand = 16;
constexpr int64_t kWeightsInWord = 8;
constexpr int64_t kMostRows = 8;  ///< Each takes an address register.

/// K is walked in runs, within which a row of A is adjacent and wholly there or wholly padding.
/// For a convolution, a run is the channels of one tap.
Sym longest_run(const MatrixProduct& product) {
  const auto is_run = [&](const Sym& length) {
    const Sym within = Sym::index("within", length);
    const Lanes lanes(
        {{product.k.name, Sym::index("run", product.k.extent / length) * length + within}}, 1);
    return !depends_on(lanes(product.a.offset) - within, "within") &&
           !depends_on(lanes(product.a.guard), "within");
  };
  if (product.a.guard == 1 && is_run(product.k.extent)) return product.k.extent;
  const int64_t divisor = product.k.extent.divisor();
  for (int64_t length = divisor; length > 1; --length) {
    if (divisor % length == 0 && is_run(length)) return length;
  }
  return 1;
}

class MatmulPrinter {
 public:
  MatmulPrinter(const MatrixProduct& product, const Kernel& kernel, const Target& target)
      : p_(product),
        f_(kernel),
        width_(target.vector_bytes / 4),
        parts_(product.part.extent.constant()),
        vectors_(ceil_div(
            std::clamp<int64_t>(product.n.extent.range().high, 1, target.panel_width() / parts_),
            width_)),
        rows_(std::min({kMostRows, target.vector_registers * 3 / 4 / (vectors_ * parts_),
                        std::max<int64_t>(product.m.extent.range().high, 1)})),
        zero_(literal(0.0, DType::Float32, width_)) {}

  Program print() {
    const Sym blocks = ceil_div(p_.m.extent, Sym(rows_));
    const Loops tasks{p_.batch,
                      {"band", ceil_div(blocks, Sym(kBlocksInBand))},
                      {"panel", ceil_div(p_.n.extent, Sym(vectors_ * width_))}};
    const Variables place = split_into_loops(Sym::index("task", trip_count(tasks)), tasks);
    batch_ = place.at(p_.batch.name);
    panel_ = place.at("panel");
    top_ = Sym::index("block", blocks) * rows_;
    f_.loop_over_tasks([&] {
      const Sym first = place.at("band") * kBlocksInBand;
      const Value begin = index(first);
      f_.loop("block", begin, index(min(first + kBlocksInBand, blocks)),
              [&] { print_epilogue(print_sums()); });
    });
    return f_.finish(fmt::format("blocks of {}x{}", rows_, vectors_ * parts_ * width_),
                     trip_count(tasks));
  }

 private:
  Value index(const Sym& sym) { return Body(f_, {{}, 1}).index(sym); }

  /// `variables` has all but the batch and the columns.
  Body body_for(const Sym& vector, Variables variables) {
    const Sym column = (panel_ * vectors_ + vector) * width_ + Lanes::lane(width_);
    variables[p_.batch.name] = batch_;
    variables[p_.n.name] = column;
    const bool has_tail = p_.n.extent.divisor() % (vectors_ * width_) != 0;
    return {f_,
            {std::move(variables), width_, has_tail ? non_negative(p_.n.extent - 1 - column) : 1}};
  }

  /// Where a run of a row of A starts. Rows past the end repeat the last.
  Value start_of_run(int64_t row, const Sym& k, const Sym& length) {
    const std::string name = fmt::format("row{}", row);
    f_.set_variable(name, index(min(top_ + row, p_.m.extent - 1)));
    const Lanes lanes(
        {{p_.batch.name, batch_}, {p_.m.name, Sym::index(name, p_.m.extent)}, {p_.k.name, k}}, 1);
    Body body(f_, lanes);
    Value start = body.pointer(p_.a.buffer, lanes(p_.a.offset));
    if (p_.a.guard == 1) return start;
    return f_.select(body.condition(lanes(p_.a.guard)), start,
                     f_.zeros(length.constant() * size_of(p_.type)));
  }

  /// Adds the terms at one place of the run that starts at `first`.
  void print_step(const std::vector<Value>& sums, const std::vector<Value>& starts,
                  const Sym& first, const Sym& place) {
    const int64_t across = parts_ * vectors_;
    const auto b = transformed(count_up(0, across), [&](int64_t i) {
      return f_.splat(
          body_for(i % vectors_, {{p_.k.name, first + place}, {p_.part.name, i / vectors_}})
              .value(p_.b),
          width_);
    });
    for (int64_t row = 0; row < rows_; ++row) {
      const Value element{"", memory_type(p_.type)};
      const Value at =
          f_.emit("ptr", 1, "getelementptr {}, {}, {}", element.type(), starts[row], index(place));
      const Value a = f_.splat(widen(f_, f_.load(at, element), p_.type), width_);
      for (int64_t i = 0; i < across; ++i) {
        const Value& sum = sums[row * across + i];
        f_.store(sum, f_.intrinsic("fmuladd", {a, b[i], f_.load(sum, zero_)}));
      }
    }
  }

  /// Gives the sums, by row, part and vector.
  std::vector<Value> print_sums() {
    const int64_t across = parts_ * vectors_;
    std::vector<Value> sums =
        transformed(count_up(0, rows_ * across), [&](int64_t) { return f_.allocate(zero_); });
    for (const Value& sum : sums) f_.store(sum, zero_);
    const Sym length = longest_run(p_);
    const Sym runs = length == p_.k.extent ? 1 : p_.k.extent / length;
    const Sym first = Sym::index("run", runs) * length;
    f_.loop("run", integer(0), f_.size(runs), [&] {
      const auto starts = transformed(
          count_up(0, rows_), [&](int64_t row) { return start_of_run(row, first, length); });
      // Packed weights share their words and scales, which the compiler sees if they come together.
      const int64_t together =
          p_.expands_b() && length.divisor() % kWeightsInWord == 0 ? kWeightsInWord : 1;
      f_.loop("within", integer(0), f_.size(length / together), [&] {
        for (int64_t i = 0; i < together; ++i)
          print_step(sums, starts, first, Sym::index("within", length / together) * together + i);
      });
    });
    return sums;
  }

  /// The sums go through the stack, so that the epilogue's code is there once.
  void print_epilogue(const std::vector<Value>& sums) {
    const Value block = f_.allocate(zero_, std::ssize(sums));
    const auto slot = [&](const Sym& i) {
      return f_.emit("ptr", 1, "getelementptr {}, {}, {}", zero_.type(), block, index(i));
    };
    for (int64_t i = 0; i < std::ssize(sums); ++i) f_.store(slot(i), f_.load(sums[i], zero_));
    const Sym row = Sym::index("row", p_.m.extent);
    const Sym vector = Sym::index("vector", vectors_);
    const Value begin = index(top_);
    f_.loop("row", begin, index(min(top_ + rows_, p_.m.extent)), [&] {
      f_.loop("vector", integer(0), integer(vectors_), [&] {
        Body body = body_for(vector, {{p_.m.name, row}});
        for (int part = 0; part < parts_; ++part) {
          body.bind(make_expr(Accumulator{part}, p_.type),
                    f_.load(slot(((row - top_) * parts_ + part) * vectors_ + vector), zero_));
        }
        for (const Store& store : f_.kernel().stores) body.store(store);
      });
    });
  }

  const MatrixProduct& p_;
  Function f_;
  int width_;
  int64_t parts_;
  int64_t vectors_;  ///< Of each part.
  int64_t rows_;
  Value zero_;
  Sym batch_, panel_, top_;
};

}  // namespace

Program generate(const MatrixProduct& product, const Kernel& kernel, const Target& target) {
  return MatmulPrinter(product, kernel, target).print();
}

}  // namespace ingot::codegen::cpu
