// Instantiates gemv.cuh.
#include "codegen/cuda/gemv/gemv.h"

#include "codegen/cuda/common/functors.h"
#include "codegen/cuda/gemv/prologue.h"

namespace ingot::codegen::cuda::gemv {
namespace {

constexpr int64_t kMostRows = 16;  ///< Of a product that it is offered for.
constexpr int64_t kFewestRows = 8;
constexpr int64_t kColumns = 16;
constexpr int64_t kLanesInRow = 4;
constexpr int64_t kPiece = 8;  ///< Elements.
constexpr int64_t kFewestWarps = 4;
constexpr int64_t kMostWarps = 16;

/// See the kernel's Config.
struct Sharing {
  int64_t pieces;
  int64_t warps;
  int64_t steps_at_once;
  int64_t rows;
  int64_t blocks;
};

std::string to_string(const Sharing& sharing) {
  return fmt::format("mma gemv{}, {} warps, {} steps of {} at once{}",
                     sharing.rows == kFewestRows ? "" : " of 16 rows", sharing.warps,
                     sharing.steps_at_once, sharing.pieces * kPiece * kLanesInRow,
                     sharing.blocks > 0 ? ", persistent" : "");
}

bool can_run(const MatrixProduct& product, const Target& target) {
  return product.totalled_columns == 0 && is_16_bit_float(product.type) &&
         uses_tensor_cores(product.type, target);
}

/// As many as make a lane's load of codes 16 bytes.
int64_t pieces_for(const MatrixProduct& product) {
  const auto is_bytes = [](const Expr& x) {
    return x->as<Address>() != nullptr && size_of(x->type) == 1;
  };
  int64_t pieces = product.nibbles                                          ? 4
                   : std::ranges::any_of(post_order({product.b}), is_bytes) ? 2
                                                                            : 1;
  while (product.k.extent.divisor() % (pieces * kPiece) != 0) pieces /= 2;
  return pieces;
}

/// How many warps an SM is to hold, where the registers that a thread needs are known. Such kernels
/// are persistent.
int64_t resident_warps(const MatrixProduct& product, int64_t rows, const Target& target) {
  if (!product.nibbles || product.prologue) return 0;
  const bool needs_registers = product.nibbles->high_bits > 0 || target.has(Feature::SpillsSooner);
  return rows > kFewestRows ? 16 : needs_registers ? 24 : 32;
}

Sym tiles_across(const MatrixProduct& product) {
  return product.batch.extent * ceil_div(product.n.extent, kColumns / product.part.extent);
}

Program print(const MatrixProduct& product, const Kernel& kernel, const Target& target,
              const Sharing& sharing) {
  const int64_t parts = product.part.extent.constant();
  const int64_t steps_in_round = sharing.warps * sharing.steps_at_once;
  const Sym rounds =
      ceil_div(product.k.extent, Sym(steps_in_round * kLanesInRow * sharing.pieces * kPiece));
  Source source(kernel);
  source.configure("Element", product.type);
  source.configure("kPieces", sharing.pieces);
  source.configure("kWarps", sharing.warps);
  source.configure("kStepsAtOnce", sharing.steps_at_once);
  source.configure("kRows", sharing.rows);
  source.configure("kBlocks", sharing.blocks);
  source.configure("kParts", parts);
  source.configure("kConstantB", reads_constants_only(product.b, kernel) ? 1 : 0);
  print_epilogue(source, product.batch, product.m, product.n, 1);
  print_operands(source, product,
                 {rounds * steps_in_round, kLanesInRow * sharing.pieces, sharing.pieces, true},
                 target);
  const int threads = static_cast<int>(32 * sharing.warps);
  int64_t shared_bytes = (sharing.blocks > 0 ? 2 : 1) * sharing.warps * sharing.rows * kColumns * 4;
  if (product.prologue) {
    source.line("const SharedRow<{}, {}, {}> a;", shared_bytes, product.k.extent / kPiece,
                kLanesInRow * sharing.pieces);
    shared_bytes = print_prologue(source, *product.prologue, product.type, threads, shared_bytes);
  } else {
    source.line("const auto prologue = [] {{ wait_for_inputs(); }};");
  }
  const auto sizes = transformed(Syms{product.m.extent, product.n.extent, rounds},
                                 [&](const Sym& extent) { return source.size(extent); });
  const Sym tiles = tiles_across(product) * ceil_div(product.m.extent, Sym(sharing.rows));
  source.line("gemv<Config, Index>(block, {}, {}, a, b, prologue, epilogue);", join(sizes),
              source.size(tiles));
  return source.finish(
      {.source = {},
       .entry = {},
       .tactic = to_string(sharing),
       .blocks = sharing.blocks > 0 ? min(tiles, Sym(sharing.blocks)) : tiles,
       .threads = threads,
       .shared_bytes = shared_bytes},
      {"team.cuh", "gemv.cuh"},
      std::max<int64_t>(resident_warps(product, sharing.rows, target) / sharing.warps, 1));
}

/// The most promising first. Warps multiply until the device is full, or each has one step. Their
/// shares do not depend on the rows, so a row's sums are the same whatever others come with it.
Candidates rank(const MatrixProduct& product, const Kernel& kernel, const Target& target,
                const ir::SymValues& sizes, int64_t rows) {
  constexpr int64_t kWarpsInFullSm = 24;
  constexpr int64_t kUsualWarps = 8;
  const int64_t pieces = pieces_for(product);
  const int64_t tiles = estimate(tiles_across(product), 1, sizes);
  const int64_t steps = std::max<int64_t>(
      ceil_div(estimate(product.k.extent, kTypicalSize, sizes), kLanesInRow * pieces * kPiece), 1);
  const bool is_persistent = resident_warps(product, rows, target) > 0;
  int64_t best = is_persistent && steps > kUsualWarps ? kUsualWarps : kFewestWarps;
  while (best < std::min(kMostWarps, steps) && tiles * best < target.processors * kWarpsInFullSm)
    best *= 2;
  const auto blocks_for = [&](int64_t warps) -> int64_t {
    const int64_t resident = target.processors * (resident_warps(product, rows, target) / warps);
    if (target.cuts_kernels()) return 0;
    return resident == 0 || tiles <= resident ? 0 : ceil_div(tiles, ceil_div(tiles, resident));
  };
  Candidates candidates;
  for (const int64_t most_at_once : is_persistent ? Ints{2, 1} : Ints{4, 2, 1}) {
    for (const int64_t warps : {best, best * 2, best / 2, best / 4}) {
      const int64_t own = ceil_div(steps, std::max(warps, kFewestWarps));
      // Each result takes a thread.
      const Sharing sharing{pieces, warps, ceil_div(own, ceil_div(own, most_at_once)),
                            std::min(rows, std::max(32 * warps / kColumns, kFewestRows)),
                            blocks_for(std::max(warps, kFewestWarps))};
      const std::string tactic = to_string(sharing);
      if (warps < kFewestWarps || warps > kMostWarps ||
          std::ranges::count(candidates, tactic, &Candidate::tactic) > 0) {
        continue;
      }
      candidates.push_back(
          {tactic, tactic, [&, sharing] { return print(product, kernel, target, sharing); }});
    }
  }
  return candidates;
}

/// With no tuner to ask, it takes packed weights, for which it surely beats tiles, and rows that
/// must be kept apart.
Programs programs(const Kernel& kernel, const Target& target) {
  const auto* product = kernel.as<MatrixProduct>();
  if (product == nullptr || !can_run(*product, target)) return {};
  if (!product->prologue && !product->expands_b() && !kernel.keeps_rows_apart) return {};
  Programs programs;
  for (const int64_t rows : {kFewestRows, kMostRows}) {
    const Sym suits = non_negative(rows - product->m.extent);
    if (suits == 0) continue;
    programs.push_back(rank(*product, kernel, target, {}, rows).front().generate());
    programs.back().suits = suits;
    if (suits == 1) break;
  }
  return programs;
}

Candidates candidates(const Kernel& kernel, const Target& target, const ir::SymValues& sizes) {
  const auto* product = kernel.as<MatrixProduct>();
  if (product == nullptr || !can_run(*product, target)) return {};
  const int64_t rows =
      round_up(std::max<int64_t>(estimate(product->m.extent, kTypicalSize, sizes), 1), kFewestRows);
  return rows <= kMostRows ? rank(*product, kernel, target, sizes, rows) : Candidates();
}

double clocks(const Kernel& kernel, const Target& target) {
  if (programs(kernel, target).empty()) return 0;
  const MatrixProduct& product = *kernel.as<MatrixProduct>();
  return 3000 +
         clocks_for(trip_count({product.batch, product.part, product.n, product.k}), 24, target);
}

}  // namespace

Family family() { return {programs, candidates, nullptr, clocks}; }

}  // namespace ingot::codegen::cuda::gemv
