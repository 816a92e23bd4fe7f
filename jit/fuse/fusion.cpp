#include <set>
#include <utility>

#include "jit/fuse/fusion.h"
#include "jit/lower/passes.h"

namespace ingot::jit {
namespace {

constexpr int kNone = -1;
/// Paired columns come in whole vectors, on any device.
constexpr int64_t kPairUnit = 16;
/// Each site is a copy of the code that follows it.
constexpr size_t kMostSites = 8;

/// The axis of the anchor along which results can be made two at a time.
std::optional<int64_t> pairing_axis(Value anchor) {
  if (!anchor->is<MatMul, Reduce>()) return std::nullopt;
  int64_t axis = last_axis(anchor);
  while (anchor->is<Reduce>() && axis > 0 && anchor->dim(axis) == 1) --axis;
  return axis;
}

struct Pairing {
  int64_t axis = 0;
  int64_t distance = 0;  ///< Zero if there are no pairs.
};

/// A complex number's parts come together. So do the totals of two stacked tensors, such as a value
/// and its square, so that what they share is read once.
Pairing own_pairing(Value anchor) {
  if (anchor->is<Fft>()) return {2, 1};
  const auto* stack = anchor->is<Reduce>() ? anchor->inputs[0]->as<Concat>() : nullptr;
  return stack != nullptr && anchor->dim(stack->axis) == 2 ? Pairing{stack->axis, 1} : Pairing();
}

Group start_group(Value anchor, Pairing pairing) {
  const auto [axis, pair_distance] = pairing;
  Shape shape = anchor->shape;
  if (pair_distance != 0) shape[axis] = shape[axis] / 2;

  Group group{loops_over(shape), {{anchor, {}}}, pair_distance};
  Syms index = indices_of(group.loops);
  if (anchor->is<MatMul, Attention>()) {
    const Shape batch = part(shape, 0, anchor->rank() - 2);
    group.loops = loops_over({product(batch), shape.end()[-2], shape.end()[-1]});
    index =
        concatenated(unflatten(group.loops[0].index(), batch), part(indices_of(group.loops), 1, 3));
  } else if (const auto* reduce = anchor->as<Reduce>()) {
    for (const int64_t i : reduce->axes) group.loops[i].extent = anchor->inputs[0]->dim(i);
  }
  for (int part = 0; part < (pair_distance == 0 ? 1 : 2); ++part) {
    Place place{index};
    if (pair_distance != 0) place.index[axis] = group.column(index[axis], part);
    group.members[0].sites.push_back({place, {}});
  }
  return group;
}

/// Whether a slice takes some of each few adjacent elements, as that of an interleaved rotary
/// embedding does. Its stores would be no vectors, and all that follows it would be computed for
/// the other elements too.
bool takes_some_lanes(Value node, const Place& source, const Group& group) {
  constexpr int64_t kFewColumns = 32;
  for (int64_t axis = 0; node->is<Slice>() && axis < node->rank(); ++axis) {
    const Atom* digit = source.index[axis].as_atom();
    const Sym& whole = node->inputs[0]->dim(axis);
    if (digit == nullptr || digit->kind != Atom::Kind::Mod || node->dim(axis) == whole) continue;
    if (whole == 2 && length_of(digit->operands[0]) == 1) return true;
    const Sym column = group.loops.back().index();
    for (int64_t run = 1; group.anchor()->is<MatMul>() && whole.is_constant() &&
                          run * whole.constant() < kFewColumns;
         ++run) {
      if (digit->operands[0] == column / run) return true;
    }
  }
  return false;
}

class Grower {
 public:
  /// `latest` has the id of the last anchor that each node depends on.
  Grower(Group group, const NodeMap<int>& latest, bool spreads = false)
      : group_(std::move(group)), latest_(latest), spreads_(spreads) {
    positions_[group_.anchor()->id] = 0;
  }

  Group grow(const Values& candidates) && {
    for (const Value node : candidates) {
      if (std::ssize(group_.members) == kLongestChain) break;
      std::vector<Site> sites = sites_of(node);
      if (sites.empty() || sites.size() > kMostSites) continue;
      const bool totals_blocks = node->is<Reduce>() && group_.anchor()->is<MatMul>();
      if (totals_blocks) group_.totalled_columns = columns_in_block(node);
      if (!node->is<Scatter>() && !totals_blocks) positions_[node->id] = group_.members.size();
      group_.members.push_back({node, std::move(sites)});
    }
    return std::move(group_);
  }

 private:
  [[nodiscard]] const std::vector<Site>* find(Value node) const {
    const auto found = positions_.find(node->id);
    return found == positions_.end() ? nullptr : &group_.members[found->second].sites;
  }
  [[nodiscard]] bool comes_earlier(Value node) const {
    return latest_[node] != group_.anchor()->id;
  }

  /// Gives none if the node cannot join.
  [[nodiscard]] std::vector<Site> sites_of(Value node) const {
    if (node->is<Elementwise>()) return sites_in_common(node);
    if (node->is<Pad>()) return sites_padded(node);
    if (node->is<Broadcast>() && spreads_) return sites_spread(node);
    if (node->is<Reduce>())
      return group_.anchor()->is<MatMul>() ? sites_of_blocks(node) : sites_totalled(node);
    if (!node->is<Scatter>()) return sites_moved(node);
    const bool has_only_updates =
        comes_earlier(node->inputs[0]) && std::all_of(node->inputs.begin() + 2, node->inputs.end(),
                                                      [&](Value x) { return comes_earlier(x); });
    return has_only_updates ? sites_in_common(node) : std::vector<Site>();
  }

  /// Each input must be ready before the kernel starts, or be made at the same places as the
  /// others.
  [[nodiscard]] std::vector<Site> sites_in_common(Value node) const {
    std::vector<Site> sites;
    for (size_t i = 0; i < node->inputs.size(); ++i) {
      if (comes_earlier(node->inputs[i])) continue;
      const std::vector<Site>* offered = find(node->inputs[i]);
      if (offered == nullptr) return {};
      if (sites.empty()) {
        for (const Site& site : *offered) {
          sites.push_back({site.place, std::vector(node->inputs.size(), Site::kOutside)});
        }
      }
      for (Site& site : sites) {
        const auto same = std::ranges::find(*offered, site.place, &Site::place);
        if (same == offered->end()) return {};
        site.sources[i] = static_cast<int>(same - offered->begin());
      }
    }
    return sites;
  }

  [[nodiscard]] std::vector<Site> sites_moved(Value node) const {
    std::vector<Site> sites;
    for (size_t i = 0; i < node->inputs.size(); ++i) {
      const std::vector<Site>* offered = find(node->inputs[i]);
      if (offered == nullptr) return {};
      for (int source = 0; source < std::ssize(*offered); ++source) {
        const std::optional<Place> place = place_in(node, (*offered)[source].place, i);
        if (!place || is_too_intricate(*place) ||
            takes_some_lanes(node, (*offered)[source].place, group_))
          return {};
        if (place->guard == 0) continue;
        sites.push_back({*place, std::vector(node->inputs.size(), Site::kOutside)});
        sites.back().sources[i] = source;
      }
    }
    return sites;
  }

  /// Where `x` is made, if it has one row for each of the anchor's, with `last` along it.
  [[nodiscard]] std::optional<Place> place_in_rows(Value x, const Sym& last) const {
    const std::vector<Site>* offered = find(x);
    if (offered == nullptr || offered->size() != 1 || x->rank() == 0) return std::nullopt;
    const Place& place = offered->front().place;
    const auto moves = [&](const Sym& i) { return depends_on(i, group_.loops.back().name); };
    const bool fits = place.guard == 1 && place.index.back() == last &&
                      std::none_of(place.index.begin(), place.index.end() - 1, moves);
    return fits ? std::optional(place) : std::nullopt;
  }

  /// Of a Reduce of each row, in one more pass over it.
  [[nodiscard]] std::vector<Site> sites_totalled(Value node) const {
    const codegen::Loop& row = group_.loops.back();
    std::optional<Place> place = place_in_rows(node->inputs[0], row.index());
    if (!place || node->inputs[0]->dim(-1) != row.extent) return {};
    place->index.back() = 0;
    return {{*place, {0}}};
  }

  static int64_t columns_in_block(Value totals) {
    return totals->inputs[0]->dim(totals->as<Reduce>()->axes.front()).constant();
  }

  /// Of a Reduce whose two axes are the columns and the rows of a block of the product's results.
  [[nodiscard]] std::vector<Site> sites_of_blocks(Value node) const {
    const std::vector<Site>* offered = find(node->inputs[0]);
    const int64_t columns = columns_in_block(node);
    if (offered == nullptr || offered->size() != 1 ||
        (group_.totalled_columns != 0 && group_.totalled_columns != columns))
      return {};
    const Ints& axes = node->as<Reduce>()->axes;
    const Syms within{Sym::index("#column", columns), Sym::index("#row", codegen::kTotalledRows)};
    const auto in_blocks = [&](const codegen::Loop& loop, int64_t size, const Sym& rest) {
      return std::pair(
          loop.name,
          Sym::index(loop.name + "#block", ceil_div(loop.extent, Sym(size))) * size + rest);
    };
    const std::map<std::string, Sym> digits{
        in_blocks(group_.loops[2], columns, within[0]),
        in_blocks(group_.loops[1], codegen::kTotalledRows, within[1])};
    Place place = offered->front().place;
    for (size_t i = 0; i < axes.size(); ++i) {
      if (recombine(substitute(std::exchange(place.index[axes[i]], 0), digits)) != within[i])
        return {};
    }
    const auto moves = [&](const Sym& i) {
      const Sym apart = recombine(substitute(i, digits));
      return depends_on(apart, "#column") || depends_on(apart, "#row");
    };
    if (std::ranges::any_of(concatenated(place.index, {place.guard}), moves)) return {};
    return {{place, {0}}};
  }

  /// Of a Broadcast of each total over the row that it came from, which the kernel walks again.
  [[nodiscard]] std::vector<Site> sites_spread(Value node) const {
    const codegen::Loop& row = group_.loops.back();
    const Value total = node->inputs[0];
    std::optional<Place> place = place_in_rows(total, 0);
    if (!place || total->dim(-1) != 1 ||
        node->shape != concatenated(part(total->shape, 0, last_axis(total)), {row.extent}))
      return {};
    place->index.back() = row.index();
    return {{*place, {0}}};
  }

  /// Of a Pad that appends a few elements along one axis: an alpha to colors, or the zeros that
  /// fill up a product's depth. The steps that make the first elements along it make those too.
  [[nodiscard]] std::vector<Site> sites_padded(Value node) const {
    const Value x = node->inputs[0];
    const std::vector<Site>* offered = find(x);
    const int64_t axis = std::ranges::mismatch(x->shape, node->shape).in1 - x->shape.begin();
    if (offered == nullptr || axis == x->rank() || !comes_earlier(node->inputs[1])) return {};
    const Sym added = node->dim(axis) - x->dim(axis);
    Shape grown = x->shape;
    grown[axis] = node->dim(axis);
    if (grown != node->shape || node->as<Pad>()->before != Syms(x->rank(), 0) ||
        !added.is_constant() || !is_non_negative(x->dim(axis) - added)) {
      return {};
    }
    std::vector<Site> sites;
    for (int source = 0; source < std::ssize(*offered); ++source) {
      Place place = (*offered)[source].place;
      sites.push_back({place, {source, Site::kOutside}});
      place.guard = place.guard * non_negative(added - 1 - place.index[axis]);
      place.index[axis] = x->dim(axis) + (added == 1 ? 0 : place.index[axis]);
      if (place.guard != 0) sites.push_back({place, {Site::kOutside, Site::kOutside}});
    }
    return sites;
  }

  Group group_;
  const NodeMap<int>& latest_;
  bool spreads_;
  std::unordered_map<int, size_t> positions_;
};

/// The sizes of the halves that the group's slices take.
std::set<int64_t> pair_distances(const Group& group) {
  std::set<int64_t> distances;
  const std::optional<int64_t> axis = pairing_axis(group.anchor());
  for (const Member& member : group.members) {
    if (!axis || !member.value->is<Slice>()) continue;
    for (int64_t i = 0; i < member.value->rank(); ++i) {
      const Sym& half = member.value->dim(i);
      if (half.is_constant() && half * 2 == member.value->inputs[0]->dim(i) &&
          half.constant() % kPairUnit == 0 &&
          group.anchor()->dim(*axis).divisor() % (2 * half.constant()) == 0) {
        distances.insert(half.constant());
      }
    }
  }
  return distances;
}

/// Whether it totals rows that one block can walk twice, as it does for a norm.
bool totals_short_rows(Value anchor) {
  constexpr int64_t kShortest = 16;
  constexpr int64_t kLongest = 32 << 10;
  if (!anchor->is<Reduce>() || anchor->as<Reduce>()->axes != Ints{last_axis(anchor)}) return false;
  const Value terms = anchor->inputs[0];
  return terms->dim(-1).range().low >= kShortest && terms->dim(-1).range().high <= kLongest;
}

/// Whether a norm's kernel can make these totals of its results too, such as the peaks by which
/// rows are rounded; or a product's, the sums for a group norm. `followers` begins with its anchor.
bool can_total(const Values& followers, Value totals, const NodeMap<int>& latest,
               const Layouts& layouts) {
  const Value anchor = followers.front();
  const bool is_norm =
      anchor->is<Normalize>() && anchor->as<Normalize>()->axes == Ints{last_axis(anchor)};
  if (is_norm ? !totals_short_rows(totals)
              : !anchor->is<MatMul>() || !layouts.is_total_for_epilogue(totals))
    return false;
  const Values candidates = concatenated(part(followers, 1, std::ssize(followers)), {totals});
  const Group group = Grower(start_group(anchor, {}), latest, is_norm).grow(candidates);
  return group.members.back().value == totals;
}

Group best_group(Value anchor, const Values& candidates, const NodeMap<int>& latest,
                 const Layouts& layouts) {
  if (std::ranges::any_of(candidates, is_anchor))
    return Grower(start_group(anchor, {}), latest, anchor->is<Normalize>()).grow(candidates);
  Group best = Grower(start_group(anchor, own_pairing(anchor)), latest).grow(candidates);
  if (best.pair_distance != 0) return best;
  if (totals_short_rows(anchor)) {
    // That saves a kernel if whole rows must be stored anyway.
    Group spread = Grower(start_group(anchor, {}), latest, true).grow(candidates);
    const auto stores_rows = [&](const Member& x) {
      return layouts.minor_axis(x.value) &&
             is_non_negative(product(x.value->shape) - product(anchor->inputs[0]->shape));
    };
    if (std::ranges::any_of(spread.members, stores_rows)) return spread;
  }
  for (const int64_t distance : pair_distances(best)) {
    Group paired =
        Grower(start_group(anchor, {*pairing_axis(anchor), distance}), latest).grow(candidates);
    if (paired.members.size() > best.members.size()) best = std::move(paired);
  }
  return best;
}

/// Leaves out each cast to a wider type, with all that follows from it, unless that ends narrow
/// again or must be stored. Its readers then load fewer bytes, and finish it themselves.
void end_narrow(Group& group, const Lowered& lowered) {
  // What the build narrowed may be too large for its type, which does no harm until it is stored.
  const auto may_end_at = [&](Value x) {
    if (!is_16_bit_float(x->type)) return x->type == DType::Int8 || x->type == DType::UInt8;
    return lowered.narrowed.empty() || lowered.layouts.minor_axis(x);
  };
  for (size_t i = 1; i < group.members.size(); ++i) {
    const Value cast = group.members[i].value;
    if (!cast->is(Opcode::Cast) || !may_end_at(cast->inputs[0])) continue;
    const int64_t narrow = size_of(cast->inputs[0]->type);
    Values tail{cast};
    for (const Member& later : std::span(group.members).subspan(i + 1)) {
      const Values& inputs = later.value->inputs;
      if (std::ranges::find_first_of(inputs, tail) != inputs.end()) tail.push_back(later.value);
    }
    const auto is_needed = [&](Value x) {
      const bool is_narrow = x->type == DType::Bool ? narrow > 1 : size_of(x->type) <= narrow;
      // Readers of a wide residual stream would load both of its terms.
      const auto is_wide_term = [&](Value input) {
        const Value base = base_of(input);
        return !contains(tail, input) && !base->is<Literal, Iota>() && base->type == x->type &&
               product(base->shape) == product(x->shape);
      };
      return is_narrow || is_anchor(x) || lowered.layouts.minor_axis(x) ||
             (x->is(Opcode::Add) && std::ranges::any_of(x->inputs, is_wide_term));
    };
    if (std::ranges::any_of(tail, is_needed)) continue;
    std::erase_if(group.members,
                  [&](const Member& member) { return contains(tail, member.value); });
    --i;
  }
}

}  // namespace

bool is_anchor(Value node) {
  return node->is<MatMul, Attention, Reduce, Normalize>() || node->is_composite();
}

Sym Group::column(const Sym& step, const Sym& part) const {
  if (pair_distance == 0) return step;
  return (step / pair_distance * 2 + part) * pair_distance + step % pair_distance;
}

// A node may join only the last anchor that it depends on. So groups never wait for each other.
std::vector<Group> find_groups(const Lowered& lowered, const NodeMap<Variance>& variance) {
  const auto varies = [&](Value node) { return variance[node] == Variance::Varies; };
  NodeMap<int> latest(lowered.graph);
  std::map<int, Values> followers;
  for (const Value node : lowered.graph.live_nodes()) {
    int last = kNone;
    for (const Value input : node->inputs) {
      if (varies(input) == varies(node)) last = std::max(last, latest[input]);
    }
    const bool leads = is_anchor(node) && (last == kNone || !can_total(followers[last], node,
                                                                       latest, lowered.layouts));
    latest[node] = leads ? node->id : last;
    if (latest[node] != kNone && !contains(lowered.last, node))
      followers[latest[node]].push_back(node);
  }
  return transformed(followers, [&](const auto& entry) {
    const Values& nodes = entry.second;
    Group group =
        best_group(nodes.front(), part(nodes, 1, std::ssize(nodes)), latest, lowered.layouts);
    end_narrow(group, lowered);
    return group;
  });
}

codegen::Loops loops_over(const Shape& shape) {
  return transformed(count_up(0, std::ssize(shape)), [&](int64_t axis) {
    return codegen::Loop{"#" + std::to_string(axis), shape[axis]};
  });
}

Syms indices_of(const codegen::Loops& loops) {
  return transformed(loops, [](const codegen::Loop& loop) { return loop.index(); });
}

}  // namespace ingot::jit
