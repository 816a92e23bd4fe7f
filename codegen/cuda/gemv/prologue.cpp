#include "codegen/cuda/gemv/prologue.h"

#include "codegen/cuda/common/passes.h"

namespace ingot::codegen::cuda::gemv {
namespace {

constexpr int kWidth = 8;

Exprs parts_of(const Expr& value, const std::function<bool(const Expr&)>& is_wanted) {
  Exprs parts = post_order({value});
  std::erase_if(parts, std::not_fn(is_wanted));
  return parts;
}

}  // namespace

/// Each thread has a few pieces of the row, and holds all that it loads for them in registers.
int64_t print_prologue(Source& source, const Prologue& prologue, DType type, int threads,
                       int64_t offset) {
  const int64_t pieces = prologue.column.extent.constant() / kWidth;
  const int64_t steps = ceil_div(pieces, int64_t{threads});
  const Lanes lanes{split_into_loops(Sym::index("piece", pieces), {prologue.column}, kWidth),
                    kWidth};
  const auto open_loop = [&] {
    source.line("#pragma unroll");
    source.open("for (int step = 0; step < {}; ++step)", steps);
    source.line("const Index piece = step * {} + thread_index();", threads);
    if (pieces % threads != 0) source.line("if (piece >= {}) continue;", pieces);
  };
  const auto is_weight = [&](const Expr& x) {
    const auto* load = x->as<Address>();
    return load != nullptr && x->operands.empty() &&
           source.kernel().buffers[load->buffer].is_constant;
  };
  const auto is_kept = [](const Expr& x) { return x->as<Kept>() != nullptr; };
  Passes passes(source,
                {.threads = threads,
                 .team = threads,
                 .stride = 1,
                 .steps = steps,
                 .width = kWidth,
                 .rows = 1},
                open_loop, offset + pieces * kVectorBytes);

  source.open("const auto prologue = [=]");
  passes.print(lanes, parts_of(prologue.value, is_weight), {});
  source.line("wait_for_inputs();");
  passes.print(lanes, parts_of(prologue.value, is_kept), {});
  for (const Exprs& reductions : reduction_passes({{{}, prologue.value}}))
    passes.print(lanes, {}, reductions);

  open_loop();
  source.line("Vector<float, {}> elements;", kWidth);
  Body body = passes.body(lanes);
  body.in_each_lane(fmt::format("elements.at[lane] = {};", body.value(prologue.value)));
  if (prologue.overflow != 0) body.check_range(prologue.value, type, prologue.overflow);
  body.print();
  source.line("write_shared({} + piece * {}, narrow_vector<{}>(elements));", offset, kVectorBytes,
              memory_type(type));
  source.close();
  source.line("sync_block();");
  source.close(";");
  return passes.shared_end();
}

}  // namespace ingot::codegen::cuda::gemv
