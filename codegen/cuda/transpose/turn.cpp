#include "codegen/cuda/transpose/turn.h"

#include <ranges>
#include <unordered_map>

#include "codegen/program.h"

namespace ingot::codegen::cuda::transpose {
namespace {

constexpr int64_t kSectorBytes = 32;
constexpr int64_t kFewestRows = 16;
constexpr int64_t kFewestColumns = 32;

/// Whether neighbours along the loop lie in sectors of their own.
bool is_scattered(const Expr& load, const Loop& loop) {
  const int64_t stride = stride_along(load->as<Address>()->offset, loop.name);
  return std::abs(stride) * size_of(load->type) >= kSectorBytes;
}

/// Moves the loops along which `offset` counts one by one out of `loops`, but for the last of them.
Loops take_adjacent(const Sym& offset, Loops& loops) {
  Loops adjacent;
  for (;;) {
    const int64_t stride = estimate(trip_count(adjacent), kTypicalSize);
    const auto next = std::find_if(loops.begin(), loops.end() - 1, [&](const Loop& loop) {
      return stride_along(offset, loop.name) == stride;
    });
    if (next == loops.end() - 1) return adjacent;
    adjacent.insert(adjacent.begin(), *next);
    loops.erase(next);
  }
}

Exprs find_turned(const Exprs& roots, const Loop& down, const Loop& across) {
  // How an expression must be read. Where its operands disagree, the later of these prevails.
  enum class Way : uint8_t { Any, Down, Across };
  std::unordered_map<Digest, Way> ways;
  Exprs turned;
  const auto offer = [&](const Expr& x) {
    if (ways[x->digest] == Way::Down && !contains(turned, x)) turned.push_back(x);
  };
  for (const Expr& x : post_order(roots)) {
    Way way = x->as<Position>() != nullptr ? Way::Across : Way::Any;
    if (x->as<Address>() != nullptr && varies_with(x, down) && varies_with(x, across))
      way = is_scattered(x, across) ? Way::Down : Way::Across;
    for (const Expr& operand : x->operands) way = std::max(way, ways[operand->digest]);
    ways[x->digest] = way;
    if (way == Way::Across) std::ranges::for_each(x->operands, offer);
  }
  std::ranges::for_each(roots, offer);
  return turned;
}

}  // namespace

std::optional<Turn> find_turn(const Kernel& kernel, const ir::SymValues& sizes) {
  const auto* nest = kernel.as<LoopNest>();
  if (nest == nullptr || !nest->inner.empty() || nest->parallel.size() < 2) return std::nullopt;
  const Loops& loops = nest->parallel;
  const Loop& across = loops.back();
  const auto is_along = [&](const Store& x) {
    return has_unit_stride(x.address.offset, across.name);
  };
  if (!std::ranges::all_of(kernel.stores, is_along)) return std::nullopt;

  const auto size = [&](const Loops& x) { return estimate(trip_count(x), kTypicalSize, sizes); };
  const Exprs roots = roots_of(kernel.stores);
  for (const Expr& x : post_order(roots)) {
    if (x->as<Address>() == nullptr || !x->operands.empty() || !is_scattered(x, across)) continue;
    Turn turn{loops, {}, {}, {}};
    turn.rows = take_adjacent(x->as<Address>()->offset, turn.batch);
    if (size(turn.rows) < kFewestRows) continue;
    for (const Loop& loop : std::views::reverse(loops)) {
      if (turn.batch.empty() || turn.batch.back().name != loop.name) break;
      turn.columns.insert(turn.columns.begin(), loop);
      turn.batch.pop_back();
    }
    turn.turned = find_turned(roots, turn.rows.back(), across);
    if (size(turn.columns) >= kFewestColumns && !turn.turned.empty()) return turn;
  }
  return std::nullopt;
}

}  // namespace ingot::codegen::cuda::transpose
