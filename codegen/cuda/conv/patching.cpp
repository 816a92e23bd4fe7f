#include "codegen/cuda/conv/patching.h"

namespace ingot::codegen::cuda::conv {
namespace {

constexpr int64_t kStrip = 16;  ///< Pixels.
constexpr int64_t kFewFilters = 64;
/// An implicit GEMM would fetch each pixel so often that L2 is its limit.
constexpr int64_t kManyTaps = 32;
constexpr int64_t kChunkBytes = 128;
constexpr int64_t kSliceBytes = 32;

bool can_slide(const WindowAxis& axis) { return axis.taps == 1 || axis.stride == 1; }

bool has_halo(const MatrixProduct& product, const Target& target) {
  const std::optional<SlidingWindow>& window = product.window;
  const int64_t unit = (product.expands_b() ? kSliceBytes : kVectorBytes) / size_of(product.type);
  return window && can_slide(window->down) && can_slide(window->across) &&
         window->down.taps * window->across.taps > 1 && size_of(product.type) > 1 &&
         uses_tensor_cores(product.type, target) && product.part.extent == 1 &&
         product.batch.extent.is_constant() && product.n.extent.is_constant() &&
         window->channel.extent.divisor() % unit == 0;
}

/// The largest that leaves the least of a slice empty.
int64_t chunk_of(const MatrixProduct& product) {
  const int64_t bytes = product.window->channel.extent.constant() * size_of(product.type);
  int64_t best = kVectorBytes;
  const auto filled = [&](int64_t chunk) { return bytes / chunk * round_up(chunk, kSliceBytes); };
  for (int64_t chunk = best; chunk <= kChunkBytes; chunk += kVectorBytes) {
    if (bytes % chunk == 0 && filled(chunk) <= filled(best)) best = chunk;
  }
  return best / size_of(product.type);
}

int64_t columns_for(int64_t filters) {
  if (filters <= 48) return round_up(filters, 8);
  return std::ranges::min({64, 48, 32}, {}, [&](int64_t x) { return round_up(filters, x); });
}

/// A step ends in a barrier, so it has as many taps as a stage and a run of float16 sums allow.
int64_t taps_in_step(const MatrixProduct& product, const Patching& patching) {
  const int64_t across = product.window->across.taps;
  const int64_t taps = product.window->down.taps * across;
  const int64_t slices = ceil_div(patching.chunk * size_of(product.type), kSliceBytes);
  const int64_t most_slices =
      std::min<int64_t>(patching.sums_in_half ? 8 : 16, 4 * kFewFilters / patching.columns);
  int64_t count = std::max<int64_t>(most_slices / slices, 1);
  while (taps % count != 0 || (count % across != 0 && across % count != 0)) --count;
  return count;
}

std::vector<Patching> patchings_by_warps(const MatrixProduct& product, const Target& target,
                                         int64_t columns) {
  struct Shape {
    int64_t strips, warps, stages;
  };
  const SlidingWindow& window = *product.window;
  Patching base{.chunk = chunk_of(product), .columns = columns};
  // With fewer filters, even float32 sums are done before the next pixels arrive.
  base.sums_in_half = sums_in_half(product, target) && base.columns > 16;
  base.taps_in_step = taps_in_step(product, base);
  const int64_t steps = product.k.extent.constant() / (base.chunk * base.taps_in_step);

  std::vector<Shape> shapes{{16, 4, 3}, {16, 4, 2}, {16, 8, 3}, {8, 4, 3}};
  // Operands that pass through registers leave no room for four strips to a warp, nor do float16
  // sums for so many filters.
  if (!target.has(Feature::CpAsync) || product.expands_b()) {
    shapes = {{16, 8, 2}, {8, 4, 2}};
  } else if (base.sums_in_half && base.columns == kFewFilters) {
    shapes = {{12, 4, 3}, {16, 8, 3}, {8, 4, 3}};
  }
  const bool is_line = window.down.taps == 1 && window.down.places == 1;
  std::vector<Patching> all;
  for (const auto [strips, warps, stages] : shapes) {
    Patching patching = base;
    patching.height = is_line ? 1 : strips;
    patching.width = is_line ? strips * kStrip : kStrip;
    patching.warps = warps;
    patching.stages = std::min(stages, steps);
    if (all.empty() || all.back() != patching) all.push_back(patching);
  }
  return all;
}

/// Frames and recordings of unknown size are taken to be large.
int64_t typical_size(const Patching& patching) { return patching.height == 1 ? 512 * 512 : 512; }

int64_t blocks_of(const MatrixProduct& product, const Patching& patching) {
  return estimate(patches_of(*product.window, patching), typical_size(patching)) *
         product.batch.extent.constant() * ceil_div(product.n.extent.constant(), patching.columns);
}

/// If a block has an SM to itself, no other works while it waits at a barrier.
Patching with_long_steps(const MatrixProduct& product, Patching patching, const Target& target) {
  constexpr int64_t kMostSlices = 24;
  if (patching.sums_in_half || product.expands_b() || !target.has(Feature::CpAsync))
    return patching;
  const int64_t slices = ceil_div(patching.chunk * size_of(product.type), kSliceBytes);
  for (Patching longer = patching;; patching = longer) {
    const int64_t taps = longer.taps_in_step *= 2;
    if (taps * slices > kMostSlices || product.window->across.taps % taps != 0 ||
        taps * patching.stages > product.window->taps() ||
        shared_bytes(product, longer) > target.shared_bytes)
      return patching;
  }
}

/// With many taps and few patches, blocks that take fewer filters each can fill the GPU. The first
/// has the busiest SM read the least from shared memory.
std::vector<Patching> narrow_patchings(const MatrixProduct& product, const Target& target) {
  const int64_t usual = columns_for(product.n.extent.constant());
  std::vector<Patching> all = patchings_by_warps(product, target, usual);
  if (product.window->taps() < kManyTaps || product.n.extent.constant() > kFewFilters ||
      blocks_of(product, all.front()) >= target.processors)
    return {};
  for (const int64_t columns : {32, 24, 16}) {
    if (columns < usual && usual % columns == 0)
      all = concatenated(std::move(all), patchings_by_warps(product, target, columns));
  }
  for (Patching& patching : all) {
    if (blocks_of(product, patching) <= target.processors)
      patching = with_long_steps(product, patching, target);
  }
  std::ranges::stable_sort(all, {}, [&](const Patching& x) {
    return ceil_div(blocks_of(product, x), target.processors) *
           (x.height * x.width + x.warps * x.columns);
  });
  return all;
}

/// wgmma is the slower for 32 filters, as it reads its pixels again for each tap.
std::vector<Patching> patchings_by_warpgroups(const MatrixProduct& product, const Target& target) {
  const SlidingWindow& window = *product.window;
  const int64_t channels = window.channel.extent.constant();
  const int64_t columns = round_up(product.n.extent.constant(), 16);
  if (!target.has(Feature::Wgmma) || !is_16_bit_float(product.type) || columns <= 32 ||
      columns > kFewFilters || channels % 16 != 0 || product.batch.extent != 1 ||
      window.deep.taps > 1 || window.down.places == 1)
    return {};
  return {{8, kStrip, 16, channels, columns}, {8, kStrip, 12, channels, columns}};
}

}  // namespace

std::string to_string(const Patching& patching) {
  if (patching.by_warpgroups()) return fmt::format("wgmma halo, {} warpgroups", patching.warps / 4);
  return fmt::format("mma halo {}x{}x{}, {} warps, {} stages", patching.height, patching.width,
                     patching.columns, patching.warps, patching.stages);
}

Sym patches_of(const SlidingWindow& window, const Patching& patching) {
  const auto along = [](const WindowAxis& axis, int64_t length) {
    return ceil_div(axis.places, Sym(length * axis.dilation)) * axis.dilation;
  };
  return window.image.extent * window.deep.places * along(window.down, patching.height) *
         along(window.across, patching.width);
}

int64_t shared_bytes(const MatrixProduct& product, const Patching& patching) {
  const SlidingWindow& window = *product.window;
  const auto bytes = [&](int64_t rows) {
    return bytes_of_rows(rows, patching.chunk * size_of(product.type), patching.by_warpgroups());
  };
  const int64_t halo =
      bytes((patching.height + window.down.taps - 1) * (patching.width + window.across.taps - 1));
  return patching.by_warpgroups()
             ? patching.warps / 4 * halo + window.taps() * bytes(patching.columns)
             : halo + patching.stages * bytes(patching.taps_in_step * patching.columns);
}

std::vector<Patching> list_patchings(const MatrixProduct& product, const Target& target) {
  if (!has_halo(product, target)) return {};
  const int64_t filters = product.n.extent.constant();
  std::vector<Patching> all = narrow_patchings(product, target);
  if (all.empty()) {
    all = patchings_by_warpgroups(product, target);
    if (!target.has(Feature::Wgmma) || filters <= kFewFilters)
      all = concatenated(std::move(all), patchings_by_warps(product, target, columns_for(filters)));
  }
  // Totals need whole runs, of eight pixels that are adjacent in the result.
  const WindowAxis& across = product.window->across;
  const bool can_total = across.dilation == 1 && across.places.divisor() % kTotalledRows == 0;
  std::erase_if(all, [&](const Patching& x) {
    return shared_bytes(product, x) > target.shared_bytes ||
           (product.totalled_columns > 0 && (!can_total || x.run_length() != kRun));
  });
  return all;
}

std::optional<Patching> choose_patching(const MatrixProduct& product, const Target& target) {
  const std::vector<Patching> patchings = list_patchings(product, target);
  if (patchings.empty()) return std::nullopt;
  const Patching& best = patchings.front();
  const int64_t typical = typical_size(best);
  const int64_t patches = estimate(patches_of(*product.window, best), typical);
  const int64_t tenths_filled = 10 * estimate(product.m.extent, typical) /
                                (std::max<int64_t>(patches, 1) * best.height * best.width);
  if (!narrow_patchings(product, target).empty()) {
    const bool is_busy = tenths_filled >= 7 && 2 * blocks_of(product, best) >= target.processors;
    return is_busy ? std::optional(best) : std::nullopt;
  }
  const int64_t blocks = patches * product.batch.extent.constant();
  // With more filters, a tile's products hide the fetching of its windows.
  const int64_t filters = product.n.extent.constant();
  const bool has_wgmma = target.has(Feature::Wgmma) && is_16_bit_float(product.type);
  const bool is_better = best.by_warpgroups()
                             ? tenths_filled >= 7 && blocks >= 2 * target.processors
                             : filters <= (has_wgmma ? kFewFilters / 2 : kFewFilters) &&
                                   tenths_filled >= (filters <= kFewFilters / 2 ? 7 : 8) &&
                                   2 * blocks >= (best.columns <= 16 ? 1 : 3) * target.processors;
  return is_better ? std::optional(best) : std::nullopt;
}

}  // namespace ingot::codegen::cuda::conv
