#include "codegen/cuda/scan/scan.h"

#include "codegen/cuda/common/source.h"

namespace ingot::codegen::cuda::scan {
namespace {

/// Shorter rows are quicker as their expansion, which fuses with its neighbours. So are longer
/// ones, which it shares among many blocks.
constexpr int64_t kShortestRow = 129;
constexpr int64_t kLongestRow = 8192;

bool takes(const Operation& operation, const Target& /*target*/) {
  const auto* op = std::get_if<ir::Scan>(&operation.op);
  if (op == nullptr || op->kind == ir::Scan::Kind::LogSumExp || size_of(operation.types[0]) < 4)
    return false;
  const int64_t longest = operation.shape.back().range().high;
  return longest >= kShortestRow && longest <= kLongestRow;
}

std::string tactic_of(int threads) { return fmt::format("{} threads for a row", threads); }

Program print(const Kernel& kernel, int threads) {
  const Operation& operation = *kernel.as<Operation>();
  const auto& op = std::get<ir::Scan>(operation.op);
  const DType type = operation.types[0];
  Source source(kernel);
  source.configure("Element", type);
  source.configure("kThreads", threads);
  source.configure("kMultiplies", op.kind == ir::Scan::Kind::Product ? 1 : 0);
  source.configure("kExclusive", op.is_exclusive ? 1 : 0);
  source.line("scan_rows<Config, Index>(b0, b1, {});", source.size(operation.shape.back()));
  return source.finish(
      {.source = {},
       .entry = {},
       .tactic = tactic_of(threads),
       .blocks = product(std::span(operation.shape).first(operation.shape.size() - 1)),
       .threads = threads,
       .shared_bytes = 2 * (threads / 32) * size_of(type)},
      {"scan.cuh"});
}

Candidates candidates(const Kernel& kernel, const Target& target, const ir::SymValues& sizes) {
  if (family_of(kernel) != "scan") return {};
  const ir::Shape& shape = kernel.as<Operation>()->shape;
  const int64_t length = std::max<int64_t>(estimate(shape.back(), kLongestRow, sizes), 1);
  const int64_t rows = estimate(product(shape), kTypicalSize, sizes) / length;
  // In warps' turns. A step takes some, until its SM has enough other warps to fill them.
  const auto cost = [&](int threads) {
    constexpr int64_t kLatency = 16;
    return ceil_div(length, threads) *
           (kLatency + ceil_div(rows, target.processors) * threads / 32);
  };
  std::vector<int> configs{128, 256, 512, 1024};
  std::ranges::stable_sort(configs, {}, cost);
  return transformed(configs, [&](int threads) {
    return Candidate{tactic_of(threads), tactic_of(threads),
                     [&, threads] { return print(kernel, threads); }};
  });
}

Programs programs(const Kernel& kernel, const Target& target) {
  const Candidates all = candidates(kernel, target, {});
  return all.empty() ? Programs() : Programs{all.front().generate()};
}

}  // namespace

Family family() { return {programs, candidates, takes}; }

}  // namespace ingot::codegen::cuda::scan
