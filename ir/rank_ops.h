// The operations of an engine that several ranks run together, each on a GPU of its own. They are
// flow: all of them are live, and happen in their order, which is so the same on every rank.
#pragma once

#include <cstdint>
#include <string_view>
#include <tuple>

namespace ingot::ir::flow {

constexpr int64_t kMostRanks = 1024;

/// Where it divides a tensor among the ranks, or joins theirs, it does so along the first axis.
struct Collective {
  static constexpr std::string_view kName = "collective";
  enum class Kind : uint8_t {
    AllReduce,
    Reduce,  ///< Only the root's result is other than zeros, as is a Gather's.
    ReduceScatter,
    AllGather,
    Gather,
    Scatter,
    Broadcast,
    AllToAll,
  };
  enum class Reduction : uint8_t { Sum, Product, Max, Min, Mean };

  Kind kind = Kind::AllReduce;
  int64_t ranks = 1;
  Reduction reduction = Reduction::Sum;
  int64_t root = 0;
  auto fields() { return std::tie(kind, ranks, reduction, root); }

  [[nodiscard]] bool reduces() const { return kind <= Kind::ReduceScatter; }
  [[nodiscard]] bool joins() const { return kind == Kind::AllGather || kind == Kind::Gather; }
  [[nodiscard]] bool divides() const {
    return kind == Kind::ReduceScatter || kind == Kind::Scatter;
  }
  [[nodiscard]] bool ends_at_root() const { return kind == Kind::Reduce || kind == Kind::Gather; }
  [[nodiscard]] bool has_root() const {
    return ends_at_root() || kind == Kind::Scatter || kind == Kind::Broadcast;
  }
};

/// A rank's own among equal parts along `axis`. Nothing is sent: to the JIT, which knows its rank,
/// it is a Slice.
struct Shard {
  static constexpr std::string_view kName = "shard";
  int64_t axis = 0;
  int64_t ranks = 1;
  auto fields() { return std::tie(axis, ranks); }
};

}  // namespace ingot::ir::flow
