#include "codegen/cuda/gemm/printer.h"

#include "codegen/cuda/common/functors.h"

namespace ingot::codegen::cuda::gemm {
namespace {

using enum Blank::Opens;

constexpr int64_t kUsualBand = 8;
/// Blocks find their tiles sooner if the grid's size is in the code, which a kernel that takes so
/// long does not notice.
constexpr double kLongClocks = 20000;

/// As TMA sees it.
MatrixProduct in_16_bits(MatrixProduct product) {
  if (size_of(product.type) != 1 || product.expands_b()) return product;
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

/// Says how many runs' loads may wait in registers together, and whether all may wait through the
/// main loop. Runs go down a warp's rows first, and those share what belongs to their columns.
void configure_epilogue(Source& source, const MatrixProduct& product, const Tiling& tiling) {
  int64_t of_run = 2;
  int64_t of_column = 0;
  for (const Expr& expr : post_order(roots_of(source.kernel().stores))) {
    if (expr->as<Address>() == nullptr) continue;
    const int64_t words = varies_with(expr, product.n) ? kRun * size_of(expr->type) / 4 : 2;
    (varies_with(expr, product.m) ? of_run : of_column) += words;
  }
  const int64_t sums = tiling.sums_per_thread();
  int64_t spare = tiling.loop == MainLoop::Warpgroup && sums <= 64 ? 40 : 64;
  if (tiling.loop == MainLoop::Pipeline) spare = (tiling.threads() == 384 ? 232 : 160) - 40 - sums;
  const int64_t all = sums / kRun / product.part.extent.constant();
  const int64_t down = tiling.rows / tiling.warps_m / 8;
  int64_t runs = std::min<int64_t>(all, 8);
  while (runs > 1 && runs * of_run + ceil_div(runs, down) * of_column > spare) --runs;
  const bool is_early = all == 1 || (all == runs && all * (of_run + of_column) <= spare);
  source.configure("kRunsAtOnce", runs);
  source.configure("kLoadsEarly", is_early ? 1 : 0);
}

/// A thread expands up to four pieces together, which share loads and scales, if none is then left
/// idle.
int64_t pieces_of_b(const MatrixProduct& product, const Tiling& tiling) {
  if (!product.nibbles || tiling.loop == MainLoop::Scalar) return 1;
  const int64_t in_piece = kVectorBytes / size_of(product.type);
  const int64_t all = tiling.columns * tiling.step_bytes / kVectorBytes;
  int64_t pieces = 4;
  while (pieces > 1 && (all % (pieces * tiling.threads()) != 0 ||
                        product.k.extent.divisor() % (pieces * in_piece) != 0))
    pieces /= 2;
  return pieces;
}

/// Whether a step along each loop always moves the address as far.
bool is_strided(const Address& address, const Loops& loops) {
  Sym rest = address.offset;
  for (const Loop& loop : loops) {
    const Sym first = substitute(rest, {{loop.name, 0}});
    const Sym stride = substitute(rest, {{loop.name, 1}}) - first;
    if (!depends_on_sizes_alone(stride) || rest != first + stride * loop.index()) return false;
    rest = first;
  }
  return true;
}

/// Strides save nothing in a warpgroup's few copies, or where each needs a test of its own.
void configure_strides(Source& source, const MatrixProduct& product, const Tiling& tiling) {
  const auto suits = [&](const Address& address, const Loops& loops, int64_t tile) {
    return !tiling.uses_warpgroups() && address.guard == 1 &&
           loops.back().extent.divisor() % tile == 0 && is_strided(address, loops);
  };
  const int64_t width = tiling.columns / product.part.extent.constant();
  const bool suits_b =
      !product.expands_b() && suits(*product.b->as<Address>(), {product.part, product.n}, width);
  source.configure("kStridedA", suits(product.a, {product.m}, tiling.rows) ? 1 : 0);
  source.configure("kStridedB", suits_b ? 1 : 0);
}

/// Through L1 go short rows that end within a sector, and small weights that many blocks read.
void configure_routes(Source& source, const ProductSizes& sizes) {
  const int64_t row_bytes = sizes.depth_bytes / sizes.taps;
  const bool has_short_rows = row_bytes < 64 && row_bytes % 32 != 0;
  const bool has_few_weights =
      sizes.columns * sizes.parts * sizes.depth_bytes <= (64 << 10) && sizes.rows >= 8192;
  source.configure("kCachesA", has_short_rows ? 1 : 0);
  source.configure("kCachesB", has_few_weights ? 1 : 0);
}

void configure(Source& source, const MatrixProduct& product, const Tiling& tiling, int64_t band) {
  constexpr int64_t kSliceBits = 256;
  const Kernel& kernel = source.kernel();
  const bool has_constant_b =
      reads_constants_only(product.b, kernel) &&
      (!product.scales || kernel.buffers[product.scales->b.buffer].is_constant);
  source.configure("Element", product.type);
  source.configure("kRows", tiling.rows);
  source.configure("kColumns", tiling.columns);
  source.configure("kStepBytes", tiling.step_bytes);
  source.configure("kStages", tiling.stages);
  source.configure("kIsSplit", tiling.splits > 1 ? 1 : 0);
  source.configure("kWarpsM", tiling.warps_m);
  source.configure("kWarpsN", tiling.warps_n);
  source.configure("kWarpsK", tiling.warps_k);
  source.configure("kPiecesOfB", pieces_of_b(product, tiling));
  source.configure("kBand", band);
  source.configure("kScaleBytes", product.scales
                                      ? kSliceBits / product.element_bits() / product.scales->block
                                      : 0);
  source.configure("kOverlap", tiling.overlap);
  source.configure("kParts", product.part.extent.constant());
  source.configure("kConstantB", has_constant_b ? 1 : 0);
  if (tiling.uses_warpgroups()) source.use_wgmma({tiling.columns});
  configure_strides(source, product, tiling);
  configure_epilogue(source, product, tiling);
}

void print_boxes(Source& source, const MatrixProduct& product, const Tiling& tiling) {
  if (const std::optional<Matrices> rows = rows_of(product)) {
    print_matrices(source, "a", *rows, tiling.rows);
  } else {
    print_windows(source, "a", product, tiling.rows);
  }
  print_matrices(source, "b", *columns_of(product), kRunGroup);
}

std::string_view choose_loop(Source& source, const MatrixProduct& product, const Target& target,
                             const Tiling& tiling) {
  if (tiling.loop != MainLoop::TensorCore)
    return tiling.uses_warpgroups() ? "WarpgroupLoop" : "ScalarLoop";
  if (sums_in_half(product, target)) return "HalfSumLoop";
  if (!is_code(product.type) || !target.has(Feature::BlockScaledMma)) return "TensorCoreLoop";
  source.configure("Scale", product.scales ? product.scales->type : DType::Float8E8M0);
  return "ScaledLoop";
}

/// The sum of a short product's splits must be unrolled, or it waits for each in turn.
void print_sizes(Source& source, const MatrixProduct& product, const Tiling& tiling,
                 const Sym& steps, Blank::Opens grid) {
  const std::string depth = source.size(steps);
  source.leave_blanks(grid == IfCrowded ? Never : grid);
  const std::string splits =
      tiling.splits == 1 ? "" : fmt::format(", unsigned({})", source.size(tiling.splits));
  source.leave_blanks(grid);
  const std::string rows = source.size_in_tiles(product.m.extent, tiling.rows);
  const std::string columns =
      source.size_in_tiles(product.n.extent, tiling.columns / product.part.extent.constant());
  source.line("const MatmulSizes<Index> sizes{{{}, {}, int({}){}}};", rows, columns, depth, splits);
}

}  // namespace

bool is_stopgap(const Kernel& kernel) {
  return !all_rows(*kernel.as<MatrixProduct>()).is_constant() && !kernel.keeps_rows_apart;
}

ProductSizes estimate_sizes(const MatrixProduct& product, const Kernel& kernel,
                            const Target& target, const ir::SymValues& sizes) {
  const auto size = [&](const Loop& loop) {
    return std::max<int64_t>(estimate(loop.extent, kTypicalSize, sizes), 1);
  };
  const auto suits_tma = [](const MatrixProduct& boxed) {
    return columns_of(boxed) && (rows_of(boxed) || as_windows(boxed));
  };
  return {.type = product.type,
          .batch = size(product.batch),
          .rows = size(product.m),
          .columns = size(product.n),
          .depth_bytes = size(product.k) * product.element_bits() / 8,
          .parts = size(product.part),
          .is_depth_known = product.k.extent.is_constant(),
          .suits_tma = can_use_tma(product.type, kernel, target) && !product.scales &&
                       suits_tma(in_16_bits(product)),
          .expands_b = product.expands_b(),
          .has_nibbles = product.nibbles.has_value(),
          .has_scales = product.scales.has_value(),
          .sums_in_half = sums_in_half(product, target),
          .taps = product.window ? product.window->taps() : 1,
          .row_unit = product.m.extent.divisor()};
}

Program print(const MatrixProduct& product, const Kernel& kernel, const Target& target,
              const Tiling& tiling, const ProductSizes& typical) {
  const int64_t parts = product.part.extent.constant();
  const Sym steps = ceil_div(product.k.extent, Sym(8 * tiling.step_bytes / product.element_bits()));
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
  configure(source, product, tiling,
            is_stopgap(kernel) ? kUsualBand : best_band(tiling, typical, target));
  const Blank::Opens strides = is_stopgap(kernel) && !product.window ? Always : IfShared;
  const bool opens_grid = is_stopgap(kernel) || cost(tiling, typical, target) > kLongClocks;
  source.leave_blanks(strides);
  print_epilogue(source, product.batch, product.m, product.n, kRun);
  print_sizes(source, product, tiling, steps, opens_grid ? strides : IfCrowded);
  source.line("const Scratch scratch{{fault, workspace, counters, block}};");
  if (tiling.loop == MainLoop::Pipeline) {
    source.configure("kTeams", tiling.teams);
    source.configure("kProducers", tiling.producers());
    program.blocks = target.cuts_kernels()
                         ? ceil_div(jobs, Sym(tiling.teams))
                         : min(jobs, target.processors * residents(tiling, typical, target));
    source.line("const unsigned jobs = {};", source.size(jobs));
    const std::string blocks = source.size(program.blocks);
    source.leave_blanks(strides);
    print_boxes(source, in_16_bits(product), tiling);
    source.line("pipelined_matmul<Config>(sizes, jobs, {}, scratch, a, b, epilogue);", blocks);
    return source.finish(program, {"matmul_pipeline.cuh"}, residents(tiling, typical, target));
  }
  source.leave_blanks(strides);
  if (tiling.has_boxes) {
    print_boxes(source, in_16_bits(product), tiling);
  } else {
    configure_routes(source, typical);
    print_operands(source, product,
                   {steps, tiling.step_bytes / kVectorBytes, pieces_of_b(product, tiling)}, target);
  }
  const std::string_view loop = choose_loop(source, product, target, tiling);
  source.line("matmul<Config, {}, {}>(sizes, scratch, epilogue, a, b{});", loop,
              tiling.has_boxes ? "BoxCopies"
              : product.scales ? "CopiesWithScales"
                               : "Copies",
              product.scales ? ", a_scales, b_scales" : "");
  const bool is_light = tiling.uses_warpgroups() && tiling.sums_per_thread() <= 64 &&
                        tiling.threads() <= 256 &&
                        (!typical.expands_to_bytes() || typical.has_nibbles);
  return source.finish(program,
                       {tiling.has_boxes ? "matmul_boxes.cuh" : "matmul_copies.cuh",
                        tiling.uses_warpgroups() ? "matmul_warpgroups.cuh" : "matmul_warps.cuh"},
                       is_light ? 2 : 1);
}

}  // namespace ingot::codegen::cuda::gemm
