// Composite operations on a CPU. A task is one row: it computes the row's operands into the
// workspace, calls one of codegen/llvm/routines.cpp, and makes the stores from its result.
#include "codegen/cpu/body.h"
#include "codegen/cpu/generate.h"

namespace ingot::codegen::cpu {
namespace {

/// What a routine needs.
struct Call {
  Ints operands;      ///< Which of the operation's it reads.
  Syms numbers;       ///< Its last arguments.
  Sym spare_bytes{};  ///< Of memory for its own use.
};

Call call_for(const Composite& composite) {
  const Loops& loops = composite.operands[0].loops;
  const Sym& wanted = composite.loops.back().extent;
  if (const auto* op = std::get_if<ir::Sort>(&composite.op))
    return {{0}, {loops[1].extent, wanted, op->descends ? 1 : 0}, loops[1].extent * 16};
  if (const auto* op = std::get_if<ir::Scan>(&composite.op))
    return {{0}, {wanted, static_cast<int64_t>(op->kind), op->is_exclusive ? 1 : 0}};
  if (std::holds_alternative<ir::Compact>(composite.op)) return {{0}, {loops[0].extent, wanted}};
  return {{0, 1, 3, 4}, {loops[1].extent, wanted}, wanted * 40};
}

/// Routines come for few types.
DType type_in_routine(DType type) {
  if (is_float(type) || type == DType::Bool) return arithmetic_type(type);
  return type == DType::UInt64 ? type : DType::Int64;
}

class CompositePrinter {
 public:
  CompositePrinter(const Composite& composite, const Kernel& kernel, const Target& target)
      : composite_(composite),
        kernel_(kernel),
        f_(kernel),
        has_rows_(composite.loops.size() > 1),
        rows_(has_rows_ ? composite.dim(0) : 1),
        width_(target.vector_bytes / 4) {}

  Program print() {
    const Call call = call_for(composite_);
    const bool sorts = std::holds_alternative<ir::Sort>(composite_.op);
    const Exprs values = transformed(call.operands, [&](int64_t i) {
      const Expr& value = composite_.operands[i].value;
      const Expr rounded = is_16_bit_float(value->type) ? cast(value, value->type) : value;
      const DType type =
          sorts && value->type == DType::Bool ? DType::Int64 : type_in_routine(value->type);
      return type == value->type ? rounded : cast(rounded, type);
    });
    const DType result = type_in_routine(composite_.type);
    Syms starts{0};
    const auto add_array = [&](const Sym& bytes) {
      starts.push_back(starts.back() + ceil_div(bytes, Sym(kPadding)) * kPadding + kPadding);
    };
    for (size_t i = 0; i < values.size(); ++i)
      add_array(trip_count(in_row(loops_of(call, i))) * size_of(values[i]->type));
    add_array(trip_count(in_row(composite_.loops)) * size_of(result));
    add_array(call.spare_bytes);

    // A range of tasks uses its first one's share of the workspace again and again.
    const Value share = f_.binary("mul", Function::first_task(), f_.size(starts.back()));
    std::vector<Value> arguments =
        transformed(part(starts, 0, std::ssize(starts) - 1), [&](const Sym& start) {
          return element_at(Function::workspace(), "i8", f_.binary("add", share, f_.size(start)));
        });
    for (const Sym& number : call.numbers) arguments.push_back(f_.size(number));
    f_.loop_over_tasks([&] {
      for (size_t i = 0; i < values.size(); ++i) fill(arguments[i], loops_of(call, i), values[i]);
      f_.call(fmt::format("{}.{}", name_of(composite_.op), values[0]->type), {"", "void"},
              arguments);
      finish(arguments[values.size()], result);
    });
    Program program = f_.finish("row by row", rows_ * min(composite_.loops.back().extent, 1));
    program.workspace_bytes = rows_ * starts.back();
    return program;
  }

 private:
  /// After each array, for the lanes of its last vector.
  static constexpr int64_t kPadding = 128;

  [[nodiscard]] const Loops& loops_of(const Call& call, size_t i) const {
    return composite_.operands[call.operands[i]].loops;
  }
  [[nodiscard]] Loops in_row(const Loops& loops) const {
    return has_rows_ && !loops.empty() ? part(loops, 1, std::ssize(loops)) : loops;
  }

  Value element_at(const Value& array, std::string_view element, const Value& index) {
    return f_.emit("ptr", 1, "getelementptr {}, {}, {}", element, array, index);
  }

  /// Calls `visit` with a body for each vector of a row's elements, and the place of its first.
  void for_each_vector(const Loops& loops, const std::function<void(Body&, const Value&)>& visit) {
    const Sym count = trip_count(in_row(loops));
    const Sym vectors = ceil_div(count, Sym(width_));
    const Sym first = Sym::index("vector", vectors) * width_;
    const Sym element = first + Lanes::lane(width_);
    Variables variables = split_into_loops(element, in_row(loops));
    if (has_rows_ && !loops.empty()) variables[loops[0].name] = Sym::index("task", rows_);
    f_.loop("vector", integer(0), f_.size(vectors), [&] {
      const Sym is_inside = count.divisor() % width_ == 0 ? 1 : non_negative(count - 1 - element);
      Body body(f_, {variables, width_, is_inside});
      visit(body, body.index(first));
    });
  }

  void fill(const Value& array, const Loops& loops, const Expr& value) {
    for_each_vector(loops, [&](Body& body, const Value& first) {
      Value vector = f_.splat(body.value(value), width_);
      if (value->type == DType::Bool) vector = f_.convert("zext", vector, "i8");
      f_.store(element_at(array, vector.element, first), vector);
    });
  }

  void finish(const Value& array, DType type) {
    for_each_vector(composite_.loops, [&](Body& body, const Value& first) {
      const Value like{"", register_type(type), width_};
      Value vector = f_.load(element_at(array, like.element, first), like);
      if (register_type(composite_.type) != like.element)
        vector = f_.convert("trunc", vector, register_type(composite_.type));
      body.bind(make_expr(Accumulator{}, composite_.type), vector);
      for (const Store& store : kernel_.stores) body.store(store);
    });
  }

  const Composite& composite_;
  const Kernel& kernel_;
  Function f_;
  bool has_rows_;
  Sym rows_;
  int width_;
};

}  // namespace

/// The expansions of the others are mostly products and elementwise steps, which suit a CPU.
bool takes(const ir::Node& node) {
  if (node.is<ir::Sort>()) return node.inputs[0]->rank() == 2 || node.inputs[0]->dim(2) == 1;
  return node.is<ir::Scan, ir::Compact, ir::Nms>();
}

Program generate(const Composite& composite, const Kernel& kernel, const Target& target) {
  return CompositePrinter(composite, kernel, target).print();
}

}  // namespace ingot::codegen::cpu
