// Chooses the tilings of a matrix product.
#include "codegen/cuda/gemm/gemm.h"
#include "codegen/cuda/common/functors.h"
#include "codegen/cuda/gemm/printer.h"

namespace ingot::codegen::cuda::gemm {
namespace {

constexpr double kMostLostClocks = 4000;  ///< To a stand-in.

/// The runners-up may stand in for it.
Program print_best(const Kernel& kernel, const Target& target, const ProductSizes& sizes) {
  const double slack = is_stopgap(kernel) ? 1.15 : 1.02;
  const auto print_with = [&kernel, target, sizes](const Tiling& tiling) {
    return print(*kernel.as<MatrixProduct>(), kernel, target, tiling, sizes);
  };
  const std::vector<Tiling> tilings = rank_tilings(sizes, target);
  const double least = cost(tilings.front(), sizes, target);
  Program program = print_with(tilings.front());
  if (all_rows(*kernel.as<MatrixProduct>()).is_constant()) program.clocks = least;
  for (const Tiling& tiling : std::span(tilings).subspan(1)) {
    const double clocks = cost(tiling, sizes, target);
    const double loss = clocks <= slack * least ? 0 : clocks - least;
    if (loss > std::min(program.clocks, kMostLostClocks)) break;
    program.stand_ins.push_back({to_string(tiling), loss, [=] { return print_with(tiling); }});
  }
  return program;
}

/// All of a rare plan's products take one small tile, which compiles quickly.
Program print_rare(const Kernel& kernel, Target target, ProductSizes sizes) {
  sizes.rows = 16384;
  sizes.columns = 64 / sizes.parts;
  sizes.depth_bytes = 2048;
  sizes.taps = sizes.row_unit = 1;
  sizes.is_rare = true;
  sizes.is_depth_known = sizes.sums_in_half = target.allow_fp16_sums = false;
  return print_best(kernel, target, sizes);
}

Programs programs(const Kernel& kernel, const Target& target) {
  if (kernel.as<MatrixProduct>() == nullptr || kernel.as<MatrixProduct>()->prologue) return {};
  const MatrixProduct& product = *kernel.as<MatrixProduct>();
  ProductSizes sizes = estimate_sizes(product, kernel, target, {});
  const Sym rows = all_rows(product);
  if (rows.is_constant()) return {print_best(kernel, target, sizes)};

  sizes.batch = 1;
  if (kernel.is_rare) return {print_rare(kernel, target, sizes)};

  // A program for each of three ranges of rows, chosen for the middle of its range.
  Programs programs;
  for (const int64_t typical : {64, 1024, 16384}) {
    sizes.rows = typical;
    Program best = print_best(kernel, target, sizes);
    if (programs.empty() || programs.back().tactic != best.tactic) {
      programs.push_back(std::move(best));
    } else {
      std::erase_if(programs.back().stand_ins, [&](const StandIn& x) {
        return std::ranges::count(best.stand_ins, x.tactic, &StandIn::tactic) == 0;
      });
    }
    programs.back().suits = non_negative(4 * typical - rows);
  }
  programs.back().suits = 1;
  return programs;
}

Candidates candidates(const Kernel& kernel, const Target& target, const ir::SymValues& sizes) {
  if (kernel.as<MatrixProduct>() == nullptr || kernel.as<MatrixProduct>()->prologue) return {};
  const MatrixProduct& product = *kernel.as<MatrixProduct>();
  const ProductSizes typical = estimate_sizes(product, kernel, target, sizes);
  return transformed(rank_tilings(typical, target), [&](const Tiling& tiling) {
    return Candidate{to_string(tiling), shape_of(tiling), [&, tiling, typical] {
                       return print(product, kernel, target, tiling, typical);
                     }};
  });
}

double clocks(const Kernel& kernel, const Target& target) {
  if (kernel.as<MatrixProduct>() == nullptr) return 0;
  const MatrixProduct& product = *kernel.as<MatrixProduct>();
  const ProductSizes sizes = estimate_sizes(product, kernel, target, {});
  return cost(rank_tilings(sizes, target).front(), sizes, target) +
         clocks_of_epilogue(product, kernel, target);
}

}  // namespace

Family family() { return {programs, candidates, nullptr, clocks}; }

}  // namespace ingot::codegen::cuda::gemm
