#include "codegen/cuda/sort/sort.h"

#include <bit>

#include "codegen/cuda/common/elements.h"

namespace ingot::codegen::cuda::sort {
namespace {

/// See sort.cuh.
struct Config {
  int64_t team = 0;
  int64_t count = 0;
  int64_t fan_in = 0;
  bool selects = false;

  [[nodiscard]] int64_t threads() const { return std::max<int64_t>(team, 128); }
  [[nodiscard]] int64_t chunk() const { return team * count; }
};

std::string to_string(const Config& config) {
  return fmt::format("{} in {} x {}{}", config.selects ? "selection" : "bitonic", config.team,
                     config.count,
                     config.fan_in == 0 ? "" : fmt::format(", merges of {}", config.fan_in));
}

/// Items that are compared as words are expanded.
bool takes(const ir::Node& node, const Target& /*target*/) {
  return node.is<ir::Sort>() && (node.inputs[0]->rank() == 2 || node.inputs[0]->dim(2) == 1);
}

class Sorter {
 public:
  explicit Sorter(const Kernel& kernel)
      : kernel_(kernel),
        sort_(*kernel.composite<ir::Sort>()),
        x_(sort_.operands[0]),
        length_(x_.loops[1].extent),
        wanted_(sort_.dim(1)) {}

  /// Those that suit every length up to `longest`, the best for these sizes first.
  [[nodiscard]] std::vector<Config> rank(const Target& target, const ir::SymValues& sizes,
                                         int64_t longest) const {
    constexpr int64_t kMostBytes = 32 << 10;  // Of a block's items.
    std::vector<Config> configs;
    for (int64_t count = 1; count <= 16 && count * item_bytes() <= 128; count *= 2) {
      for (int64_t team = 1; team <= 512; team *= 2) {
        for (const bool selects : {false, true}) {
          Config config{team, count, 0, selects};
          if (config.threads() * count * item_bytes() > kMostBytes ||
              config.chunk() / 2 >= longest) {
            continue;
          }
          const bool is_block = team == config.threads();
          if (selects && (!is_block || count < 4 || wanted_.range().high > team / 2)) continue;
          if (config.chunk() >= longest) {
            configs.push_back(config);
          } else if (is_block && count >= 4) {
            for (const int64_t fan_in : {4, 8, 16}) configs.emplace_back(config).fan_in = fan_in;
          }
        }
      }
    }
    std::ranges::stable_sort(configs, {},
                             [&](const Config& x) { return cost(x, target, sizes, longest); });
    return configs;
  }

  [[nodiscard]] Program print(const Config& config) const {
    const Sym rows = sort_.dim(0) * min(wanted_, 1);
    const Sym chunks = rows * ceil_div(length_, Sym(config.chunk()));
    const int64_t merges = config.fan_in == 0 ? 0 : 1;
    const int64_t slots = config.threads() * config.count * 33 / 32;
    Source source(kernel_);
    source.configure("Element", x_.value->type);
    source.configure("kDescends", std::get<ir::Sort>(sort_.op).descends ? 1 : 0);
    source.configure("kItemBytes", item_bytes());
    source.configure("kThreads", config.threads());
    source.configure("kTeam", config.team);
    source.configure("kCount", config.count);
    source.configure("kSelects", config.selects ? 1 : 0);
    source.configure("kFanIn", config.fan_in);
    print_reader(source, "x", x_);
    print_writer(source, Signature(sort_.loops));
    source.line("const SortSizes<Index> sizes{{{}}};",
                source.sizes({sort_.dim(0), length_, wanted_, merge_count(config)}));
    source.line("sort_rows<Config>(sizes, {{fault, workspace, counters, block}}, x, epilogue);");
    return source.finish(
        {.source = {},
         .entry = {},
         .tactic = to_string(config),
         .blocks = merges == 0 ? ceil_div(rows, Sym(config.threads() / config.team))
                               : chunks * (merge_count(config) + 1),
         .threads = static_cast<int>(config.threads()),
         .shared_bytes = 2 * kBroadcastBytes + slots * item_bytes(),
         .workspace_bytes = merges * min(merge_count(config), 2) * chunks *
                            min(wanted_, config.chunk()) * item_bytes(),
         .counters = merges * kTicketCounters},
        {"sort.cuh"});
  }

  [[nodiscard]] const Sym& length() const { return length_; }

 private:
  /// Half is the key, and half the place.
  [[nodiscard]] int64_t item_bytes() const {
    const int64_t longest = length_.range().high;
    const bool is_huge = kernel_.wide_indices && longest > UINT32_MAX;
    const int64_t place = is_huge ? 8 : longest > UINT16_MAX ? 4 : 2;
    return 2 * std::max(size_of(x_.value->type), place);
  }

  [[nodiscard]] Sym merge_count(const Config& config) const {
    Sym count;
    for (int64_t span = config.chunk(); config.fan_in != 0 && span < ir::kLargestSize;
         span *= config.fan_in) {
      count = count + non_negative(length_ - span - 1);
    }
    return count;
  }

  /// In clocks, roughly. Each phase takes its instructions, or else the latency of one block.
  [[nodiscard]] int64_t cost(const Config& config, const Target& target, const ir::SymValues& sizes,
                             int64_t longest) const {
    constexpr int64_t kTypicalLength = 16 << 10;
    const int64_t rows = std::max<int64_t>(estimate(sort_.dim(0), 4, sizes), 1);
    const int64_t length =
        std::clamp<int64_t>(estimate(length_, kTypicalLength, sizes), 1, longest);
    const int64_t wanted = std::clamp<int64_t>(estimate(wanted_, kTypicalLength, sizes), 1, length);
    const int64_t chunks = ceil_div(length, config.chunk());
    const int64_t in_sm =
        ceil_div(ceil_div(rows * chunks * config.team, config.threads()), target.processors);
    const auto phase = [&](int64_t threads, int64_t instructions, int64_t latency) {
      return std::max(in_sm * threads * instructions / 64, 8 * instructions + latency);
    };
    const auto bits = [](int64_t size) -> int64_t { return std::bit_width<uint64_t>(size - 1); };
    const auto stages = [&](int64_t size) { return bits(size) * (bits(size) + 1) / 2; };

    const int64_t words = item_bytes() / 4;
    const int64_t sorted = config.selects ? 1 : config.count;
    const int64_t instructions =
        15 * config.count +
        sorted * words * (words * stages(config.team * sorted) + 3 * stages(config.team)) +
        (config.selects ? wanted * words : 0);
    int64_t total = phase(config.threads(), instructions, 40 * stages(config.team));
    const int64_t share = std::min(wanted, config.chunk());
    for (int64_t span = config.chunk(); span < length; span *= config.fan_in) {
      const int64_t probes = ceil_div(share, config.threads()) * bits(std::min(wanted, span) + 1);
      total += 3500 + 700 * in_sm +
               phase(std::min(round_up(share, 32), config.threads()), probes * config.fan_in * 10,
                     probes * 200);
    }
    return total;
  }

  const Kernel& kernel_;
  const Composite& sort_;
  const Operand& x_;
  Sym length_;
  Sym wanted_;
};

Programs programs(const Kernel& kernel, const Target& target) {
  constexpr int64_t kShortRow = 256;
  if (kernel.composite<ir::Sort>() == nullptr) return {};
  const Sorter sorter(kernel);
  const ir::Interval lengths = sorter.length().range();
  const auto best_up_to = [&](int64_t longest) {
    return sorter.print(sorter.rank(target, {}, std::max<int64_t>(longest, 1)).front());
  };
  if (lengths.low > kShortRow || lengths.high <= kShortRow) return {best_up_to(lengths.high)};
  Program for_short = best_up_to(kShortRow);
  for_short.suits = non_negative(kShortRow - sorter.length());
  return {for_short, best_up_to(lengths.high)};
}

Candidates candidates(const Kernel& kernel, const Target& target, const ir::SymValues& sizes) {
  if (kernel.composite<ir::Sort>() == nullptr) return {};
  const Sorter sorter(kernel);
  const int64_t longest = std::max<int64_t>(sorter.length().range().high, 1);
  return transformed(sorter.rank(target, sizes, longest), [&](const Config& config) {
    const Config unmerged{config.team, config.count, 0, config.selects};
    return Candidate{to_string(config), to_string(unmerged),
                     [sorter, config] { return sorter.print(config); }};
  });
}

double clocks(const Kernel& kernel, const Target& target) {
  const Composite* composite = kernel.composite<ir::Sort>();
  if (composite == nullptr) return 0;
  const Loops& items = composite->operands[0].loops;
  return 8000 +
         clocks_for(trip_count(items) * bits_for(items[1].extent) * bits_for(composite->dim(1)), 32,
                    target);
}

}  // namespace

Family family() { return {programs, candidates, takes, clocks}; }

}  // namespace ingot::codegen::cuda::sort
