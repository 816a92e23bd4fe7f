#include "codegen/cuda/fft/fft.h"

#include "codegen/cuda/common/elements.h"

namespace ingot::codegen::cuda::fft {
namespace {

/// See fft.cuh.
struct Blocking {
  Ints radices;
  int64_t rows = 1;
  int64_t threads = 128;
};

std::string to_string(const Blocking& blocking) {
  return fmt::format("radices {}, {} rows in {} threads", join(blocking.radices, "x"),
                     blocking.rows, blocking.threads);
}

int64_t number_bytes(DType type) { return 2 * size_of(arithmetic_type(type)); }
int64_t pitch_of(int64_t length) { return (length + length / 16) | 1; }

int64_t shared_bytes(const Blocking& blocking, int64_t length, DType type) {
  const int64_t halves = std::min<int64_t>(std::ssize(blocking.radices) - 1, 2);
  return halves == 0 ? 0
                     : (length + halves * blocking.rows * pitch_of(length)) * number_bytes(type);
}

/// As few as can be, and of those the most even. None if the length has a large prime factor.
Ints radices_of(int64_t length, int64_t largest) {
  if (length <= largest) return {length};
  Ints best;
  for (int64_t radix = 2; radix <= largest; ++radix) {
    const Ints rest = length % radix == 0 ? radices_of(length / radix, radix) : Ints();
    if (!rest.empty() && (best.empty() || rest.size() + 1 < best.size()))
      best = concatenated({radix}, rest);
  }
  return best;
}

/// For one row in a block, if that fits. A filter has the passes of two transforms, which share
/// one.
std::optional<Blocking> least_blocking(const Sym& length, DType type, bool filters,
                                       const Target& target) {
  if (!length.is_constant() || length.constant() > target.shared_bytes) return std::nullopt;
  const Ints radices = radices_of(length.constant(), type == DType::Float64 ? 11 : 20);
  if (radices.empty()) return std::nullopt;
  const Blocking blocking{filters ? concatenated(radices, {radices.rbegin() + 1, radices.rend()})
                                  : radices};
  const bool fits = shared_bytes(blocking, length.constant(), type) <= target.shared_bytes;
  return fits ? std::optional(blocking) : std::nullopt;
}

/// Other known lengths are expanded into transforms that fit, with their roots made at load.
bool takes(const ir::Node& node, const Target& target) {
  if (!node.is<ir::Fft>()) return false;
  const bool filters = node.inputs.size() > 1;
  return node.dim(1).is_constant()
             ? least_blocking(node.dim(1), node.type, filters, target).has_value()
             : !filters;
}

/// Pairs of floats do for doubles that come from floats and end as floats, since those are only
/// there to keep the digits of quiet bins.
void print_functors(Source& source, const Composite& fft, bool is_wide) {
  const bool has_doubles = std::ranges::any_of(
      source.kernel().buffers, [](const Parameter& x) { return x.type == DType::Float64; });
  source.configure_type("Real", !is_wide                                    ? "float"
                                : fft.type == DType::Float64 && has_doubles ? "double"
                                                                            : "FloatPair");
  print_reader(source, "x", fft.operands[0]);
  print_writer(source, Signature(fft.loops), 2);
}

Program print(const Kernel& kernel, const Blocking& blocking) {
  const Composite& fft = *kernel.composite<ir::Fft>();
  const int64_t length = fft.dim(1).constant();
  const auto runs_across = [](const Exprs& loads, const Stores& stores, const Loops& loops) {
    const int64_t across = least_stride(loads, stores, loops[0].name);
    return across <= 2 && across < least_stride(loads, stores, loops[1].name);
  };
  Source source(kernel);
  print_functors(source, fft, fft.type == DType::Float64);
  source.configure("kLength", length);
  source.configure("kRows", blocking.rows);
  source.configure("kThreads", blocking.threads);
  source.configure("kPitch", pitch_of(length));
  source.configure("kReadsAcross",
                   runs_across({fft.operands[0].value}, {}, fft.operands[0].loops) ? 1 : 0);
  source.configure("kWritesAcross", runs_across({}, kernel.stores, fft.loops) ? 1 : 0);
  const bool filters = fft.operands.size() > 1;
  source.configure("kFilters", filters ? 1 : 0);
  if (filters) print_reader(source, "gains", fft.operands[1]);
  source.line("transform_in_block<Config, {}>(block, Index({}), x, epilogue{});",
              join(blocking.radices), source.size(fft.dim(0)), filters ? ", gains" : "");
  return source.finish({.source = {},
                        .entry = {},
                        .tactic = to_string(blocking),
                        .blocks = ceil_div(fft.dim(0), Sym(blocking.rows)),
                        .threads = static_cast<int>(blocking.threads),
                        .shared_bytes = shared_bytes(blocking, length, fft.type)},
                       {"fft.cuh"});
}

/// Three longer transforms round far more often than one, so they get more digits.
Program print_in_phases(const Kernel& kernel) {
  constexpr int kThreads = 256;
  const Composite& fft = *kernel.composite<ir::Fft>();
  const Sym& rows = fft.dim(0);
  const Sym& length = fft.dim(1);
  Sym padded = 4;
  Sym passes = 1;
  for (int64_t power = 2; power <= 32; ++power) {
    const Sym is_short = non_negative(length - (int64_t{1} << (power - 1)) - 1);
    padded = padded + is_short * (int64_t{1} << power);
    if (power % 2 == 0) passes = passes + is_short;
  }
  const Sym blocks = ceil_div((rows + 1) * (padded / 4), Sym(kThreads));
  Source source(kernel);
  print_functors(source, fft, true);
  source.configure("kThreads", kThreads);
  source.line("const BluesteinSizes sizes{{{}}};",
              join(transformed(Syms{rows, length, padded, passes, blocks},
                               [&](const Sym& size) { return source.wide_size(size); })));
  source.line(
      "transform_in_phases<Config, Index>(sizes, {{fault, workspace, counters, block}}, x, "
      "epilogue);");
  return source.finish({.source = {},
                        .entry = {},
                        .tactic = "Bluestein in phases",
                        .blocks = min(min(rows, length), 1) * 2 * passes * blocks,
                        .threads = kThreads,
                        .shared_bytes = kBroadcastBytes,
                        .workspace_bytes = 2 * (rows + 1) * padded * number_bytes(DType::Float64),
                        .counters = kTicketCounters},
                       {"bluestein.cuh"});
}

Candidates candidates(const Kernel& kernel, const Target& target, const ir::SymValues& sizes) {
  const Composite* fft = kernel.composite<ir::Fft>();
  if (fft == nullptr) return {};
  const auto least = least_blocking(fft->dim(1), fft->type, fft->operands.size() > 1, target);
  if (!least) return {};
  const int64_t length = fft->dim(1).constant();
  const int64_t rows = std::max<int64_t>(estimate(fft->dim(0), 1024, sizes), 1);
  std::vector<Blocking> blockings;
  for (int64_t in_block = 1; in_block <= 256; in_block *= 2) {
    for (const int64_t threads : {128, 256, 64}) {
      const Blocking blocking{least->radices, in_block, threads};
      if (shared_bytes(blocking, length, fft->type) <= target.shared_bytes)
        blockings.push_back(blocking);
    }
  }
  // In clocks, roughly. An SM is held up by its warps' instructions, or by each wave of blocks.
  std::ranges::stable_sort(blockings, {}, [&](const Blocking& blocking) {
    int64_t in_thread = 40 * ceil_div(length, blocking.threads);
    int64_t in_block = 40 * ceil_div(length, 32);
    for (const int64_t radix : blocking.radices) {
      in_thread += 30 * radix * ceil_div(blocking.rows * length / radix, blocking.threads) + 100;
      in_block += 30 * radix * ceil_div(blocking.rows * length / radix, 32);
    }
    const int64_t in_sm = ceil_div(ceil_div(rows, blocking.rows), target.processors);
    const int64_t residents = std::min(
        target.shared_bytes / std::max<int64_t>(shared_bytes(blocking, length, fft->type), 1),
        768 / blocking.threads);
    return in_sm * in_block / 4 + ceil_div(in_sm, residents) * 2 * in_thread;
  });
  return transformed(blockings, [&](const Blocking& blocking) {
    return Candidate{to_string(blocking), fmt::format("{} rows", blocking.rows),
                     [&, blocking] { return print(kernel, blocking); }};
  });
}

Programs programs(const Kernel& kernel, const Target& target) {
  if (kernel.composite<ir::Fft>() == nullptr) return {};
  const Candidates all = candidates(kernel, target, {});
  return {all.empty() ? print_in_phases(kernel) : all.front().generate()};
}

double clocks(const Kernel& kernel, const Target& target) {
  const Composite* composite = kernel.composite<ir::Fft>();
  if (composite == nullptr) return 0;
  return 4000 + clocks_for(composite->dim(0) * composite->dim(1) * bits_for(composite->dim(1)), 6.5,
                           target);
}

}  // namespace

Family family() { return {programs, candidates, takes, clocks}; }

}  // namespace ingot::codegen::cuda::fft
