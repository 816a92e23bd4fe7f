// Instantiates attention.cuh, attention_pipeline.cuh and attention_slabs.cuh.
#include "codegen/cuda/attention/attention.h"
#include "codegen/cuda/attention/blocking.h"
#include "codegen/cuda/common/elements.h"
#include "codegen/cuda/common/functors.h"

namespace ingot::codegen::cuda::attention {
namespace {

void print_operands(Source& source, const Attention& attention) {
  const auto print = [&](std::string_view name, const Address& address, const Loop& rows,
                         const Loop& features, DType type) {
    const int width = static_cast<int>(kVectorBytes / size_of(type));
    const Sym feature = Sym::index("piece", features.extent / width) * width + Lanes::lane(width);
    print_operand(source, name, "Index batch, Index row, Index piece", address,
                  {{{attention.batch.name, Sym::index("batch", attention.batch.extent)},
                    {rows.name, Sym::index("row", rows.extent)},
                    {features.name, feature}},
                   width});
  };
  print("q", attention.q, attention.m, attention.d, attention.key_type);
  print("k", attention.k, attention.n, attention.d, attention.key_type);
  print("v", attention.v, attention.n, attention.e, attention.type);
}

void print_bias(Source& source, const Attention& attention, int run) {
  source.open("const auto bias = [=](Index batch, Index row, Index run)");
  Body body(source, lanes_of_run(attention.batch, attention.m, attention.n, run));
  const Expr bias = attention.bias ? attention.bias : constant(0.0, DType::Float32);
  body.in_each_lane(fmt::format("terms.at[lane] = {};", body.value(bias)));
  body.print_shared();
  source.open("return [=]");
  source.line("Vector<float, {}> terms;", run);
  body.print_rest();
  source.line("return terms;");
  source.close(";");
  source.close(";");
}

Program print(const Attention& attention, const Kernel& kernel, const Target& target,
              const Blocking& blocking) {
  const int64_t width = attention.e.extent.constant();
  Source source(kernel);
  source.configure("Element", attention.type);
  source.configure("Key", attention.key_type);
  const int64_t depth_bytes = blocking.is_in_slabs
                                  ? kSlabBytes
                                  : attention.d.extent.constant() * size_of(attention.key_type);
  source.configure("kDepth", depth_bytes / size_of(attention.type));
  source.configure("kWidth", width);
  source.configure("kValueTiles", value_tiles(attention, blocking));
  source.configure("kWarps", blocking.warps);
  source.configure("kTilesM", blocking.tiles_m);
  source.configure("kKeys", blocking.keys);
  source.configure("kSplits", blocking.splits);
  source.configure("kWindows", blocking.windows);
  source.configure("kByPieces", blocking.by_warpgroups ? 1 : 0);
  if (blocking.by_warpgroups)
    source.use_wgmma({blocking.keys, 8 * value_tiles(attention, blocking)});
  source.configure("kHasBias", has_bias(attention) ? 1 : 0);
  source.configure("kHalfSums", sums_in_half(attention, target) ? 1 : 0);
  source.configure("kZeroIfMasked", attention.zero_if_masked ? 1 : 0);
  const int key_run = blocking.is_pipelined && !has_key_groups(attention) ? 2 : kRun;
  source.configure("kKeyRun", key_run);
  // Steps without a bias fold the scale into their exponentials.
  const bool has_spans =
      attention.key_spans && attention.scale > 0 && !kernel.wide_indices && blocking.windows == 1;
  source.configure("kHasSpans", has_spans ? 1 : 0);
  if (has_spans) print_reader(source, "spans", *attention.key_spans);
  const std::string functors =
      fmt::format("q, k, v, {}, bias, epilogue", has_spans ? "spans" : "nullptr");
  print_bias(source, attention, key_run);
  source.leave_blanks(Blank::Opens::IfCrowded);
  print_epilogue(source, attention.batch, attention.m, attention.e, 2);
  const std::string queries = source.size_in_tiles(attention.m.extent, blocking.rows());
  source.line("const AttentionSizes<Index> sizes{{{}, {}, {}}};", queries,
              source.size_in_tiles(attention.n.extent, blocking.keys),
              literal(attention.scale, DType::Float32));
  source.line("const Scratch scratch{{fault, workspace, counters, block}};");

  const Sym tiles = attention.batch.extent * ceil_div(attention.m.extent, Sym(blocking.rows()));
  const Sym split_tiles = blocking.splits > 1 && !blocking.joins_windows ? tiles : 0;
  const int64_t threads = 32 * blocking.warps;
  Program program{
      .source = {},
      .entry = {},
      .tactic = to_string(blocking),
      .blocks = ceil_div(tiles * blocking.splits, Sym(blocking.windows)),
      .threads = static_cast<int>(threads * blocking.windows),
      .shared_bytes = shared_bytes(attention, blocking),
      .workspace_bytes = split_tiles * (blocking.splits * bytes_of_split(attention, blocking)),
      .counters = split_tiles * blocking.warps};
  if (blocking.is_pipelined) {
    const int64_t producers = producer_threads(threads, registers(attention, blocking));
    const std::vector<Matrices> boxes = boxes_of(attention);
    program.threads += static_cast<int>(producers);
    source.configure("kProducers", producers);
    source.configure("kStages", blocking.stages);
    source.configure("kOverlaps", blocking.overlaps ? 1 : 0);
    print_matrices(source, "q", boxes[0], blocking.rows());
    print_matrices(source, "k", boxes[1], blocking.keys);
    print_matrices(source, "v", boxes[2], blocking.keys);
    source.line("pipelined_attention<Config>(sizes, scratch, {});", functors);
    return source.finish(program, {"attention_pipeline.cuh"});
  }
  print_operands(source, attention);
  if (blocking.is_in_slabs) {
    source.line("attention_in_slabs<{}<Config>>(sizes, int({}), scratch, {});",
                blocking.is_scalar ? "ScalarSlabs" : "TensorCoreSlabs",
                source.size(attention.d.extent / (kVectorBytes / size_of(attention.type))),
                functors);
    return source.finish(program,
                         {blocking.is_scalar ? "attention_scalar.cuh" : "attention_deep.cuh"});
  }
  source.line("attention<Config, {}>(sizes, {}, scratch, {});",
              blocking.by_warpgroups ? "WarpgroupProducts" : "WarpProducts",
              blocking.windows == 1 ? "0" : source.size(tiles * blocking.splits), functors);
  const bool is_light = blocking.by_warpgroups && blocking.warps == 8 && blocking.splits == 1 &&
                        registers(attention, blocking) <= 72;
  return source.finish(program,
                       {"attention.cuh", blocking.by_warpgroups ? "attention_warpgroups.cuh"
                                                                : "attention_warps.cuh"},
                       is_light ? 2 : 1);
}

Programs programs(const Kernel& kernel, const Target& target) {
  if (kernel.as<Attention>() == nullptr) return {};
  const Attention& attention = *kernel.as<Attention>();
  const Blocking best = rank_blockings(attention, kernel, target, {}).front();
  if (!best.is_scalar || attention.m.extent.is_constant())
    return {print(attention, kernel, target, best)};
  // Without tensor cores, a tile that one token leaves empty costs too much.
  const Blocking narrow{
      .warps = 1, .keys = 32, .splits = 8, .is_in_slabs = true, .is_scalar = true};
  Program for_few = print(attention, kernel, target, narrow);
  for_few.suits = non_negative(narrow.rows() - attention.m.extent);
  return {for_few, print(attention, kernel, target, best)};
}

Candidates candidates(const Kernel& kernel, const Target& target, const ir::SymValues& sizes) {
  if (kernel.as<Attention>() == nullptr) return {};
  const Attention& attention = *kernel.as<Attention>();
  return transformed(
      rank_blockings(attention, kernel, target, sizes), [&](const Blocking& blocking) {
        return Candidate{to_string(blocking), shape_of(blocking),
                         [&, blocking] { return print(attention, kernel, target, blocking); }};
      });
}

double clocks(const Kernel& kernel, const Target& target) {
  if (kernel.as<Attention>() == nullptr) return 0;
  const Attention& attention = *kernel.as<Attention>();
  // The cost only ranks. A mask that is worth searching is taken to be causal.
  return cost(attention, rank_blockings(attention, kernel, target, {}).front(), target, {}) *
         (attention.key_spans ? 0.9
          : attention.bias    ? 1.6
                              : 1.25);
}

}  // namespace

Family family() { return {programs, candidates, nullptr, clocks}; }

}  // namespace ingot::codegen::cuda::attention
