#include "codegen/cuda/conv/conv.h"

#include <numeric>

#include "codegen/cuda/common/functors.h"

namespace ingot::codegen::cuda::conv {
namespace {

constexpr int64_t kPatchWidth = 16;
constexpr int64_t kFewFilters = 64;

struct Patching {
  int64_t height = 8;
  int64_t warps = 4;
  int64_t chunk = 64;  ///< Channels.
  int64_t columns = 64;
  int64_t stages = 0;  ///< None if warpgroups keep all the weights.

  [[nodiscard]] bool by_warpgroups() const { return stages == 0; }
};

std::string to_string(const Patching& patching) {
  if (patching.by_warpgroups()) return fmt::format("wgmma halo, {} warpgroups", patching.warps / 4);
  return fmt::format("mma halo {}x{}x{}, {} warps, {} stages", patching.height, kPatchWidth,
                     patching.columns, patching.warps, patching.stages);
}

bool is_dense(const WindowAxis& axis) {
  return axis.taps > 1 && axis.stride == 1 && axis.dilation == 1;
}

Sym patches_of(const SlidingWindow& window, int64_t height) {
  return window.image.extent * ceil_div(window.down.places, Sym(height)) *
         ceil_div(window.across.places, Sym(kPatchWidth));
}

int64_t shared_bytes(const SlidingWindow& window, const Patching& patching) {
  const int64_t chunk_bytes = 2 * patching.chunk;
  const int64_t halo = bytes_of_rows(
      (patching.height + window.down.taps - 1) * (kPatchWidth + window.across.taps - 1),
      chunk_bytes, patching.by_warpgroups());
  const int64_t tap = bytes_of_rows(patching.columns, chunk_bytes, patching.by_warpgroups());
  return patching.by_warpgroups() ? patching.warps / 4 * halo + window.taps() * tap
                                  : halo + patching.stages * tap;
}

std::vector<Patching> list_patchings(const MatrixProduct& product, const Target& target) {
  const std::optional<SlidingWindow>& window = product.window;
  if (!window || !is_dense(window->down) || !is_dense(window->across) ||
      !is_16_bit_float(product.type) || !uses_tensor_cores(product.type, target) ||
      product.part.extent != 1 || !product.n.extent.is_constant() ||
      window->channel.extent.divisor() % 16 != 0) {
    return {};
  }
  const int64_t channels = window->channel.extent.constant();
  const int64_t filters = round_up(product.n.extent.constant(), 32);
  std::vector<Patching> all;
  // wgmma is the slower for 32 filters, as it reads its pixels again for each tap.
  if (!target.has(Feature::Wgmma) || filters < kFewFilters) {
    const int64_t chunk = channels <= 64 ? channels : std::gcd<int64_t>(channels, 64);
    const int64_t columns = filters % 64 == 0 ? 64 : 32;
    all = {{16, 4, chunk, columns, 3},
           {16, 4, chunk, columns, 2},
           {16, 8, chunk, columns, 3},
           {8, 4, chunk, columns, 3}};
    // Operands that pass through registers leave no room for four rows to a warp, nor do float16
    // sums for so many filters.
    if (!target.has(Feature::CpAsync) || product.expands_b()) {
      all = {{16, 8, chunk, columns, 2}, {8, 4, chunk, columns, 2}};
    } else if (sums_in_half(product, target) && columns == 64) {
      all = {{12, 4, chunk, columns, 3}, {16, 8, chunk, columns, 3}, {8, 4, chunk, columns, 3}};
    }
  } else if (filters == kFewFilters) {
    all = {{8, 16, channels, filters}, {8, 12, channels, filters}};
  }
  std::erase_if(all,
                [&](const Patching& x) { return shared_bytes(*window, x) > target.shared_bytes; });
  return all;
}

Program print(const MatrixProduct& product, const Kernel& kernel, const Target& target,
              const Patching& patching) {
  const SlidingWindow& window = *product.window;
  Source source(kernel);
  source.configure("Element", product.type);
  source.configure("kFilters", product.n.extent.constant());
  source.configure("kTapsDown", window.down.taps);
  source.configure("kTapsAcross", window.across.taps);
  source.configure("kPatchHeight", patching.height);
  source.configure("kChunk", patching.chunk);
  source.configure("kChunks", window.channel.extent.constant() / patching.chunk);
  source.configure("kByPieces", patching.by_warpgroups() ? 1 : 0);
  source.configure("kConstantB", reads_constants_only(product.b, kernel) ? 1 : 0);
  print_operands(
      source, product,
      {product.k.extent / patching.chunk, patching.chunk * size_of(product.type) / kVectorBytes},
      target);
  print_epilogue(source, product.batch, product.m, product.n, kRun);
  source.line("const ImageSizes<Index> sizes{{{}}};",
              source.sizes({window.image.extent, window.down.places, window.across.places}));

  const Sym patches = patches_of(window, patching.height);
  Program program{.source = {},
                  .entry = {},
                  .tactic = to_string(patching),
                  .blocks = patches * ceil_div(product.n.extent, Sym(patching.columns)),
                  .threads = static_cast<int>(32 * patching.warps),
                  .shared_bytes = shared_bytes(window, patching)};
  if (patching.by_warpgroups()) {
    program.blocks = min(patches, target.processors);
    if (target.cuts_kernels()) program.blocks = max(program.blocks, patches / patching.warps);
    source.configure("kWarpgroups", patching.warps / 4);
    source.line("convolve_by_warpgroups<Config>(sizes, block, {}, a, b, epilogue);",
                source.size(program.blocks));
    return source.finish(program, {"halo_warpgroups.cuh"});
  }
  source.configure("kColumns", patching.columns);
  source.configure("kWarps", patching.warps);
  source.configure("kStages", patching.stages);
  source.configure("kHalfSums", sums_in_half(product, target) ? 1 : 0);
  source.line("convolve_by_warps<Config>(sizes, block, a, b, epilogue);");
  return source.finish(program, {"halo_warps.cuh"});
}

/// Whether its best config is likely to beat an implicit GEMM.
bool prefers_patches(const MatrixProduct& product, const Target& target) {
  const std::vector<Patching> patchings = list_patchings(product, target);
  if (patchings.empty()) return false;
  // Frames of unknown size are taken to be large.
  constexpr int64_t kTypicalSide = 512;
  const int64_t height = patchings.front().height;
  const int64_t patches = estimate(patches_of(*product.window, height), kTypicalSide);
  const int64_t tenths_filled = 10 * estimate(product.m.extent, kTypicalSide) /
                                (std::max<int64_t>(patches, 1) * height * kPatchWidth);
  if (patchings.front().by_warpgroups())
    return tenths_filled >= 7 && patches >= 2 * target.processors;
  // With more filters, a tile's products hide the fetching of its windows.
  const int64_t filters = product.n.extent.constant();
  return filters <= kFewFilters && tenths_filled >= (filters <= kFewFilters / 2 ? 7 : 8) &&
         2 * patches >= 3 * target.processors;
}

Programs programs(const Kernel& kernel, const Target& target) {
  const auto* product = kernel.as<MatrixProduct>();
  if (product == nullptr || !prefers_patches(*product, target)) return {};
  return {print(*product, kernel, target, list_patchings(*product, target).front())};
}

Candidates candidates(const Kernel& kernel, const Target& target, const ir::SymValues& sizes) {
  const auto* product = kernel.as<MatrixProduct>();
  if (product == nullptr || estimate(product->m.extent, kTypicalSize, sizes) <= kPatchWidth)
    return {};
  return transformed(list_patchings(*product, target), [&](const Patching& patching) {
    return Candidate{to_string(patching), to_string(patching),
                     [&, product, patching] { return print(*product, kernel, target, patching); }};
  });
}

double clocks(const Kernel& kernel, const Target& target) {
  const auto* product = kernel.as<MatrixProduct>();
  if (product == nullptr || !prefers_patches(*product, target)) return 0;
  constexpr double kStart = 4000;
  const Patching best = list_patchings(*product, target).front();
  const Sym filled = patches_of(*product->window, best.height) * (best.height * kPatchWidth) *
                     round_up(product->n.extent.constant(), best.columns) * product->k.extent;
  // Shared memory must give the tensor cores each pixel once for each tap.
  const double most = best.by_warpgroups() ? 2300 : best.columns == 64 ? 1600 : 1300;
  const double rate =
      std::min(0.9 * target.flops_per_clock * (sums_in_half(*product, target) ? 2 : 1), most);
  return kStart + clocks_for(2 * filled, rate, target) +
         clocks_of_epilogue(*product, kernel, target);
}

}  // namespace

Family family() { return {programs, candidates, nullptr, clocks}; }

}  // namespace ingot::codegen::cuda::conv
