// Loop nests on a CPU. A task is one step of the parallel loops, or if vectors run along the last
// of those, a chunk of it.
#include <bit>

#include "codegen/cpu/arithmetic.h"
#include "codegen/cpu/body.h"
#include "codegen/cpu/generate.h"

namespace ingot::codegen::cpu {
namespace {

constexpr int64_t kVectorsInTask = 64;

class LoopPrinter {
 public:
  LoopPrinter(const LoopNest& nest, const Kernel& kernel, const Target& target)
      : nest_(nest), kernel_(kernel), f_(kernel) {
    const Loops& loops = nest.inner_is_contiguous ? nest.inner : nest.parallel;
    if (loops.empty()) return;
    along_ = &loops.back();
    const int64_t longest =
        std::clamp<int64_t>(along_->extent.range().high, 1, target.vector_bytes / 4);
    width_ = static_cast<int>(std::bit_ceil<uint64_t>(longest));
  }

  Program print() {
    Loops outer = nest_.parallel;
    const bool in_chunks = along_ != nullptr && !nest_.inner_is_contiguous;
    if (in_chunks) outer.back() = {"#chunk", ceil_div(vectors(), Sym(kVectorsInTask))};
    variables_ = split_into_loops(Sym::index("task", trip_count(outer)), outer);
    f_.loop_over_tasks([&] {
      if (!in_chunks) return print_item();
      const Sym first = variables_.at("#chunk") * kVectorsInTask;
      Body bounds(f_, {{}, 1});
      const Value begin = bounds.index(first);
      open_vector_loop(begin, bounds.index(min(first + kVectorsInTask, vectors())),
                       [&] { print_item(); });
    });
    return f_.finish(fmt::format("vectors of {}", width_), trip_count(outer));
  }

 private:
  [[nodiscard]] Sym vectors() const { return ceil_div(along_->extent, Sym(width_)); }
  [[nodiscard]] int item_width() const { return nest_.inner_is_contiguous ? 1 : width_; }
  [[nodiscard]] Sym is_inside() const {
    if (along_ == nullptr || along_->extent.divisor() % width_ == 0) return 1;
    return non_negative(along_->extent - 1 - variables_.at(along_->name));
  }

  void open_vector_loop(const Value& begin, const Value& end, const std::function<void()>& body) {
    variables_[along_->name] = Sym::index("vector", vectors()) * width_ + Lanes::lane(width_);
    f_.loop("vector", begin, end, body);
  }

  void open_inner_loops(const std::function<void()>& body, size_t depth = 0) {
    if (depth == nest_.inner.size()) return body();
    const Loop& loop = nest_.inner[depth];
    if (&loop == along_) return open_vector_loop(integer(0), f_.size(vectors()), body);
    const std::string name = fmt::format("inner{}", depth);
    variables_[loop.name] = Sym::index(name, loop.extent);
    f_.loop(name, integer(0), f_.size(loop.extent), [&] { open_inner_loops(body, depth + 1); });
  }

  Body make_body(bool is_inner) {
    const bool has_lanes = is_inner || !nest_.inner_is_contiguous;
    Body body(f_, has_lanes ? Lanes(variables_, width_, is_inside()) : Lanes(variables_, 1));
    for (const auto& [expr, value] : totals_) body.bind(expr, value);
    return body;
  }

  void print_item() {
    for (const Exprs& pass : reduction_passes(kernel_.stores)) print_pass(pass);
    for (const bool is_inner : {true, false}) {
      Stores stores = kernel_.stores;
      std::erase_if(stores,
                    [&](const Store& s) { return runs_within(s, nest_.inner) != is_inner; });
      if (stores.empty()) continue;
      const auto print_stores = [&] {
        Body body = make_body(is_inner);
        for (const Store& store : stores) body.store(store);
      };
      is_inner ? open_inner_loops(print_stores) : print_stores();
    }
  }

  void print_pass(const Exprs& reductions) {
    const auto combine = [&](const Expr& reduction, const Value& a, const Value& b) {
      return apply(f_, reduction->as<Reduction>()->combiner, reduction->type, {a, b});
    };
    const auto identity = [&](const Expr& reduction) {
      const DType type = arithmetic_type(reduction->type);
      return literal(identity_of(reduction->as<Reduction>()->combiner, type), type, width_);
    };
    const auto slots = transformed(reductions, [&](const Expr& reduction) {
      Value slot = f_.allocate(identity(reduction));
      f_.store(slot, identity(reduction));
      return slot;
    });
    open_inner_loops([&] {
      Body body = make_body(true);
      for (size_t i = 0; i < reductions.size(); ++i) {
        const Value before = f_.load(slots[i], identity(reductions[i]));
        const Value after = combine(reductions[i], before, body.value(reductions[i]->operands[0]));
        f_.store(slots[i], f_.select(body.condition(is_inside()), after, before));
      }
    });
    for (size_t i = 0; i < reductions.size(); ++i) {
      Value total = f_.load(slots[i], identity(reductions[i]));
      while (total.width > item_width()) {
        const Value low = half_of(total, 0);
        total = combine(reductions[i], low, half_of(total, 1));
      }
      totals_.emplace_back(reductions[i], total);
    }
  }

  Value half_of(const Value& x, int64_t which) {
    const int width = x.width / 2;
    if (width == 1) return f_.emit(x.element, 1, "extractelement {}, i64 {}", x, which);
    const auto lanes = transformed(count_up(which * width, (which + 1) * width),
                                   [](int64_t i) { return integer(i, "i32"); });
    return f_.emit(x.element, width, "shufflevector {0}, {0}, <{1} x i32> <{2}>", x, width,
                   join(lanes));
  }

  const LoopNest& nest_;
  const Kernel& kernel_;
  Function f_;
  const Loop* along_ = nullptr;  ///< The loop that vectors run along.
  int width_ = 1;
  Variables variables_;
  std::vector<std::pair<Expr, Value>> totals_;
};

}  // namespace

Program generate(const LoopNest& nest, const Kernel& kernel, const Target& target) {
  return LoopPrinter(nest, kernel, target).print();
}

}  // namespace ingot::codegen::cpu
