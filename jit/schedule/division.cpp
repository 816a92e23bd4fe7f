#include "jit/schedule/division.h"

#include <cmath>
#include <numeric>
#include <set>

namespace ingot::jit {
namespace {

/// The rest is for working memory, and for caches to grow into.
constexpr double kUsableShareOfMemory = 0.85;
/// How far a cut may move to find a narrow place, as a share of its card's work.
constexpr double kLeeway = 0.125;

Sym operations_of(Value x) {
  const Sym results = product(x->shape);
  if (x->is<MatMul>()) return results * x->inputs[0]->dim(-1) * 2;
  if (x->is<Conv>()) return results * product(part(x->inputs[1]->shape, 1, x->rank())) * 2;
  return x->is<Attention>() ? results * x->inputs[1]->dim(-2) * 4 : 0;
}

/// A place is the one just before the node with that id, or else the end.
class Divider {
 public:
  Divider(const Graph& graph, const Cards& cards, const SymValues& usual)
      : cards_(cards),
        usual_(usual),
        end_(static_cast<int>(graph.size())),
        nodes_(graph.size()),
        variance_(find_variance(graph)) {
    for (const Value node : graph.live_nodes()) survey(node);
    for (const Output& output : graph.outputs()) note_reads(output.value);
    find_crossings();
    work_ = running_time(cards[0].target);
  }

  std::vector<Cut> run() && {
    const std::vector<double> shares = transformed(cards_, [&](const Card& card) {
      return card.share > 0 ? card.share : 1 / running_time(card.target).back();
    });
    const std::vector<double> rooms = find_rooms();
    const auto sum_from = [](const std::vector<double>& all, size_t first) {
      return std::reduce(all.begin() + static_cast<int64_t>(first), all.end());
    };
    std::vector<Cut> cuts;
    for (int start = 0; cuts.size() + 1 < cards_.size(); start = cuts.back().first) {
      const size_t card = cuts.size();
      const double work = (work_[end_] - work_[start]) * shares[card] / sum_from(shares, card);
      const int place = choose(start, work, rooms[card], sum_from(rooms, card + 1));
      cuts.push_back({place, early_crossings(start, place)});
    }
    return cuts;
  }

 private:
  struct Facts {
    Value node{};
    std::set<int> bases{};  ///< The weights, inputs and stored values that it reads, through any
                            ///< that are free.
    int first_use = INT32_MAX;
    int last_use = -1;
    bool is_within_scope = false;  ///< Its place is.
    double crossing_bytes = 0;     ///< At its place.
  };

  [[nodiscard]] double count(const Sym& x) const {
    return static_cast<double>(estimate(x, codegen::kTypicalSize, usual_));
  }
  [[nodiscard]] double bytes(Value x) const { return count(product(x->shape) * size_of(x->type)); }
  [[nodiscard]] bool is_base(Value x) const { return x->is<Weight>() || !is_free(x, variance_); }
  [[nodiscard]] bool is_computed(Value x) const { return x && is_base(x) && !x->is_source(); }

  void survey(Value node) {
    Facts& facts = nodes_[node->id];
    facts.node = node;
    for (const Value input : node->inputs) {
      const std::set<int>& behind = is_base(input) ? std::set{input->id} : nodes_[input->id].bases;
      facts.bases.insert(behind.begin(), behind.end());
    }
    if (!node->is<Weight>() && is_base(node)) note_reads(node);
    if (!node->scope) return;
    for (int id = node->id; id > node->scope->id && !nodes_[id].is_within_scope; --id)
      nodes_[id].is_within_scope = true;
  }

  void note_reads(Value reader) {
    for (const int base : nodes_[reader->id].bases) {
      nodes_[base].first_use = std::min(nodes_[base].first_use, reader->id);
      nodes_[base].last_use = std::max(nodes_[base].last_use, reader->id);
    }
  }

  /// An input lies where it is first read. A cache is far larger than any guess at its size.
  void find_crossings() {
    constexpr double kBytesOfCache = 1e12;
    std::vector<double> changes(end_ + 1);
    for (const Facts& facts : nodes_) {
      const Value x = facts.node;
      if (facts.last_use < 0 || x->is<Weight>()) continue;
      const bool is_cache = x->is<Scatter>() && x->inputs[0]->is<Input>();
      const double size = is_cache ? kBytesOfCache : bytes(x);
      changes[(x->is<Input>() ? facts.first_use : x->id) + 1] += size;
      changes[facts.last_use + 1] -= size;
    }
    nodes_.emplace_back();
    double sum = 0;
    for (int place = 0; place <= end_; ++place)
      nodes_[place].crossing_bytes = sum += changes[place];
  }

  /// Up to each place, at the card's peak rates. Elementwise nodes are taken to be fused.
  [[nodiscard]] std::vector<double> running_time(const codegen::Target& card) const {
    const double operations_in_clock =
        std::max(card.flops_per_clock * static_cast<double>(card.processors), 1.0);
    std::vector<double> times{0};
    for (int id = 0; id < end_; ++id) {
      const Value x = nodes_[id].node;
      double clocks = 1e-3;
      if (is_computed(x) && !x->is<Elementwise, Scatter>()) {
        double traffic = bytes(x);
        for (const int base : nodes_[id].bases)
          traffic += x->is<Gather>() ? 0 : bytes(nodes_[base].node);
        clocks += std::max(count(operations_of(x)) / operations_in_clock,
                           traffic / std::max(card.bytes_per_clock, 1.0));
      }
      times.push_back(times.back() + clocks / card.clock_hz);
    }
    return times;
  }

  /// Goes from `place` in one direction, for as long as the weights and the inputs of the nodes
  /// that it passes fit into `room`.
  [[nodiscard]] std::pair<int, double> fill(int place, int direction, double room) const {
    std::set<int> held;
    double taken = 0;
    for (; place != (direction > 0 ? end_ : 0); place += direction) {
      const Facts& facts = nodes_[std::min(place, place + direction)];
      if (!is_computed(facts.node)) continue;
      for (const int base : facts.bases) {
        if (nodes_[base].node->is_source() && held.insert(base).second)
          taken += bytes(nodes_[base].node);
      }
      if (taken > room) break;
    }
    return {place, taken};
  }

  /// If the engine does not fit, all cards fall short alike.
  [[nodiscard]] std::vector<double> find_rooms() const {
    std::vector<double> rooms = transformed(cards_, [](const Card& card) {
      return std::max(kUsableShareOfMemory * static_cast<double>(card.free_bytes), 1.0);
    });
    const double excess = fill(0, 1, HUGE_VAL).second / std::reduce(rooms.begin(), rooms.end());
    for (double& room : rooms) room *= std::max(excess, 1.0);
    return rooms;
  }

  [[nodiscard]] int choose(int start, double work, double room, double later_room) const {
    const auto [least, most] = std::minmax(
        {std::max(fill(end_, -1, later_room).first, start), fill(start, 1, room).first});
    const double goal = std::clamp(work_[start] + work, work_[least], work_[most]);
    const auto rank = [&, first = least, last = most](int64_t place) {
      const double distance = std::abs(work_[place] - goal);
      const bool is_far = distance > kLeeway * work;
      return std::tuple(nodes_[place].is_within_scope, place < first || place > last, is_far,
                        is_far ? distance : 0, nodes_[place].crossing_bytes, distance);
    };
    return static_cast<int>(std::ranges::min(count_up(start, end_ + 1), {}, rank));
  }

  [[nodiscard]] std::vector<Values> early_crossings(int start, int place) const {
    const double long_before = kLeeway * (work_[place] - work_[start]);
    std::vector<Values> groups;
    for (int id = start; id < place && work_[place] - work_[id + 1] > long_before; ++id) {
      const Value x = nodes_[id].node;
      if (!is_computed(x) || x->scope || nodes_[id].last_use < place) continue;
      if (groups.empty() || work_[id] - work_[groups.back().front()->id] > long_before)
        groups.emplace_back();
      groups.back().push_back(x);
    }
    return groups;
  }

  const Cards& cards_;
  const SymValues& usual_;
  int end_;
  std::vector<Facts> nodes_;  ///< By id.
  NodeMap<Variance> variance_;
  std::vector<double> work_;  ///< Up to each place.
};

}  // namespace

bool is_free(Value x, const NodeMap<Variance>& variance) {
  return variance[x] != Variance::Varies ||
         x->is<Literal, Iota, Reshape, Broadcast, Transpose, Slice, Pad, Unfold>();
}

std::vector<Cut> divide(const Graph& graph, const Cards& cards, const SymValues& usual) {
  return cards.size() > 1 ? Divider(graph, cards, usual).run() : std::vector<Cut>();
}

}  // namespace ingot::jit
