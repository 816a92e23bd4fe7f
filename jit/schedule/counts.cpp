#include "jit/schedule/counts.h"

#include "codegen/program.h"
#include "ir/flow.h"
#include "jit/lower/passes.h"

namespace ingot::jit {
namespace {

bool lies_in(Value node, Value scope) {
  for (Value around = node->scope; around; around = around->scope) {
    if (around == scope) return true;
  }
  return false;
}

/// It starts from the guess that the device can do everything, and tries again until that is right.
class Census {
 public:
  Census(const Graph& graph, const Frames& frames, Counts& counts)
      : graph_(graph), frames_(frames), counts_(counts) {
    std::unordered_set<Digest> seen;
    for (const Value node : graph.live_nodes()) {
      for (const Sym& size : node->shape) {
        if (is_data_dependent(size) && seen.insert(size.digest()).second) extents_.push_back(size);
      }
    }
    for (const Value node : graph.flow()) {
      for (const std::string& name : sizes_in(sizes_decided_by(node)))
        deciders_.emplace(name, node);
    }
    for (const Value node : graph.flow()) {
      if (needs_host(node)) leave_loops_to_host(node);
    }
  }

  void run() && {
    do {
      counts_ = {};
      typical_ = {};
      for (const Value node : graph_.flow()) classify(node);
    } while (await_unbounded_size());
  }

 private:
  [[nodiscard]] bool is_frame(Value x) const {
    return x->is<Input>() && find_frame(frames_, x->as<Input>()->name, false) != nullptr;
  }

  [[nodiscard]] bool changes_in(Value loop, const Shape& shape) const {
    return std::ranges::any_of(sizes_in(shape), [&](const std::string& name) {
      const auto [first, end] = deciders_.equal_range(name);
      return std::any_of(first, end, [&](const auto& entry) {
        return entry.second == loop || lies_in(entry.second, loop);
      });
    });
  }

  /// On the device, all the trips of a loop use the same memory and the same arguments.
  [[nodiscard]] bool needs_host(Value node) const {
    if (node->is<flow::Loop, flow::Repeat, flow::Merge>())
      return std::ranges::any_of(node->inputs, [&](Value x) { return is_frame(x); });
    if (node->is<flow::Carried>()) return !sizes_decided_by(node).empty();
    const Value item = node->is<flow::Final>() ? stacked_item(node) : Value();
    return node->is<flow::Draw>() || (item && changes_in(loop_of(node), item->shape));
  }

  /// The loop that the node is a part of, and all those around.
  void leave_loops_to_host(Value node) {
    for (Value at = node->is<flow::Final>() ? loop_of(node) : node; at; at = at->scope) {
      if (at->is<flow::Loop>()) host_loops_.insert(at->id);
    }
  }

  [[nodiscard]] bool has_count(const NameSet& names) const {
    return !counts_.slots_of(names).empty();
  }

  [[nodiscard]] bool is_steered_on_device(Value node) const {
    return node->scope && (counts_.is_on_device(node->scope) || is_steered_on_device(node->scope));
  }

  [[nodiscard]] bool suits_device(Value node) const {
    const auto is_counted = [&](Value x) { return has_count(sizes_in(x)); };
    if (node->is<flow::Loop, flow::Carried, flow::Repeat, flow::Final>())
      return !host_loops_.contains(loop_of(node)->id);
    if (node->is<flow::Measure>()) {
      const Values arithmetic = host_arithmetic(node->inputs[0]);
      return arithmetic.empty() || std::ranges::any_of(arithmetic, is_counted);
    }
    if (const auto* op = node->as<Constraint>()) {
      return has_count(sizes_in({op->condition})) &&
             std::ssize(op->values) <= codegen::Steering::Require::kMostValues;
    }
    if (node->is<flow::Merge>()) {
      const auto has_counted_shape = [&](Value x) { return has_count(sizes_in(x->shape)); };
      return std::ranges::none_of(node->inputs, [&](Value x) { return is_frame(x); }) &&
             (has_count(sizes_in({node->as<flow::Merge>()->condition})) ||
              is_steered_on_device(node) || std::ranges::any_of(node->inputs, has_counted_shape));
    }
    return node->is<flow::Branch>() && is_counted(node);
  }

  [[nodiscard]] static Sym bound_of(const Sym& size, Value node) {
    if (const auto* op = node->as<flow::Loop>()) return op->limit;
    if (const auto* op = node->as<flow::Measure>()) {
      const auto [low, high] = limits_of(node->inputs[0]);
      return size == op->above ? high.value_or(kLargestSize) : -low.value_or(-kLargestSize);
    }
    const int64_t axis = std::ranges::find(node->shape, size) - node->shape.begin();
    if (node->is<flow::Final>()) return stacked_item(node)->dim(axis - 1);
    return max(node->inputs[0]->dim(axis), node->inputs[1]->dim(axis));
  }

  void classify(Value node) {
    if (!suits_device(node)) return;
    counts_.device_flow.insert(node->id);
    for (const Sym& size : sizes_decided_by(node)) {
      const std::string& name = size.as_atom()->name;
      const Counts::Size entry{counts_.table_words(), bound_of(size, node), node,
                               awaited_.contains(name)};
      if (!counts_.table.emplace(name, entry).second || entry.is_awaited) continue;
      guess_known_sizes(entry.bound);
      typical_.reopen(name, entry.bound);
    }
  }

  void guess_known_sizes(const Sym& value) {
    for (const std::string& name : sizes_in({value}))
      typical_.sizes.emplace(name, codegen::kTypicalSize);
  }

  [[nodiscard]] bool is_huge(const Sym& size) const { return typical_.most(size) > INT32_MAX; }

  /// Of a size that is worked out from others, it is those that the host waits for. It can then do
  /// the arithmetic, and waits only once. Gives whether any of the sizes is to blame.
  bool await_huge(const NameSet& names) {
    bool has_found = false;
    for (const std::string& name : names) {
      if (!counts_.is_count(name) || !is_huge(Sym::size(name))) continue;
      has_found = true;
      const Value decider = counts_.table.at(name).decider;
      NameSet sources;
      for (const Value x :
           decider->is<flow::Measure>() ? host_arithmetic(decider->inputs[0]) : Values())
        sources.merge(sizes_in(x));
      if (await_huge(sources)) continue;
      awaited_.insert(name);
      const auto [first, end] = deciders_.equal_range(name);
      std::for_each(first, end, [&](const auto& entry) { leave_loops_to_host(entry.second); });
    }
    return has_found;
  }

  /// Only the first, as others may be bounded by it. Gives whether there was one.
  bool await_unbounded_size() {
    return std::ranges::any_of(extents_, [&](const Sym& extent) {
      guess_known_sizes(extent);
      return is_huge(extent) && await_huge(sizes_in({extent}));
    });
  }

  const Graph& graph_;
  const Frames& frames_;
  Counts& counts_;
  Syms extents_;  ///< Of the tensors, where data decides them.
  std::multimap<std::string, Value> deciders_;
  NameSet awaited_;
  std::set<int> host_loops_;
  Bounds typical_;  ///< The counts' bounds, where the sizes that the host knows are typical.
};

}  // namespace

Counts::Counts(const Graph& graph, const Frames& frames) { Census(graph, frames, *this).run(); }

codegen::Slots Counts::slots_of(const NameSet& names) const {
  codegen::Slots slots;
  for (const std::string& name : names) {
    if (is_count(name)) slots.emplace(name, table.at(name).slot);
  }
  return slots;
}

Value stacked_item(Value final) {
  const size_t slot = final->as<flow::Final>()->slot;
  return slot < loop_of(final)->inputs.size() ? Value() : final->inputs[0]->inputs[slot + 1];
}

Syms sizes_decided_by(Value flow) {
  const auto beyond = [&](const Shape& inherited) {
    Syms own;
    for (int64_t axis = 0; axis < flow->rank(); ++axis) {
      if (flow->dim(axis) != inherited[axis]) own.push_back(flow->dim(axis));
    }
    return own;
  };
  Syms sizes = std::visit(
      Match{[](const flow::Measure& op) { return Syms{op.above, op.below}; },
            [](const flow::Draw& op) { return Syms{op.count}; },
            [](const flow::Loop& op) { return Syms{op.trip}; },
            [&](const flow::Merge&) { return beyond(flow->inputs[0]->shape); },
            [&](const flow::Carried& op) { return beyond(loop_of(flow)->inputs[op.slot]->shape); },
            [&](const flow::Final&) {
              const Value item = stacked_item(flow);
              return item ? beyond(concatenated({flow->dim(0)}, item->shape)) : Syms();
            },
            [](const auto&) { return Syms(); }},
      flow->op);
  std::erase_if(sizes,
                [](const Sym& x) { return x.as_atom() == nullptr || !x.as_atom()->is_variable(); });
  return sizes;
}

}  // namespace ingot::jit
