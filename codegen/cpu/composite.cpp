// Composite operations on a CPU. For each of its rows, a task computes the operands into the
// workspace, calls one of codegen/llvm/routines.cpp, and makes the stores from its result.
#include "codegen/cpu/body.h"
#include "codegen/cpu/generate.h"
#include "codegen/cpu/recurrence.h"
#include "codegen/cpu/roi_align.h"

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
  if (std::holds_alternative<ir::Fft>(composite.op))
    return {{0}, {loops[1].extent}, (loops[1].extent * 17 + 1) * 16};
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
        call_(call_for(composite)),
        is_complex_(std::holds_alternative<ir::Fft>(composite.op)),
        has_rows_(composite.loops.size() > 1),
        rows_(has_rows_ ? composite.dim(0) : 1),
        width_(target.vector_bytes / 4) {}

  Program print() {
    const std::vector<Source> sources = find_sources();
    const DType result = type_in_routine(composite_.type);
    Syms sizes = transformed(sources, [&](const Source& x) {
      return trip_count(in_row(x.loops)) * size_of(x.value->type);
    });
    sizes.resize(sizes.size() + (is_complex_ ? 2 : 1),
                 trip_count(in_row(composite_.loops)) * size_of(result));
    sizes.push_back(call_.spare_bytes);

    // A range of tasks uses its first one's share of the workspace again and again.
    const Syms starts = starts_of(sizes);
    const Value share = f_.binary("mul", Function::first_task(), f_.size(starts.back()));
    const std::vector<Value> arrays =
        transformed(part(starts, 0, std::ssize(sizes)), [&](const Sym& start) {
          return element_at(Function::workspace(), "i8", f_.binary("add", share, f_.size(start)));
        });
    const auto numbers = transformed(call_.numbers, [&](const Sym& x) { return f_.size(x); });
    if (is_complex_) f_.call("fft.plan", {"", "void"}, {arrays.back(), numbers[0]});
    const Sym tasks = for_each_row([&] {
      for (size_t i = 0; i < sources.size(); ++i) fill(arrays[i], sources[i]);
      f_.call(fmt::format("{}.{}", name_of(composite_.op), sources[0].value->type), {"", "void"},
              concatenated(arrays, numbers));
      finish(part(arrays, std::ssize(sources), std::ssize(arrays) - 1), result);
    });
    Program program = f_.finish("row by row", tasks * min(trip_count(composite_.loops), 1));
    program.workspace_bytes = tasks * starts.back();
    return program;
  }

 private:
  /// After each array, for the lanes of its last vector.
  static constexpr int64_t kPadding = 128;
  /// Each has a share of the workspace.
  static constexpr int64_t kMostTasks = 128;

  /// What fills one of a routine's arrays.
  struct Source {
    Loops loops;
    Expr value;
    Variables fixed{};
  };

  /// The parts of complex numbers get an array each.
  [[nodiscard]] std::vector<Source> find_sources() const {
    const bool sorts = std::holds_alternative<ir::Sort>(composite_.op);
    auto sources = transformed(call_.operands, [&](int64_t i) {
      const Expr& value = composite_.operands[i].value;
      const Expr rounded = is_16_bit_float(value->type) ? cast(value, value->type) : value;
      const DType type =
          sorts && value->type == DType::Bool ? DType::Int64 : type_in_routine(value->type);
      return Source{composite_.operands[i].loops,
                    type == value->type ? rounded : cast(rounded, type)};
    });
    if (!is_complex_) return sources;
    const Source& z = sources[0];
    return transformed(Ints{0, 1}, [&](int64_t i) {
      return Source{part(z.loops, 0, 2), z.value, {{z.loops[2].name, i}}};
    });
  }

  /// With one more, for the end.
  static Syms starts_of(const Syms& sizes) {
    Syms starts{0};
    for (const Sym& bytes : sizes)
      starts.push_back(starts.back() + ceil_div(bytes, Sym(kPadding)) * kPadding + kPadding);
    return starts;
  }

  /// Gives the number of tasks.
  Sym for_each_row(const std::function<void()>& body) {
    const Sym tasks = min(rows_, kMostTasks);
    f_.loop_over_tasks([&] {
      const auto first_row = [&](const Value& task) {
        return f_.binary("udiv", f_.binary("mul", task, f_.size(rows_)), f_.size(tasks));
      };
      const Value task = f_.variable("task");
      const Value begin = first_row(task);
      f_.loop("row", begin, first_row(f_.binary("add", task, integer(1))), body);
    });
    return tasks;
  }

  [[nodiscard]] Loops in_row(const Loops& loops) const {
    return has_rows_ && !loops.empty() ? part(loops, 1, std::ssize(loops)) : loops;
  }

  Value element_at(const Value& array, std::string_view element, const Value& index) {
    return f_.emit("ptr", 1, "getelementptr {}, {}, {}", element, array, index);
  }

  /// Calls `visit` with a body for each vector of a row's elements, and the place of its first.
  void for_each_vector(const Loops& loops, Variables variables,
                       const std::function<void(Body&, const Value&)>& visit) {
    const Sym count = trip_count(in_row(loops));
    const Sym vectors = ceil_div(count, Sym(width_));
    const Sym first = Sym::index("vector", vectors) * width_;
    const Sym element = first + Lanes::lane(width_);
    variables.merge(split_into_loops(element, in_row(loops)));
    if (has_rows_ && !loops.empty()) variables[loops[0].name] = Sym::index("row", rows_);
    f_.loop("vector", integer(0), f_.size(vectors), [&] {
      const Sym is_inside = count.divisor() % width_ == 0 ? 1 : non_negative(count - 1 - element);
      Body body(f_, {variables, width_, is_inside});
      visit(body, body.index(first));
    });
  }

  void fill(const Value& array, const Source& source) {
    for_each_vector(source.loops, source.fixed, [&](Body& body, const Value& first) {
      Value vector = f_.splat(body.value(source.value), width_);
      if (source.value->type == DType::Bool) vector = f_.convert("zext", vector, "i8");
      f_.store(element_at(array, vector.element, first), vector);
    });
  }

  void finish(const std::vector<Value>& parts, DType type) {
    for_each_vector(composite_.loops, {}, [&](Body& body, const Value& first) {
      const Value like{"", register_type(type), width_};
      for (int number = 0; const Value& array : parts) {
        Value vector = f_.load(element_at(array, like.element, first), like);
        if (register_type(composite_.type) != like.element)
          vector = f_.convert("trunc", vector, register_type(composite_.type));
        body.bind(make_expr(Accumulator{number++}, composite_.type), vector);
      }
      for (const Store& store : kernel_.stores) body.store(store);
    });
  }

  const Composite& composite_;
  const Kernel& kernel_;
  Function f_;
  Call call_;
  bool is_complex_;
  bool has_rows_;
  Sym rows_;
  int width_;
};

}  // namespace

/// The expansions of the others are mostly products and elementwise steps, which suit a CPU.
bool takes(const ir::Node& node) {
  if (node.is<ir::Sort>()) return node.inputs[0]->rank() == 2 || node.inputs[0]->dim(2) == 1;
  if (node.is<ir::Recurrence>()) return takes_recurrence(node);
  if (node.is<ir::Fft>()) return node.inputs.size() == 1;
  return node.is<ir::Scan, ir::Compact, ir::Nms, ir::RoiAlign>();
}

Program generate(const Composite& composite, const Kernel& kernel, const Target& target) {
  if (std::holds_alternative<ir::Recurrence>(composite.op))
    return generate_recurrence(composite, kernel, target);
  if (std::holds_alternative<ir::RoiAlign>(composite.op))
    return generate_roi_align(composite, kernel, target);
  return CompositePrinter(composite, kernel, target).print();
}

}  // namespace ingot::codegen::cpu
