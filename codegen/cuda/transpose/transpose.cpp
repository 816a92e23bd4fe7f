#include "codegen/cuda/transpose/transpose.h"

#include "codegen/cuda/common/body.h"
#include "codegen/cuda/transpose/turn.h"

namespace ingot::codegen::cuda::transpose {
namespace {

constexpr int kMostLanes = 8;
/// Leaves room for a few blocks on an SM.
constexpr int64_t kMostSharedBytes = 34 << 10;

/// In shared memory it lies column after column. A spare element at the end of each puts the
/// neighbours in a row into different banks.
struct Tile {
  int rows;
  int columns;

  [[nodiscard]] int threads() const { return std::min(rows * columns / kMostLanes, 256); }
  [[nodiscard]] int64_t bytes_for(const Expr& value) const {
    return round_up(int64_t{rows + 1} * columns * size_of(arithmetic_type(value->type)),
                    kVectorBytes);
  }
  [[nodiscard]] int64_t bytes_for(const Exprs& values) const {
    int64_t bytes = 0;
    for (const Expr& value : values) bytes += bytes_for(value);
    return bytes;
  }
};

std::string to_string(const Tile& tile) {
  return fmt::format("turned tiles of {}x{}", tile.rows, tile.columns);
}

Sym tiles_along(const Loops& loops, int side) { return ceil_div(trip_count(loops), Sym(side)); }

Sym tile_count(const Turn& turn, const Tile& tile) {
  return trip_count(turn.batch) * tiles_along(turn.rows, tile.rows) *
         tiles_along(turn.columns, tile.columns);
}

/// The best first. Large tiles touch whole lines of the cache, but must not leave SMs idle.
std::vector<Tile> rank_tiles(const Turn& turn, const Target& target, const ir::SymValues& sizes) {
  const auto size = [&](const Sym& x) { return estimate(x, kTypicalSize, sizes); };
  const auto fitted = [&](const Loops& loops, uint64_t side) {
    return static_cast<int>(std::min(side, std::bit_ceil<uint64_t>(size(trip_count(loops)))));
  };
  const Tile large{fitted(turn.rows, 64), fitted(turn.columns, 64)};
  const Tile small{fitted(turn.rows, 32), fitted(turn.columns, 32)};
  std::vector<Tile> tiles{small};
  if (to_string(large) != to_string(small)) {
    const bool fills = size(tile_count(turn, large)) >= 2 * target.processors;
    tiles.insert(fills ? tiles.begin() : tiles.end(), large);
  }
  std::erase_if(tiles, [&](const Tile& x) { return x.bytes_for(turn.turned) > kMostSharedBytes; });
  return tiles;
}

class Printer {
 public:
  Printer(const Kernel& kernel, const Turn& turn, Tile tile)
      : kernel_(kernel), turn_(turn), tile_(tile), source_(kernel) {}

  Program print() {
    const std::string across = source_.size(max(tiles_along(turn_.columns, tile_.columns), 1));
    const std::string down = source_.size(max(tiles_along(turn_.rows, tile_.rows), 1));
    source_.line("const Index tile_column = block % {};", across);
    source_.line("const Index tile_row = block / {} % {};", across, down);
    source_.line("[[maybe_unused]] const Index matrix = block / {} / {};", across, down);
    source_.line("wait_for_inputs();");

    Body reader = open_pass(true);
    for (size_t i = 0; i < turn_.turned.size(); ++i) {
      const Expr& x = turn_.turned[i];
      reader.in_each_lane(fmt::format("write_shared<{}>({}, {});", register_type(x->type),
                                      slot(i, true), reader.value(x)));
    }
    reader.print();
    source_.close();
    source_.line("sync_block();");

    Body writer = open_pass(false);
    for (size_t i = 0; i < turn_.turned.size(); ++i) {
      const Expr& x = turn_.turned[i];
      writer.bind(x, fmt::format("read_shared<{}>({})", register_type(x->type), slot(i, false)),
                  true);
    }
    for (const Store& store : kernel_.stores) writer.store(store);
    writer.print();
    source_.close();
    return source_.finish({.source = {},
                           .entry = {},
                           .tactic = to_string(tile_),
                           .blocks = tile_count(turn_, tile_),
                           .threads = tile_.threads(),
                           .shared_bytes = tile_.bytes_for(turn_.turned)},
                          {"math.cuh"});
  }

 private:
  /// Of the vectors that run down the columns, or else along the rows.
  [[nodiscard]] int width_of(bool goes_down) const {
    int64_t width = 2;
    for (const Parameter& buffer : kernel_.buffers)
      width = std::max(width, std::min<int64_t>(kVectorBytes / size_of(buffer.type), kMostLanes));
    while (trip_count(goes_down ? turn_.rows : turn_.columns).divisor() % width != 0) width /= 2;
    return static_cast<int>(width);
  }

  /// Where a lane's element of a turned value lies in shared memory.
  [[nodiscard]] std::string slot(size_t value, bool goes_down) const {
    const int width = width_of(goes_down);
    const std::string along = width == 1 ? "run" : fmt::format("(run * {} + lane)", width);
    return fmt::format("{} + {} * ({} * {} + {})",
                       tile_.bytes_for(part(turn_.turned, 0, static_cast<int64_t>(value))),
                       size_of(arithmetic_type(turn_.turned[value]->type)),
                       goes_down ? "line" : along, tile_.rows + 1, goes_down ? along : "line");
  }

  /// Opens a loop in which the threads share out the tile, as runs of its columns or of its rows.
  Body open_pass(bool goes_down) {
    const int width = width_of(goes_down);
    const int runs = (goes_down ? tile_.rows : tile_.columns) / width;
    const int lines = goes_down ? tile_.columns : tile_.rows;
    source_.line("#pragma unroll {}", goes_down ? 8 : 2);
    source_.open("for (int step = 0; step < {}; ++step)", lines * runs / tile_.threads());
    source_.line("const int line = step * {} + thread_index() / {};", tile_.threads() / runs, runs);
    source_.line("const int run = thread_index() % {};", runs);

    Variables variables =
        split_into_loops(Sym::index("matrix", trip_count(turn_.batch)), turn_.batch);
    Sym is_inside = 1;
    const auto walk = [&](const std::string& name, const Loops& loops, int side, bool has_runs) {
      const int unit = has_runs ? width : 1;
      const Sym count = trip_count(loops) / unit;
      source_.line("const Index {0} = tile_{0} * {1} + {2};", name, side / unit,
                   has_runs ? "run" : "line");
      if (count.divisor() % (side / unit) != 0) {
        source_.line("const bool has_{0} = {0} < {1};", name, source_.size(count));
        is_inside = is_inside * Sym::index("has_" + name, 2);
      }
      variables.merge(split_into_loops(Sym::index(name, count) * unit + Lanes::lane(unit), loops));
    };
    walk("row", turn_.rows, tile_.rows, goes_down);
    walk("column", turn_.columns, tile_.columns, !goes_down);
    return {source_, {std::move(variables), width, is_inside}};
  }

  const Kernel& kernel_;
  const Turn& turn_;
  Tile tile_;
  Source source_;
};

Candidates candidates(const Kernel& kernel, const Target& target, const ir::SymValues& sizes) {
  const std::optional<Turn> turn = find_turn(kernel, sizes);
  if (!turn) return {};
  return transformed(rank_tiles(*turn, target, sizes), [&](const Tile& tile) {
    return Candidate{to_string(tile), to_string(tile),
                     [&kernel, turn, tile] { return Printer(kernel, *turn, tile).print(); }};
  });
}

Programs programs(const Kernel& kernel, const Target& target) {
  const Candidates all = candidates(kernel, target, {});
  return all.empty() ? Programs() : Programs{all.front().generate()};
}

}  // namespace

Family family() { return {programs, candidates}; }

}  // namespace ingot::codegen::cuda::transpose
