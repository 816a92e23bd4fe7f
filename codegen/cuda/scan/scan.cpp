#include "codegen/cuda/scan/scan.h"

#include <array>
#include <cmath>

#include "codegen/cuda/common/elements.h"

namespace ingot::codegen::cuda::scan {
namespace {

struct Chunk {
  int threads = 0;
  int count = 0;  ///< Of elements, for each thread.

  [[nodiscard]] int64_t size() const { return int64_t{threads} * count; }
};

constexpr auto kChunks =
    std::to_array<Chunk>({{64, 2}, {128, 2}, {128, 4}, {256, 4}, {256, 8}, {512, 8}, {512, 16}});

/// Rows that cannot fill a warp are quicker as their expansion.
bool takes(const ir::Node& node, const Target& /*target*/) {
  return node.is<ir::Compact>() || (node.is<ir::Scan>() && node.dim(-1).range().high > 32);
}

const Composite* scan_in(const Kernel& kernel) {
  const Composite* scan = kernel.composite<ir::Scan>();
  return scan != nullptr ? scan : kernel.composite<ir::Compact>();
}

/// Defines `x`, `monoid` and `finish`, as scan_rows wants them.
void print_scan(Source& source, const Composite& scan, const ir::Scan& op) {
  const auto [identity, combine] =
      std::to_array<std::pair<double, const char*>>(
          {{0, "op::add"}, {1, "op::mul"}, {-INFINITY, "log_of_sum_of_exponentials"}})
          .at(static_cast<size_t>(op.kind));
  print_reader(source, "x", scan.operands[0]);
  source.line("const Monoid monoid({}, [](auto a, auto b) {{ return {}(a, b); }});",
              literal(convert(identity, scan.type), scan.type), combine);
  source.open("const auto finish = [=](Index row, Index i, auto before, auto own)");
  source.line("epilogue(row, i, {});", op.is_exclusive ? "before" : "monoid.combine(before, own)");
  source.close(";");
}

/// The flags before one that is set say where its place goes.
void print_compaction(Source& source, const Composite& compact) {
  print_reader(source, "flag", compact.operands[0]);
  source.line("const auto x = [=](Index, Index i) {{ return flag(i); }};");
  source.line("const Monoid monoid(Index(0), [](Index a, Index b) {{ return a + b; }});");
  source.open("const auto finish = [=](Index, Index i, Index before, Index own)");
  source.line("if (own != 0 && before < {}) epilogue(before, i);", source.size(compact.dim(0)));
  source.close(";");
}

std::string to_string(const Chunk& chunk) {
  return fmt::format("chunks of {} x {}", chunk.threads, chunk.count);
}

Program print(const Kernel& kernel, const Chunk& chunk) {
  constexpr int64_t kWidest = 8;  // Bytes, of a total.
  const Composite& scan = *scan_in(kernel);
  const auto* op = std::get_if<ir::Scan>(&scan.op);
  const Sym& length = scan.operands[0].loops.back().extent;
  const Sym blocks =
      (op != nullptr ? scan.dim(0) : min(scan.dim(0), 1)) * ceil_div(length, Sym(chunk.size()));
  const int64_t has_chunks = length.range().high > chunk.size() ? 1 : 0;

  Source source(kernel);
  source.configure("kThreads", chunk.threads);
  source.configure("kCount", chunk.count);
  source.configure("kHasChunks", has_chunks);
  print_writer(source, Signature(scan.loops));
  op != nullptr ? print_scan(source, scan, *op) : print_compaction(source, scan);
  source.line(
      "scan_rows<Config, Index>({}, {}, {{fault, workspace, counters, block}}, monoid, x, finish);",
      source.size(length), source.size(blocks));
  return source.finish({.source = {},
                        .entry = {},
                        .tactic = to_string(chunk),
                        .blocks = blocks,
                        .threads = chunk.threads,
                        .shared_bytes = kBroadcastBytes + chunk.threads / 32 * kWidest,
                        .workspace_bytes = has_chunks * 2 * blocks * kWidest,
                        .counters = has_chunks * (kTicketCounters + 2 * blocks)},
                       {"scan.cuh"});
}

Candidates candidates(const Kernel& kernel, const Target& target, const ir::SymValues& sizes) {
  const Composite* scan = scan_in(kernel);
  if (scan == nullptr) return {};
  const Loops& loops = scan->operands[0].loops;
  const int64_t length = std::max<int64_t>(estimate(loops.back().extent, 2048, sizes), 1);
  const int64_t rows = loops.size() == 1 ? 1 : estimate(loops[0].extent, kTypicalSize, sizes);
  // In clocks, roughly: an SM's elements, its blocks, one thread's steps, and looking back.
  const auto cost = [&](const Chunk& chunk) {
    const int64_t chunks = ceil_div(length, chunk.size());
    const int64_t in_sm = ceil_div(rows * chunks, target.processors);
    return in_sm * (chunk.size() / 4 + (chunks > 1 ? 500 : 50)) + 100 * chunk.count +
           (chunks > 1 ? 4000 : 0);
  };
  std::vector<Chunk> configs(kChunks.begin(), kChunks.end());
  std::erase_if(configs, [&](const Chunk& x) { return x.count * size_of(scan->type) > 64; });
  std::ranges::stable_sort(configs, {}, cost);
  return transformed(configs, [&](const Chunk& chunk) {
    return Candidate{to_string(chunk), to_string(chunk),
                     [&, chunk] { return print(kernel, chunk); }};
  });
}

Programs programs(const Kernel& kernel, const Target& target) {
  const Candidates all = candidates(kernel, target, {});
  return all.empty() ? Programs() : Programs{all.front().generate()};
}

double clocks(const Kernel& kernel, const Target& target) {
  const Composite* composite = kernel.composite<ir::Scan>();
  if (composite == nullptr) return 0;
  return 4000 + clocks_for(trip_count(composite->loops), 3, target);
}

}  // namespace

Family family() { return {programs, candidates, takes, clocks}; }

}  // namespace ingot::codegen::cuda::scan
