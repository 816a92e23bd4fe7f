// Instantiates paged_attention.cuh.
#include "codegen/cuda/attention/paged.h"

#include "codegen/cuda/common/elements.h"
#include "codegen/cuda/common/functors.h"

namespace ingot::codegen::cuda::paged {
namespace {

using ir::PagedAttention;
using enum PagedAttention::Operand;

constexpr int64_t kPiece = 8;  ///< Elements.
/// With up to so many rows for a head of keys, blocks share the keys.
constexpr int64_t kMostSplitRows = 512;

/// See AttentionTile.
struct Tile {
  int64_t warps;
  int64_t tiles_m;
  int64_t keys;
  bool by_warpgroups = false;

  [[nodiscard]] int64_t rows() const { return 16 * tiles_m * warps; }
  [[nodiscard]] int64_t shared_bytes(int64_t features) const {
    return bytes_of_rows(rows(), 2 * features, by_warpgroups) +
           4 * bytes_of_rows(keys, 2 * features, by_warpgroups);
  }
  /// Those that hold the sums and the scores.
  [[nodiscard]] int64_t registers(int64_t features) const {
    return tiles_m * (features + keys) / 2;
  }
};

// The best first.
constexpr auto kForFewRows = std::to_array<Tile>({{4, 1, 64}, {4, 1, 32}, {2, 1, 32}});
constexpr auto kForManyRows = std::to_array<Tile>({{8, 1, 128, true},
                                                   {8, 1, 64, true},
                                                   {4, 2, 64},
                                                   {8, 1, 64},
                                                   {4, 1, 64},
                                                   {4, 1, 32},
                                                   {2, 1, 32}});

std::vector<Tile> fitting(std::span<const Tile> tiles, int64_t page, int64_t features,
                          const Target& target) {
  std::vector<Tile> fit;
  std::ranges::copy_if(tiles, std::back_inserter(fit), [&](const Tile& tile) {
    const int64_t room = target.has(Feature::CpAsync) ? 132 : 100;
    return page % tile.keys == 0 && tile.shared_bytes(features) <= target.shared_bytes &&
           (tile.keys == 32 || tile.registers(features) <= room) &&
           (!tile.by_warpgroups || target.has(Feature::Wgmma));
  });
  return fit;
}

bool takes(const ir::Node& node, const Target& target) {
  constexpr int64_t kWidestHead = 256;
  const auto* op = node.as<PagedAttention>();
  if (op == nullptr || !is_16_bit_float(node.type) || !uses_tensor_cores(node.type, target))
    return false;
  const int64_t features = node.dim(3).constant();
  return node.dim(3).is_constant() && features % 16 == 0 && features <= kWidestHead &&
         !fitting(kForFewRows, op->page, features, target).empty();
}

class Printer {
 public:
  Printer(const Kernel& kernel, const Target& target)
      : kernel_(kernel),
        target_(target),
        paged_(*kernel.composite<PagedAttention>()),
        op_(std::get<PagedAttention>(paged_.op)),
        features_(paged_.dim(3).constant()),
        heads_(paged_.operands[kKeys].loops[1].extent.constant()),
        rows_(paged_.dim(1) * (paged_.dim(2) / heads_)) {}

  [[nodiscard]] Sym has_few_rows() const { return non_negative(kMostSplitRows - rows_); }
  [[nodiscard]] std::vector<Tile> among(std::span<const Tile> tiles) const {
    return fitting(tiles, op_.page, features_, target_);
  }
  static std::string tactic_of(const Tile& tile, bool splits_keys) {
    return fmt::format("{} {} queries in {} warps, {} keys a step{}",
                       tile.by_warpgroups ? "wgmma" : "mma", tile.rows(), tile.warps, tile.keys,
                       splits_keys ? ", split" : "");
  }

  /// Within one tile of rows, the number of splits depends on no size. So a token's result is the
  /// same whatever others come with it.
  [[nodiscard]] Program print(const Tile& tile, bool splits_keys) const {
    const int64_t most = std::clamp<int64_t>(2 * target_.processors / heads_, 1, 64);
    const Sym splits =
        splits_keys ? select(non_negative(tile.rows() - rows_), most, ceil_div(most, 4)) : 1;
    const Sym tiles = paged_.dim(0) * heads_ * ceil_div(rows_, Sym(tile.rows()));
    Source source(kernel_);
    configure(source, tile, splits_keys);
    print_pieces(source, "q", paged_.operands[kQueries]);
    print_pieces(source, "k", paged_.operands[kKeys]);
    print_pieces(source, "v", paged_.operands[kValues]);
    print_reader(source, "pages", paged_.operands[kPages]);
    print_reader(source, "starts", paged_.operands[kStarts]);
    print_reader(source, "sinks", paged_.operands[kSinks]);
    print_writer(source, in_vectors(paged_.loops, 2));
    const Syms counts{paged_.dim(0), paged_.dim(1), paged_.operands[kPages].loops[1].extent,
                      paged_.operands[kKeys].loops[0].extent / op_.page, splits};
    source.line("const PagedSizes sizes{{{}, {}, {}}};",
                join(transformed(
                    counts, [&](const Sym& x) { return fmt::format("int({})", source.size(x)); })),
                literal(op_.scale, DType::Float32), literal(op_.cap, DType::Float32));
    source.line(
        "paged_attention<Config, {}, Index>(sizes, {{fault, workspace, counters, block}}, q, k, v, "
        "pages, "
        "starts, sinks, epilogue);",
        tile.by_warpgroups ? "WarpgroupProducts" : "WarpProducts");
    const Sym partials = splits_keys ? paged_.dim(0) * heads_ * rows_ * splits : 0;
    return source.finish({.source = {},
                          .entry = {},
                          .tactic = tactic_of(tile, splits_keys),
                          .blocks = tiles * splits,
                          .threads = static_cast<int>(32 * tile.warps),
                          .shared_bytes = tile.shared_bytes(features_),
                          .workspace_bytes = partials * ((features_ / 4 + 1) * kVectorBytes),
                          .counters = splits_keys ? tiles : 0},
                         {"paged_attention.cuh",
                          tile.by_warpgroups ? "attention_warpgroups.cuh" : "attention_warps.cuh"},
                         tile.by_warpgroups && tile.registers(features_) <= 72 ? 2 : 1);
  }

 private:
  void configure(Source& source, const Tile& tile, bool splits_keys) const {
    source.configure("Element", paged_.type);
    source.configure("Key", paged_.type);
    // A few rows wait for memory alone.
    source.configure(
        "kHalfSums",
        paged_.type == DType::Float16 && target_.sums_in_fp16() && !splits_keys ? 1 : 0);
    source.configure("kDepth", features_);
    source.configure("kWidth", features_);
    source.configure("kValueTiles", features_ / 8);
    source.configure("kWarps", tile.warps);
    source.configure("kTilesM", tile.tiles_m);
    source.configure("kKeys", tile.keys);
    source.configure("kWindows", 1);
    source.configure("kByPieces", tile.by_warpgroups ? 1 : 0);
    if (tile.by_warpgroups) source.use_wgmma({tile.keys, features_});
    source.configure("kSplitsKeys", splits_keys ? 1 : 0);
    source.configure("kHeads", heads_);
    source.configure("kGroup", paged_.dim(2).constant() / heads_);
    source.configure("kPage", op_.page);
    source.configure("kWindow", op_.window);
    source.configure("kHasCap", op_.cap > 0 ? 1 : 0);
  }

  /// The last index counts vectors of `width` features.
  [[nodiscard]] Signature in_vectors(const Loops& loops, int width) const {
    Variables variables;
    for (size_t axis = 0; axis < loops.size(); ++axis)
      variables[loops[axis].name] = Sym::index(fmt::format("at{}", axis), loops[axis].extent);
    variables[loops.back().name] =
        Sym::index(fmt::format("at{}", loops.size() - 1), features_ / width) * width +
        Lanes::lane(width);
    return {Signature(loops).parameters, {variables, width}};
  }

  /// A Piece of what lies in memory as it is wanted, and else the elements, as of a quantized
  /// cache.
  void print_pieces(Source& source, std::string_view name, const Operand& x) const {
    const Signature signature = in_vectors(x.loops, kPiece);
    const auto* address = x.value->as<Address>();
    if (address != nullptr && x.value->operands.empty() &&
        signature.lanes.vectors(*address).size() == 1)
      return print_operand(source, name, signature.parameters, *address, signature.lanes);
    print_reader(source, name, x.value, signature);
  }

  const Kernel& kernel_;
  const Target& target_;
  const Composite& paged_;
  const PagedAttention& op_;
  int64_t features_;
  int64_t heads_;  ///< Of the keys.
  Sym rows_;       ///< The queries of one sequence that such a head serves.
};

Programs programs(const Kernel& kernel, const Target& target) {
  if (kernel.composite<PagedAttention>() == nullptr) return {};
  const Printer printer(kernel, target);
  Programs programs;
  if (printer.has_few_rows() != 0) {
    programs.push_back(printer.print(printer.among(kForFewRows).front(), true));
    programs.back().suits = printer.has_few_rows();
  }
  if (printer.has_few_rows() != 1)
    programs.push_back(printer.print(printer.among(kForManyRows).front(), false));
  return programs;
}

Candidates candidates(const Kernel& kernel, const Target& target, const ir::SymValues& sizes) {
  if (kernel.composite<PagedAttention>() == nullptr) return {};
  const Printer printer(kernel, target);
  const bool is_few = estimate(printer.has_few_rows(), kTypicalSize, sizes) != 0;
  return transformed(
      is_few ? printer.among(kForFewRows) : printer.among(kForManyRows), [&](const Tile& tile) {
        const std::string tactic = Printer::tactic_of(tile, is_few);
        return Candidate{tactic, tactic, [=] { return printer.print(tile, is_few); }};
      });
}

double clocks(const Kernel& kernel, const Target& target) {
  const Composite* composite = kernel.composite<PagedAttention>();
  if (composite == nullptr) return 0;
  // Data decides how many of its pages a sequence fills.
  const Sym keys =
      composite->operands[kPages].loops[1].extent * std::get<PagedAttention>(composite->op).page;
  return 10000 + clocks_for(2 * trip_count(composite->loops) * keys,
                            std::min(target.flops_per_clock, 1500.0), target);
}

}  // namespace

Family family() { return {programs, candidates, takes, clocks}; }

}  // namespace ingot::codegen::cuda::paged
