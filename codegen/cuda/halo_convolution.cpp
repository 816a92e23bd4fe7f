#include "codegen/cuda/halo_convolution.h"

#include "codegen/cuda/functors.h"

namespace ingot::codegen::cuda {
namespace {

constexpr int64_t kPatchHeight = 8;
constexpr int64_t kPatchWidth = 16;
constexpr int64_t kMostFilters = 64;

int64_t channels_of(const MatrixProduct& product) {
  return product.window->channel.extent.constant();
}

bool is_dense(const WindowAxis& axis) {
  return axis.taps > 1 && axis.stride == 1 && axis.dilation == 1;
}

Sym patches_of(const MatrixProduct& product) {
  return product.window->image.extent * ceil_div(product.window->down.places, Sym(kPatchHeight)) *
         ceil_div(product.window->across.places, Sym(kPatchWidth));
}

int64_t shared_bytes(const MatrixProduct& product, int64_t warpgroups) {
  const int64_t size = size_of(product.type);
  const int64_t pixels = (kPatchHeight + product.window->down.taps - 1) *
                         (kPatchWidth + product.window->across.taps - 1);
  return bytes_by_pieces(round_up(product.n.extent.constant(), 32),
                         product.k.extent.constant() * size) +
         warpgroups * bytes_by_pieces(pixels, channels_of(product) * size);
}

std::string tactic_of(int64_t warpgroups) { return text("wgmma halo, {} warpgroups", warpgroups); }

Program print(const MatrixProduct& product, const Kernel& kernel, const Target& target,
              int64_t warpgroups) {
  Source source(kernel);
  source.configure("Element", product.type);
  source.configure("kChannels", channels_of(product));
  source.configure("kTapsDown", product.window->down.taps);
  source.configure("kTapsAcross", product.window->across.taps);
  source.configure("kFilters", product.n.extent.constant());
  source.configure("kWarpgroups", warpgroups);
  source.configure("kConstantB", kernel.buffers[product.b.buffer].is_constant ? 1 : 0);
  print_operands(source, product, channels_of(product) * size_of(product.type));
  print_epilogue(source, product.batch, product.m, product.n, kRun, 1);
  const Sym blocks = min(patches_of(product), target.processors);
  const auto sizes = transformed(Syms{product.window->image.extent, product.window->down.places,
                                      product.window->across.places, blocks},
                                 [&](const Sym& size) { return source.size(size); });
  source.line("const ImageSizes<Index> sizes{{{}, {}, {}, unsigned({})}};", sizes[0], sizes[1],
              sizes[2], sizes[3]);
  source.line("halo_convolution<Config>(sizes, a, b, epilogue);");
  return source.finish({.source = {},
                        .entry = {},
                        .tactic = tactic_of(warpgroups),
                        .blocks = blocks,
                        .threads = static_cast<int>(128 * warpgroups),
                        .shared_bytes = shared_bytes(product, warpgroups)},
                       {"halo_convolution.cuh"});
}

}  // namespace

Candidates halo_convolutions(const MatrixProduct& product, const Kernel& kernel,
                             const Target& target) {
  Candidates candidates;
  if (!product.window || !target.has_warpgroups() || !is_16_bit_float(product.type) ||
      product.part.extent != 1 || !product.n.extent.is_constant() ||
      product.n.extent.constant() > kMostFilters || !is_dense(product.window->down) ||
      !is_dense(product.window->across) || channels_of(product) % 16 != 0) {
    return candidates;
  }
  for (const int64_t warpgroups : {3, 4}) {
    if (shared_bytes(product, warpgroups) > target.shared_bytes) continue;
    candidates.push_back({tactic_of(warpgroups), tactic_of(warpgroups),
                          [&, warpgroups] { return print(product, kernel, target, warpgroups); }});
  }
  return candidates;
}

bool has_many_patches(const MatrixProduct& product, const Target& target) {
  // Frames of unknown size are taken to be large.
  constexpr int64_t kTypicalSide = 512;
  return estimate(patches_of(product), kTypicalSide) >= 2 * target.processors;
}

}  // namespace ingot::codegen::cuda
