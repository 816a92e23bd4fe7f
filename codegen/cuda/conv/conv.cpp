// Instantiates halo_warps.cuh and halo_warpgroups.cuh.
#include "codegen/cuda/conv/conv.h"
#include "codegen/cuda/conv/patching.h"

namespace ingot::codegen::cuda::conv {
namespace {

Program print(const MatrixProduct& product, const Kernel& kernel, const Target& target,
              const Patching& patching) {
  const SlidingWindow& window = *product.window;
  Source source(kernel);
  source.configure("Element", product.type);
  source.configure("kFilters", product.n.extent.constant());
  source.configure("kTapsDeep", window.deep.taps);
  source.configure("kTapsDown", window.down.taps);
  source.configure("kTapsAcross", window.across.taps);
  source.configure("kDilationDown", window.down.dilation);
  source.configure("kDilationAcross", window.across.dilation);
  source.configure("kPatchHeight", patching.height);
  source.configure("kPatchWidth", patching.width);
  source.configure("kChunk", patching.chunk);
  source.configure("kChunks", window.channel.extent.constant() / patching.chunk);
  source.configure("kColumns", patching.columns);
  source.configure("kRunLength", patching.run_length());
  source.configure("kByPieces", patching.by_warpgroups() ? 1 : 0);
  source.configure("kConstantB", reads_constants_only(product.b, kernel) ? 1 : 0);
  const bool has_long_rows =
      !patching.by_warpgroups() && patching.chunk * size_of(product.type) == 128;
  source.configure("kCachesA", has_long_rows ? 0 : 1);
  print_operands(
      source, product,
      {product.k.extent / patching.chunk, patching.chunk * size_of(product.type) / kVectorBytes},
      target);
  print_epilogue(source, product.batch, product.m, product.n, patching.run_length());
  source.line("const ImageSizes<Index> sizes{{{}}};",
              source.sizes({window.image.extent * window.deep.places, window.down.places,
                            window.across.places}));

  const Sym patches = patches_of(window, patching);
  Program program{
      .source = {},
      .entry = {},
      .tactic = to_string(patching),
      .blocks = patches * product.batch.extent * ceil_div(product.n.extent, Sym(patching.columns)),
      .threads = static_cast<int>(32 * patching.warps),
      .shared_bytes = shared_bytes(product, patching)};
  if (patching.by_warpgroups()) {
    program.blocks = min(patches, target.processors);
    if (target.cuts_kernels()) program.blocks = max(program.blocks, patches / patching.warps);
    source.use_wgmma({patching.columns});
    source.configure("kWarpgroups", patching.warps / 4);
    source.line("convolve_by_warpgroups<Config>(sizes, block, {}, a, b, epilogue);",
                source.size(program.blocks));
    return source.finish(program, {"halo_warpgroups.cuh"});
  }
  source.configure("kGroups", product.batch.extent.constant());
  source.configure("kWarps", patching.warps);
  source.configure("kStages", patching.stages);
  source.configure("kTapsInStep", patching.taps_in_step);
  source.configure("kHalfSums", patching.sums_in_half ? 1 : 0);
  source.line("convolve_by_warps<Config>(sizes, block, a, b, epilogue);");
  return source.finish(program, {"halo_warps.cuh"});
}

Programs programs(const Kernel& kernel, const Target& target) {
  const auto* product = kernel.as<MatrixProduct>();
  if (product == nullptr || (kernel.is_rare && !product->m.extent.is_constant())) return {};
  const auto best = choose_patching(*product, target);
  return best ? Programs{print(*product, kernel, target, *best)} : Programs();
}

Candidates candidates(const Kernel& kernel, const Target& target, const ir::SymValues& sizes) {
  const auto* product = kernel.as<MatrixProduct>();
  if (product == nullptr || estimate(product->m.extent, kTypicalSize, sizes) <= 16) return {};
  return transformed(list_patchings(*product, target), [&](const Patching& patching) {
    return Candidate{to_string(patching), to_string(patching),
                     [&, product, patching] { return print(*product, kernel, target, patching); }};
  });
}

double clocks(const Kernel& kernel, const Target& target) {
  const auto* product = kernel.as<MatrixProduct>();
  const auto best = product != nullptr ? choose_patching(*product, target) : std::nullopt;
  if (!best) return 0;
  constexpr double kStart = 4000;
  // The time that a product takes goes with the bytes of its type.
  const Sym flops = patches_of(*product->window, *best) * product->batch.extent *
                    (best->height * best->width * size_of(product->type)) *
                    round_up(product->n.extent.constant(), best->columns) * product->k.extent;
  // Shared memory must give the tensor cores each pixel once for each tap.
  const auto columns = static_cast<double>(best->columns);
  const double most = (best->by_warpgroups() ? 2990 : 2080) * columns / (columns + 19.2);
  const double rate = std::min(0.9 * target.flops_per_clock * (best->sums_in_half ? 2 : 1), most);
  return kStart + clocks_for(flops, rate, target) + clocks_of_epilogue(*product, kernel, target);
}

}  // namespace

Family family() { return {programs, candidates, nullptr, clocks}; }

}  // namespace ingot::codegen::cuda::conv
