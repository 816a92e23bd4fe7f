#include "jit/fuse/kernel_builder.h"

#include <ranges>
#include <set>

#include "codegen/program.h"
#include "jit/lower/passes.h"

namespace ingot::jit {
namespace {

// In additions.
constexpr int64_t kLoadCost = 2;
constexpr int64_t kWorthSharing = 16;     ///< Between repeats of one element.
constexpr int64_t kLargestInlined = 512;  ///< Keeps kernels quick to compile.

/// Who needs a value that no kernel has been chosen to make.
struct Readers {
  std::set<int> kernels;  ///< By the id of the anchor or of the root.
  bool repeats = false;   ///< Elements are read many times each.
  bool at_run_time = false;
};

int64_t own_cost(Value node) {
  if (const auto* op = node->as<Elementwise>()) return info(op->opcode).cost;
  return node->is<Gather>() ? 2 * kLoadCost : 0;
}

/// Whether it reads elements of an image more than once, as it does unless it shrinks that by half.
bool samples_again(Value node) {
  const auto size = [](Value x) { return estimate(product(x->shape), codegen::kTypicalSize); };
  const auto* op = node->as<Sample>();
  if (op == nullptr) return node->is<RoiAlign>();
  return op->filter == Sample::Filter::Cubic || 4 * size(node) > size(node->inputs[0]);
}

/// Between kernels. It grows with the arithmetic that an SM does in the time that a byte takes. All
/// cards of an architecture must agree, as they share a warmed cache.
int64_t worth_sharing(const codegen::Target& target) {
  constexpr double kAmpleBytesPerClock = 14;
  if (!target.is_gpu()) return kWorthSharing;
  const codegen::Target card = target.portable();
  const double scarcity =
      kAmpleBytesPerClock * static_cast<double>(card.processors) / card.bytes_per_clock;
  return static_cast<int64_t>(kWorthSharing * std::clamp(scarcity, 1.0, 4.0));
}

/// The cast of an input is no layer's.
NodeMap<bool> find_narrowed(const Lowered& lowered) {
  NodeMap<bool> is_narrowed(lowered.graph);
  const std::set<std::string> layers(lowered.narrowed.begin(), lowered.narrowed.end());
  if (layers.empty()) return is_narrowed;
  const auto is_listed = [&](const std::string& layer) { return layers.contains(layer); };
  for (const Value node : lowered.graph.live_nodes()) {
    is_narrowed[node] = is_16_bit_float(node->type) &&
                        !lowered.layouts.is_expanded_in_registers(node) &&
                        (node->origins.empty() || std::ranges::any_of(node->origins, is_listed));
  }
  return is_narrowed;
}

/// A dense block joins all its results so far, again and again. Each such Concat is the start of
/// the next, so it can grow in place.
NodeMap<Value> find_hosts(const Graph& graph, const Memory& memory) {
  constexpr int64_t kPiece = codegen::kVectorBytes;  // In elements of any type.
  std::map<std::tuple<int, int64_t, int64_t>, Values> alike;
  for (const Value x : graph.live_nodes()) {
    if (!memory.is_assembled[x]) continue;
    const int64_t axis = x->as<Concat>()->axis;
    const auto is_in_place = [&](Value input) { return memory.is_written_in_place[input]; };
    if (x->dim(axis).divisor() % kPiece == 0 && std::ranges::all_of(x->inputs, is_in_place))
      alike[{x->inputs[0]->id, axis, memory.minor_axis[x]}].push_back(x);
  }
  NodeMap<Value> hosts(graph);
  for (const auto& [key, concats] : alike) {
    const Value longest = std::ranges::max(concats, {}, [](Value x) { return x->inputs.size(); });
    for (const Value x : concats) {
      if (x != longest && x->inputs == part(longest->inputs, 0, std::ssize(x->inputs)))
        hosts[x] = longest;
    }
  }
  return hosts;
}

}  // namespace

Memory choose_stored(const Lowered& lowered, const std::vector<Group>& groups,
                     const NodeMap<Variance>& variance, const codegen::Target& target) {
  const Graph& graph = lowered.graph;
  const Values nodes = graph.live_nodes();
  NodeMap<Value> anchors(graph);
  for (const Group& group : groups) {
    for (const Member& member : group.members) anchors[member.value] = group.anchor();
  }

  NodeMap<bool> in_place(graph);
  NodeMap<bool> stored(graph);
  NodeMap<bool> assembled(graph);
  NodeMap<int64_t> minor_axes(graph);
  NodeMap<Syms> strides(graph);
  NodeMap<int64_t> costs(graph);
  NodeMap<int64_t> depths(graph);
  for (const Value node : nodes) {
    int64_t cost = own_cost(node);
    int64_t depth = 0;
    for (const Value input : node->inputs) {
      cost += costs[input];
      depth = std::max(depth, depths[input] + 1);
    }
    const bool is_too_large = cost > kLargestInlined || depth > kLongestChain;
    const bool is_computed =
        !is_view(node) && !anchors[node] && !lowered.layouts.is_expanded_in_registers(node);
    stored[node] =
        lowered.layouts.minor_axis(node) || (is_computed && (is_too_large || is_wide_concat(node)));
    minor_axes[node] = lowered.layouts.minor_axis(node).value_or(last_axis(node));
    strides[node] = lowered.layouts.strides_of(node);
    const bool varies = variance[node] == Variance::Varies;
    in_place[node] = anchors[node] && !node->is<Scatter>() && varies;
    const bool costs_no_kernel =
        lowered.layouts.minor_axis(node) &&
        std::ranges::all_of(node->inputs, [&](Value x) { return in_place[x]; });
    assembled[node] =
        node->is<Concat>() && !anchors[node] && varies && (costs_no_kernel || is_wide_concat(node));
    costs[node] = stored[node] || anchors[node] ? kLoadCost : cost;
    depths[node] = stored[node] || anchors[node] ? 0 : depth;
  }

  const int64_t between_kernels = worth_sharing(target);
  NodeMap<Readers> readers(graph);
  NodeMap<Values> read_through(graph);
  for (const Value node : std::views::reverse(nodes)) {
    Readers own = lowered.layouts.is_expanded_in_registers(node) ? Readers() : readers[node];
    const bool varies = variance[node] == Variance::Varies;
    if (!is_view(node) && !node->inputs.empty()) {
      const bool is_dear = own.repeats ? costs[node] > kWorthSharing
                                       : own.kernels.size() > 1 && costs[node] > between_kernels;
      const bool is_prepared = variance[node] == Variance::Weights && own.at_run_time;
      stored[node] =
          stored[node] || (anchors[node] ? !own.kernels.empty() : is_prepared || is_dear);
    }
    // A view within a group passes on the readers outside it, who will read its base.
    const bool is_made_here = !is_view(node) && (stored[node] || anchors[node]);
    if (is_made_here) own = {{anchors[node] ? anchors[node]->id : node->id}, false, varies};
    for (const Value input : node->inputs) {
      if (is_made_here && anchors[node] && anchors[input] == anchors[node]) continue;
      if (assembled[node] && in_place[input]) continue;
      if (!own.kernels.empty()) read_through[input].push_back(node);
      Readers& theirs = readers[input];
      theirs.kernels.insert(own.kernels.begin(), own.kernels.end());
      theirs.repeats = theirs.repeats || own.repeats || node->is<Broadcast, Unfold>() ||
                       (input == node->inputs[0] && samples_again(node));
      theirs.at_run_time = theirs.at_run_time || own.at_run_time;
    }
  }
  Memory memory{std::move(stored),     std::move(assembled),   std::move(in_place),
                NodeMap<Value>(graph), std::move(minor_axes),  NodeMap<int64_t>(graph),
                std::move(strides),    find_narrowed(lowered), std::move(read_through)};
  memory.host = find_hosts(graph, memory);
  return memory;
}

}  // namespace ingot::jit
