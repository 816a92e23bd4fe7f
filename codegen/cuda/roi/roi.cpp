#include "codegen/cuda/roi/roi.h"

#include "codegen/cuda/common/elements.h"

namespace ingot::codegen::cuda::roi {
namespace {

bool takes(const ir::Node& node, const Target& /*target*/) { return node.is<ir::RoiAlign>(); }

/// An index for each of the four loops, of which the second counts vectors of channels.
Signature by_vectors(const Loops& loops, int width) {
  Variables variables;
  for (size_t i = 0; i < loops.size(); ++i) {
    const Sym extent = i == 1 ? ceil_div(loops[i].extent, Sym(width)) : loops[i].extent;
    variables[loops[i].name] = Sym::index(fmt::format("at{}", i), extent);
  }
  Sym& channel = variables[loops[1].name];
  channel = channel * width + Lanes::lane(width);
  const bool has_tail = loops[1].extent.divisor() % width != 0;
  const Sym is_inside = has_tail ? non_negative(loops[1].extent - 1 - channel) : 1;
  return {Signature(loops).parameters, {variables, width, is_inside}};
}

Programs programs(const Kernel& kernel, const Target& /*target*/) {
  constexpr int kThreads = 128;
  const Composite* pool = kernel.composite<ir::RoiAlign>();
  if (pool == nullptr) return {};
  const auto& op = std::get<ir::RoiAlign>(pool->op);
  const Operand& x = pool->operands[0];
  const int width = pool->type == DType::Float64 ? 4 : 8;
  const Sym vectors = ceil_div(pool->dim(1), Sym(width));
  const Sym items = pool->dim(0) * vectors * pool->dim(2) * pool->dim(3);

  Source source(kernel);
  source.configure("kSamples", op.samples);
  source.configure("kTakesLargest", op.takes_largest ? 1 : 0);
  source.configure("kChannelsAreNeighbours",
                   least_stride({x.value}, {}, x.loops[1].name) == 1 ? 1 : 0);
  print_reader(source, "x", x.value, by_vectors(x.loops, width));
  print_reader(source, "image", pool->operands[1]);
  print_reader(source, "grid", pool->operands[2]);
  print_writer(source, by_vectors(pool->loops, width));
  source.line("const RoiSizes<Index> sizes{{{}}};",
              source.sizes({items, vectors, pool->dim(2), pool->dim(3), x.loops[0].extent,
                            x.loops[2].extent, x.loops[3].extent}));
  source.line(
      "align_regions<Config>(Index(block) * {} + Index(thread_index()), sizes, x, image, grid, "
      "epilogue);",
      kThreads);
  return {source.finish({.source = {},
                         .entry = {},
                         .tactic = fmt::format("vectors of {} channels", width),
                         .blocks = ceil_div(items, Sym(kThreads)),
                         .threads = kThreads},
                        {"roi.cuh"})};
}

double clocks(const Kernel& kernel, const Target& target) {
  const Composite* pool = kernel.composite<ir::RoiAlign>();
  return pool == nullptr ? 0 : 2000 + clocks_for(trip_count(pool->loops), 1, target);
}

}  // namespace

Family family() { return {programs, nullptr, takes, clocks}; }

}  // namespace ingot::codegen::cuda::roi
