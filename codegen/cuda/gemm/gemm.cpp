// Instantiates matmul.cuh and matmul_pipeline.cuh.
#include "codegen/cuda/gemm/gemm.h"
#include "codegen/cuda/common/functors.h"
#include "codegen/cuda/gemm/tiling.h"

namespace ingot::codegen::cuda::gemm {
namespace {

/// As TMA sees it.
MatrixProduct in_16_bits(MatrixProduct product) {
  if (size_of(product.type) != 1) return product;
  Address b = *product.b->as<Address>();
  take_in_pairs(product.k, {&product.a, &b});
  product.b = make_expr(b, DType::UInt16);
  if (product.window && product.window->channel.extent.divisor() % 2 != 0) product.window.reset();
  if (product.window) take_in_pairs(product.window->channel, {&product.window->input});
  return product;
}

std::optional<Matrices> rows_of(const MatrixProduct& product) {
  return as_matrices(product.a, {product.batch}, product.m, product.k);
}

std::optional<Matrices> columns_of(const MatrixProduct& product) {
  if (product.expands_b()) return std::nullopt;
  return as_groups(*product.b->as<Address>(), {product.batch, product.part}, product.n, product.k);
}

ProductSizes estimate_sizes(const MatrixProduct& product, const Kernel& kernel,
                            const Target& target, const ir::SymValues& sizes) {
  const auto size = [&](const Loop& loop) {
    return std::max<int64_t>(estimate(loop.extent, kTypicalSize, sizes), 1);
  };
  const MatrixProduct boxed = in_16_bits(product);
  return {product.type,
          size(product.batch),
          size(product.m),
          size(product.n),
          size(product.k),
          size(product.part),
          product.k.extent.is_constant(),
          target.has(Feature::Wgmma) && can_use_tma(product.type, kernel, target) &&
              columns_of(boxed) && (rows_of(boxed) || as_windows(boxed)),
          product.expands_b()};
}

/// How many runs' loads may wait in registers together.
int64_t runs_at_once(const Kernel& kernel, const Tiling& tiling) {
  int64_t registers = 2;
  for (const Expr& expr : post_order(roots_of(kernel.stores))) {
    if (expr->as<Address>() != nullptr) registers += kRun * size_of(expr->type) / 4;
  }
  int64_t spare = tiling.loop == MainLoop::Warpgroup && tiling.sums_per_thread() <= 64 ? 40 : 64;
  if (tiling.loop == MainLoop::Pipeline)
    spare = (tiling.threads() == 384 ? 232 : 160) - 40 - tiling.sums_per_thread();
  return std::clamp<int64_t>(spare / registers, 1, tiling.sums_per_thread() <= 32 ? 4 : 8);
}

void configure(Source& source, const MatrixProduct& product, const Tiling& tiling) {
  const Kernel& kernel = source.kernel();
  source.configure("Element", product.type);
  source.configure("kRows", tiling.rows);
  source.configure("kColumns", tiling.columns);
  source.configure("kStepBytes", tiling.step_bytes);
  source.configure("kStages", tiling.stages);
  source.configure("kSplits", tiling.splits);
  source.configure("kWarpsM", tiling.warps_m);
  source.configure("kWarpsN", tiling.warps_n);
  source.configure("kWarpsK", tiling.warps_k);
  source.configure("kOverlap", tiling.overlap);
  source.configure("kParts", product.part.extent.constant());
  source.configure("kConstantB", reads_constants_only(product.b, kernel) ? 1 : 0);
  source.configure("kRunsAtOnce", runs_at_once(kernel, tiling));
}

void print_boxes(Source& source, const MatrixProduct& product, const Tiling& tiling) {
  source.configure("kTeams", tiling.teams);
  source.configure("kProducers", tiling.producers());
  if (const std::optional<Matrices> rows = rows_of(product)) {
    print_matrices(source, "a", *rows, tiling.rows);
  } else {
    print_windows(source, "a", product, tiling.rows);
  }
  print_matrices(source, "b", *columns_of(product), kRunGroup);
}

Program print(const MatrixProduct& product, const Kernel& kernel, const Target& target,
              const Tiling& tiling) {
  const int64_t parts = product.part.extent.constant();
  const Sym steps = ceil_div(product.k.extent, Sym(tiling.step_bytes / size_of(product.type)));
  const Sym tiles = product.batch.extent * ceil_div(product.m.extent, Sym(tiling.rows)) *
                    ceil_div(product.n.extent, Sym(tiling.columns / parts));
  const Sym jobs = tiles * tiling.splits;
  const Sym split_tiles = tiling.splits > 1 ? tiles : 0;
  Program program{
      .source = {},
      .entry = {},
      .tactic = to_string(tiling),
      .blocks = jobs,
      .threads = static_cast<int>(tiling.threads()),
      .shared_bytes = tiling.shared_bytes(),
      .workspace_bytes = split_tiles * (tiling.splits * tiling.rows * tiling.columns * 4),
      .counters = split_tiles * (tiling.warps_m * tiling.warps_n)};

  Source source(kernel);
  configure(source, product, tiling);
  print_epilogue(source, product.batch, product.m, product.n, kRun);
  const Syms extents{product.m.extent, product.n.extent, steps};
  const auto sizes = transformed(extents, [&](const Sym& extent) { return source.size(extent); });
  source.line("const MatmulSizes<Index> sizes{{{}, {}, int({})}};", sizes[0], sizes[1], sizes[2]);
  source.line("const Scratch scratch{{fault, workspace, counters, block}};");
  if (tiling.loop == MainLoop::Pipeline) {
    print_boxes(source, in_16_bits(product), tiling);
    program.blocks = target.cuts_kernels()
                         ? ceil_div(jobs, Sym(tiling.teams))
                         : min(jobs, target.processors * residents(tiling, target));
    source.line("const unsigned jobs = {};", source.size(jobs));
    source.line("pipelined_matmul<Config>(sizes, jobs, {}, scratch, a, b, epilogue);",
                source.size(program.blocks));
    return source.finish(program, {"matmul_pipeline.cuh"}, residents(tiling, target));
  }
  constexpr std::array kLoops{"ScalarLoop", "TensorCoreLoop", "WarpgroupLoop"};
  print_operands(source, product, {steps, tiling.step_bytes / kVectorBytes, 1}, target);
  source.line("matmul<Config, {}>(sizes, scratch, a, b, epilogue);",
              product.result == DType::Float16 && target.sums_in_fp16()
                  ? "HalfSumLoop"
                  : kLoops[static_cast<size_t>(tiling.loop)]);
  const bool is_light =
      tiling.uses_warpgroups() && tiling.sums_per_thread() <= 64 && tiling.threads() <= 256;
  return source.finish(
      program,
      {"matmul.cuh", tiling.uses_warpgroups() ? "matmul_warpgroups.cuh" : "matmul_warps.cuh"},
      is_light ? 2 : 1);
}

Programs programs(const Kernel& kernel, const Target& target) {
  if (kernel.as<MatrixProduct>() == nullptr || kernel.as<MatrixProduct>()->prologue) return {};
  const MatrixProduct& product = *kernel.as<MatrixProduct>();
  ProductSizes sizes = estimate_sizes(product, kernel, target, {});
  const Sym rows = product.batch.extent * product.m.extent;
  if (rows.is_constant())
    return {print(product, kernel, target, rank_tilings(sizes, target).front())};

  // A program for each of three ranges of rows, chosen for the middle of its range.
  Programs programs;
  sizes.batch = 1;
  for (const int64_t typical : {64, 1024, 16384}) {
    sizes.rows = typical;
    const Tiling tiling = rank_tilings(sizes, target).front();
    if (programs.empty() || programs.back().tactic != to_string(tiling)) {
      programs.push_back(print(product, kernel, target, tiling));
    }
    programs.back().suits = non_negative(4 * typical - rows);
  }
  programs.back().suits = 1;
  return programs;
}

Candidates candidates(const Kernel& kernel, const Target& target, const ir::SymValues& sizes) {
  if (kernel.as<MatrixProduct>() == nullptr || kernel.as<MatrixProduct>()->prologue) return {};
  const MatrixProduct& product = *kernel.as<MatrixProduct>();
  return transformed(rank_tilings(estimate_sizes(product, kernel, target, sizes), target),
                     [&](const Tiling& tiling) {
                       return Candidate{to_string(tiling), shape_of(tiling), [&, tiling] {
                                          return print(product, kernel, target, tiling);
                                        }};
                     });
}

}  // namespace

Family family() { return {programs, candidates}; }

}  // namespace ingot::codegen::cuda::gemm
