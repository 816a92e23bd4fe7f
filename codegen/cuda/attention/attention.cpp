// Instantiates attention.cuh, attention_pipeline.cuh and attention_scalar.cuh.
#include <array>
#include <cmath>

#include "codegen/cuda/attention/attention.h"
#include "codegen/cuda/common/elements.h"
#include "codegen/cuda/common/functors.h"
#include "codegen/cuda/common/tma.h"
#include "support/error.h"

namespace ingot::codegen::cuda::attention {
namespace {

/// See AttentionTile.
struct Blocking {
  int64_t warps = 4;
  int64_t tiles_m = 1;
  int64_t keys = 64;
  int64_t splits = 1;
  bool by_warpgroups = false;
  bool is_pipelined = false;
  int64_t stages = 2;
  bool is_scalar = false;
  bool overlaps = false;

  [[nodiscard]] int64_t rows() const { return 16 * tiles_m * warps; }
};

constexpr auto kBlockings = std::to_array<Blocking>({
    {.warps = 12, .by_warpgroups = true, .is_pipelined = true, .stages = 3, .overlaps = true},
    {.warps = 8, .by_warpgroups = true, .is_pipelined = true, .stages = 3, .overlaps = true},
    {.warps = 12, .by_warpgroups = true, .is_pipelined = true, .stages = 3},
    {.warps = 8, .by_warpgroups = true, .is_pipelined = true, .stages = 3},
    {.warps = 4, .by_warpgroups = true, .is_pipelined = true},
    {.warps = 12, .by_warpgroups = true},
    {.warps = 8, .by_warpgroups = true},
    {.warps = 4, .by_warpgroups = true},
    {8, 2},
    {4, 2},
    {8},
    {4},
    {2},
    {1},
    {.warps = 4, .tiles_m = 2, .is_scalar = true},
    {.warps = 4, .is_scalar = true},
    {.warps = 1, .is_scalar = true},
});

std::string shape_of(const Blocking& blocking) {
  const char* instruction = blocking.by_warpgroups ? "wgmma" : "mma";
  return fmt::format("{}{} {} queries in {} warps{}", blocking.is_scalar ? "fma" : instruction,
                     blocking.is_pipelined ? " tma" : "", blocking.rows(), blocking.warps,
                     blocking.overlaps ? ", overlapped" : "");
}

std::string to_string(const Blocking& blocking) {
  return fmt::format(
      fmt::runtime(blocking.splits == 1 ? "{}, {} keys a step" : "{}, {} keys a step, split {}"),
      shape_of(blocking), blocking.keys, blocking.splits);
}

int64_t shared_bytes(const Attention& attention, const Blocking& blocking) {
  const int64_t key = attention.d.extent.constant() * size_of(attention.key_type);
  const int64_t value = attention.e.extent.constant() * size_of(attention.type);
  constexpr int64_t kSlabPitch = 144;
  if (blocking.is_scalar)
    return 2 * std::max((blocking.rows() + blocking.keys) * kSlabPitch, blocking.keys * value);
  const auto bytes = [&](int64_t rows, int64_t row_bytes) {
    return blocking.is_pipelined ? rows * round_up(row_bytes, kBoxRowBytes)
                                 : bytes_of_rows(rows, row_bytes, blocking.by_warpgroups);
  };
  return bytes(blocking.rows(), key) +
         blocking.stages * (bytes(blocking.keys, key) + bytes(blocking.keys, value)) +
         (blocking.is_pipelined ? kBarrierBytes : 0);
}

/// Keys in groups let a lane load its bias in whole vectors, but a group cannot end early.
bool has_key_groups(const Attention& attention) {
  return attention.bias && attention.n.extent.divisor() % kRunGroup == 0;
}

/// The queries, the keys and the values, if TMA can fetch them all.
std::vector<Matrices> boxes_of(Attention attention) {
  if (size_of(attention.key_type) == 1) take_in_pairs(attention.d, {&attention.q, &attention.k});
  const auto as_keys = has_key_groups(attention) ? as_groups : as_matrices;
  const auto q = as_matrices(attention.q, {attention.batch}, attention.m, attention.d);
  const auto k = as_keys(attention.k, {attention.batch}, attention.n, attention.d);
  const auto v = as_keys(attention.v, {attention.batch}, attention.n, attention.e);
  return q && k && v ? std::vector{*q, *k, *v} : std::vector<Matrices>();
}

/// Of the values. Scores keep float32.
bool sums_in_half(const Attention& attention, const Target& target) {
  return attention.type == DType::Float16 && target.sums_in_fp16();
}

/// Those that hold the sums, the scores and their bias.
int64_t registers(const Attention& attention, const Blocking& blocking) {
  int64_t bias_bytes = attention.bias ? size_of(attention.bias->type) : 0;
  if (attention.bias && attention.bias->as<Address>() == nullptr)
    bias_bytes = std::max<int64_t>(bias_bytes, 3);
  const int64_t score_bytes = 4 + bias_bytes + (blocking.overlaps ? 2 : 0);
  return blocking.tiles_m * (attention.e.extent.constant() + blocking.keys * score_bytes / 4) / 2;
}

/// The kernel folds a positive scale into its exponentials, unless there is a bias to add first.
bool has_bias(const Attention& attention) { return attention.bias || !(attention.scale > 0); }

bool fits(const Attention& attention, const Blocking& blocking, const Target& target) {
  if (blocking.is_scalar == uses_tensor_cores(attention.type, target)) return false;
  if (blocking.is_scalar && blocking.keys > 64) return false;
  if (blocking.by_warpgroups &&
      (!target.has(Feature::Wgmma) || !is_16_bit_float(attention.type) || blocking.keys < 64)) {
    return false;
  }
  const bool is_smallest = blocking.tiles_m == 1 && blocking.keys == 32;
  const bool is_tight =
      !target.has(Feature::CpAsync) || attention.type == DType::Float32 || blocking.warps > 8;
  const int64_t room =
      (is_tight                                                                          ? 100
       : blocking.tiles_m > 1 && !blocking.is_scalar && !sums_in_half(attention, target) ? 160
                                                                                         : 132) +
      (blocking.overlaps ? blocking.keys / 4 : 0);
  return (is_smallest || registers(attention, blocking) <= room) &&
         shared_bytes(attention, blocking) <= target.shared_bytes;
}

/// How many an SM holds at once.
int64_t resident_blocks(const Attention& attention, const Blocking& blocking,
                        const Target& target) {
  if (blocking.is_pipelined && blocking.warps > 4) return 1;  // It takes all the registers.
  const int64_t by_registers =
      2048 / ((registers(attention, blocking) + 56) * (blocking.warps + 1));
  return std::max<int64_t>(
      std::min(by_registers, target.sm_shared_bytes / (shared_bytes(attention, blocking) + 1024)),
      1);
}

/// In clocks, roughly.
double cost(const Attention& attention, const Blocking& blocking, const Target& target,
            const ir::SymValues& sizes) {
  const auto size = [&](const Loop& loop) { return estimate(loop.extent, kTypicalSize, sizes); };
  const auto real = [](int64_t x) { return static_cast<double>(x); };
  const int64_t blocks =
      size(attention.batch) * ceil_div(size(attention.m), blocking.rows()) * blocking.splits;
  const double per_sm = real(std::max<int64_t>(ceil_div(blocks, target.processors), 1));
  const double steps = real(ceil_div(ceil_div(size(attention.n), blocking.keys), blocking.splits));
  const double features = real(size(attention.d) + size(attention.e));
  const double keys = real(blocking.keys);
  // One warp's step, on its quarter of an SM: products, the softmax, reading and copying.
  const double rate =
      blocking.is_scalar ? 128
      : blocking.by_warpgroups
          ? 5000
          : std::min(target.flops_per_clock * (sums_in_half(attention, target) ? 4.0 / 3 : 1),
                     2600.0);
  const double products = 16 * keys * features * 2 / (rate / 4);
  const double warp =
      real(blocking.tiles_m) * (products + keys * 3 + 60) +
      keys * features * (blocking.is_pipelined ? 0 : 1.0 / 96 + 1.0 / 8 / real(blocking.warps));
  const double fetch = keys * features * real(size_of(attention.type)) / 32;
  // Fewer than three warps on a quarter leave some of the softmax bare. Overlapping it with the
  // products costs a little for each key.
  const int64_t residents =
      std::min(resident_blocks(attention, blocking, target), static_cast<int64_t>(per_sm));
  const double bare = blocking.by_warpgroups && residents * blocking.warps < 12 ? keys * 3 : 0;
  const double hidden = !blocking.overlaps ? 0 : products / 4 - keys * (bare > 0 ? 0.4 : 1.2);
  const double waves = std::ceil(per_sm / real(residents));
  const double step = std::max({per_sm * real(blocking.warps) / 4 * (warp - hidden) + waves * bare,
                                per_sm * fetch, 1.5 * warp + 300});
  // A block starts and ends with trips to memory, which others on its SM can fill.
  const double start = (1 + (waves - 1) / real(residents)) * (blocking.overlaps ? 3500 : 3000);
  return steps * step + start +
         (blocking.splits == 1 ? 0 : 2200 + real(blocking.splits * blocking.warps) * features / 2);
}

std::vector<Blocking> rank_blockings(const Attention& attention, const Kernel& kernel,
                                     const Target& target, const ir::SymValues& sizes) {
  const int64_t keys = estimate(attention.n.extent, kTypicalSize, sizes);
  const bool is_bounded = (attention.batch.extent * attention.m.extent).is_constant();
  const int64_t rows = estimate(attention.batch.extent * attention.m.extent, kTypicalSize, sizes);
  const bool suits_tma =
      can_use_tma(attention.type, kernel, target) && !boxes_of(attention).empty();
  std::vector<Blocking> blockings;
  for (Blocking blocking : kBlockings) {
    if (blocking.is_pipelined && !suits_tma) continue;
    const int64_t warps = blocking.warps;
    for (const int64_t step : {64, 128, 32}) {
      if (step > 64 && warps < 4)
        continue;  // The addresses of its copies would fill the registers.
      for (int64_t splits = 1; splits <= 16; splits *= 2) {
        const bool has_room = rows * splits <= 2 * target.processors * 16 * warps;
        if (splits > 1 &&
            (blocking.tiles_m > 1 || warps > 8 || !is_bounded || !has_room || splits * step > keys))
          break;
        blocking.keys = step;
        blocking.splits = splits;
        if (fits(attention, blocking, target)) blockings.push_back(blocking);
      }
    }
  }
  if (blockings.empty()) bug("attention is too wide for {}", target);
  std::ranges::stable_sort(blockings, {},
                           [&](const Blocking& b) { return cost(attention, b, target, sizes); });
  return blockings;
}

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
  const int64_t value_tiles = round_up(width, blocking.by_warpgroups ? 16 : 8) / 8;
  Source source(kernel);
  source.configure("Element", attention.type);
  source.configure("Key", attention.key_type);
  if (!blocking.is_scalar) {
    source.configure("kDepth", attention.d.extent.constant() * size_of(attention.key_type) /
                                   size_of(attention.type));
  }
  source.configure("kWidth", width);
  source.configure("kValueTiles", value_tiles);
  source.configure("kWarps", blocking.warps);
  source.configure("kTilesM", blocking.tiles_m);
  source.configure("kKeys", blocking.keys);
  source.configure("kSplits", blocking.splits);
  source.configure("kByPieces", blocking.by_warpgroups ? 1 : 0);
  source.configure("kHasBias", has_bias(attention) ? 1 : 0);
  source.configure("kHalfSums", sums_in_half(attention, target) ? 1 : 0);
  source.configure("kZeroIfMasked", attention.zero_if_masked ? 1 : 0);
  const int key_run = blocking.is_pipelined && !has_key_groups(attention) ? 2 : kRun;
  source.configure("kKeyRun", key_run);
  // Steps without a bias fold the scale into their exponentials.
  const bool has_spans = attention.key_spans && attention.scale > 0 && !kernel.wide_indices;
  source.configure("kHasSpans", has_spans ? 1 : 0);
  if (has_spans) print_reader(source, "spans", *attention.key_spans);
  const std::string functors =
      fmt::format("q, k, v, {}, bias, epilogue", has_spans ? "spans" : "nullptr");
  print_bias(source, attention, key_run);
  print_epilogue(source, attention.batch, attention.m, attention.e, 2);
  const std::string queries = source.size(attention.m.extent);
  source.line("const AttentionSizes<Index> sizes{{{}, {}, {}}};", queries,
              source.size(attention.n.extent), literal(attention.scale, DType::Float32));
  source.line("const Scratch scratch{{fault, workspace, counters, block}};");

  const Sym tiles = attention.batch.extent * ceil_div(attention.m.extent, Sym(blocking.rows()));
  const Sym split_tiles = blocking.splits > 1 ? tiles : 0;
  const int64_t threads = 32 * blocking.warps;
  Program program{.source = {},
                  .entry = {},
                  .tactic = to_string(blocking),
                  .blocks = tiles * blocking.splits,
                  .threads = static_cast<int>(threads),
                  .shared_bytes = shared_bytes(attention, blocking),
                  .workspace_bytes =
                      split_tiles * (blocking.splits * threads * (value_tiles + 1) * kVectorBytes),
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
  if (blocking.is_scalar) {
    source.line("scalar_attention<Config>(sizes, int({}), scratch, {});",
                source.size(attention.d.extent / (kVectorBytes / size_of(attention.type))),
                functors);
    return source.finish(program, {"attention_scalar.cuh"});
  }
  source.line("attention<Config, {}>(sizes, scratch, {});",
              blocking.by_warpgroups ? "WarpgroupProducts" : "WarpProducts", functors);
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
  const Blocking narrow{.warps = 1, .keys = 32, .splits = 8, .is_scalar = true};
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
  // A mask that is worth searching is taken to be causal.
  return cost(attention, rank_blockings(attention, kernel, target, {}).front(), target, {}) *
         (attention.key_spans ? 0.7 : 1);
}

}  // namespace

Family family() { return {programs, candidates, nullptr, clocks}; }

}  // namespace ingot::codegen::cuda::attention
