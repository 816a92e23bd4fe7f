#include "codegen/cuda/nms/nms.h"

#include "codegen/cuda/common/elements.h"

namespace ingot::codegen::cuda::nms {
namespace {

bool takes(const ir::Node& node, const Target& /*target*/) { return node.is<ir::Nms>(); }

std::string tactic_of(int threads) { return fmt::format("chunks of {} boxes", threads); }

Program print(const Kernel& kernel, int threads) {
  const Composite& nms = *kernel.composite<ir::Nms>();
  const DType type = nms.operands[0].value->type;
  const int64_t box_bytes = 4 * size_of(arithmetic_type(type));
  const Sym& classes = nms.dim(0);
  const Sym& boxes = nms.operands[0].loops[1].extent;
  const Sym& wanted = nms.dim(2);
  const Sym blocks = classes * min(wanted, 1) * max(ceil_div(boxes, Sym(threads)), 1);

  Source source(kernel);
  source.configure("Element", type);
  source.configure("kThreads", threads);
  print_reader(source, "low", nms.operands[0]);
  print_reader(source, "high", nms.operands[1]);
  print_reader(source, "is_eligible", nms.operands[3]);
  print_reader(source, "threshold", nms.operands[4]);
  print_writer(source, Signature(nms.loops));
  source.line("const NmsSizes<Index> sizes{{{}}};", source.sizes({classes, boxes, wanted}));
  source.line("const Scratch scratch{{fault, workspace, counters, block}};");
  source.line("suppress<Config>(sizes, {}, scratch, low, high, is_eligible, threshold, epilogue);",
              source.size(blocks));
  return source.finish({.source = {},
                        .entry = {},
                        .tactic = tactic_of(threads),
                        .blocks = blocks,
                        .threads = threads,
                        .shared_bytes = kBroadcastBytes + threads * box_bytes + threads / 8,
                        .workspace_bytes = classes * wanted * box_bytes,
                        .counters = kTicketCounters + 2 * classes},
                       {"nms.cuh"});
}

Candidates candidates(const Kernel& kernel, const Target& /*target*/,
                      const ir::SymValues& /*sizes*/) {
  if (kernel.composite<ir::Nms>() == nullptr) return {};
  return transformed(std::vector{128, 256, 512}, [&](int threads) {
    return Candidate{tactic_of(threads), tactic_of(threads),
                     [&, threads] { return print(kernel, threads); }};
  });
}

Programs programs(const Kernel& kernel, const Target& target) {
  const Candidates all = candidates(kernel, target, {});
  return all.empty() ? Programs() : Programs{all.front().generate()};
}

double clocks(const Kernel& kernel, const Target& target) {
  const Composite* composite = kernel.composite<ir::Nms>();
  if (composite == nullptr) return 0;
  const Loops& boxes = composite->operands[0].loops;
  return 20 * static_cast<double>(boxes[1].extent.constant()) +
         clocks_for(boxes[0].extent * boxes[1].extent * boxes[1].extent, 8, target);
}

}  // namespace

Family family() { return {programs, candidates, takes, clocks}; }

}  // namespace ingot::codegen::cuda::nms
