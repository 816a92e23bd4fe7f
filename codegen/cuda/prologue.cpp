#include "codegen/cuda/prologue.h"

#include "codegen/cuda/body.h"

namespace ingot::codegen::cuda {
namespace {

constexpr int kWidth = 8;

/// Each thread has a few pieces of the row, and holds all that it loads for them in registers.
class Printer {
 public:
  Printer(Source& source, const Prologue& prologue, int threads)
      : source_(source),
        prologue_(prologue),
        threads_(threads),
        pieces_(prologue.column.extent.constant() / kWidth),
        steps_(ceil_div(pieces_, int64_t{threads})) {}

  int64_t print(int64_t offset) {
    int64_t end = offset + pieces_ * kVectorBytes;
    source_.open("const auto prologue = [=]");
    print_kept([&](const Expr& x) {
      const auto* load = x->as<Address>();
      return load != nullptr && x->operands.empty() &&
             source_.kernel().buffers[load->buffer].is_constant;
    });
    source_.line("wait_for_inputs();");
    print_kept([](const Expr& x) { return x->as<Kept>() != nullptr; });
    for (const Exprs& pass : reduction_passes({{{}, prologue_.value}})) {
      for (const Expr& reduction : pass) {
        print_reduction(reduction, end);
        end += round_up(threads_ / 32 * size_of(arithmetic_type(reduction->type)), kVectorBytes);
      }
    }
    print_row(offset);
    source_.line("sync_block();");
    source_.close(";");
    return end;
  }

 private:
  struct Known {
    Expr expr;
    std::string name;
    bool varies;
  };

  Body open_loop() {
    source_.line("#pragma unroll");
    source_.open("for (int step = 0; step < {}; ++step)", steps_);
    source_.line("const Index piece = step * {} + thread_index();", threads_);
    if (pieces_ % threads_ != 0) source_.line("if (piece >= {}) continue;", pieces_);
    Body body(source_,
              {split_into_loops(Sym::index("piece", pieces_), {prologue_.column}, kWidth), kWidth});
    for (const Known& known : known_) body.bind(known.expr, known.name, known.varies);
    return body;
  }

  void print_kept(const std::function<bool(const Expr&)>& is_wanted) {
    for (const Expr& expr : post_order({prologue_.value})) {
      if (!is_wanted(expr)) continue;
      const std::string name = text("kept{}", known_.size());
      source_.line("{} {}[{}][{}] = {{}};", register_type(expr->type), name, steps_, kWidth);
      Body body = open_loop();
      body.in_each_lane(text("{}[step][lane] = {};", name, body.value(expr)));
      body.print();
      source_.close();
      known_.push_back({expr, name + "[step][lane]", true});
    }
  }

  void print_reduction(const Expr& reduction, int64_t offset) {
    const Opcode combiner = reduction->as<Reduction>()->combiner;
    const DType type = arithmetic_type(reduction->type);
    const std::string name = text("total{}", known_.size());
    source_.line("auto {} = splat<1>({});", name, literal(identity_of(combiner, type), type));
    Body body = open_loop();
    body.in_each_lane(text("{0}.at[0] = op::{1}({0}.at[0], {2});", name, combiner,
                           body.value(reduction->operands[0])));
    body.print();
    source_.close();
    source_.line("reduce_in_team<{}, 1>({}, {}, [](auto a, auto b) {{ return op::{}(a, b); }});",
                 threads_, name, offset, combiner);
    known_.push_back({reduction, name + ".at[0]", false});
  }

  void print_row(int64_t offset) {
    Body body = open_loop();
    source_.line("Vector<float, {}> elements;", kWidth);
    body.in_each_lane(text("elements.at[lane] = {};", body.value(prologue_.value)));
    body.print();
    source_.line("write_shared({} + piece * {}, narrow_vector<{}>(elements));", offset,
                 kVectorBytes, memory_type(prologue_.value->type));
    source_.close();
  }

  Source& source_;
  const Prologue& prologue_;
  int threads_;
  int64_t pieces_;
  int64_t steps_;
  std::vector<Known> known_;
};

}  // namespace

int64_t print_prologue(Source& source, const Prologue& prologue, int threads, int64_t offset) {
  return Printer(source, prologue, threads).print(offset);
}

}  // namespace ingot::codegen::cuda
