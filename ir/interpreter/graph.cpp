// Interprets a whole graph: its nodes in order, within their branches and loops.

#include "ir/flow.h"
#include "ir/interpreter/interpreter.h"
#include "support/error.h"

namespace ingot::ir {
namespace {

class GraphInterpreter {
 public:
  GraphInterpreter(const Graph& graph, const std::vector<Tensor>& weights, SymValues sizes,
                   uint64_t seed)
      : graph_(graph),
        weights_(weights),
        sizes_(std::move(sizes)),
        arrays_(graph),
        draws_(graph, seed) {
    for (const Value node : graph.live_nodes()) {
      if (!node->is_source()) members_[node->scope ? node->scope->id : kTop].push_back(node);
    }
  }

  std::vector<Tensor> run(const std::vector<Tensor>& inputs) && {
    for (size_t i = 0; i < inputs.size(); ++i)
      arrays_[graph_.inputs()[i]] = {inputs[i].shape, inputs[i].values()};
    run_scope(kTop);
    return transformed(graph_.outputs(), [&](const Output& output) {
      const Array array = read(output.value);
      return Tensor::of(output.value->type, array.shape, array.elements);
    });
  }

 private:
  static constexpr int kTop = -1;

  struct Progress {
    std::vector<Array> slots;
    int64_t trips = 0;
    bool goes_on = true;
  };

  [[nodiscard]] Array read(Value x) const {
    if (const auto* op = x->as<Weight>())
      return {weights_.at(op->index).shape, weights_.at(op->index).values()};
    return x->is<Literal, Iota>() ? interpret(*x, {}, sizes_) : arrays_[x];
  }

  [[nodiscard]] std::vector<Array> read_inputs(Value node) const {
    return transformed(node->inputs, [&](Value x) { return read(x); });
  }

  [[nodiscard]] bool holds(const Sym& condition) const { return evaluate(condition, sizes_) != 0; }

  void give(Value node, Array array) {
    assign(node->shape, array.shape, sizes_);
    arrays_[node] = std::move(array);
  }

  void run_scope(int scope) {
    for (const Value node : members_[scope])
      std::visit([this, node](const auto& op) { this->run(node, op); }, node->op);
  }

  void run(Value node, const auto& /*op*/) {
    arrays_[node] = interpret(*node, read_inputs(node), sizes_);
  }

  void run(Value /*node*/, const Constraint& op) { enforce(op, sizes_); }
  void run(Value node, const flow::Draw& op) { assign(op.count, draws_.next(node), sizes_); }

  static void run(Value /*node*/, const flow::Collective& /*op*/) { needs_ranks(); }
  static void run(Value /*node*/, const flow::Shard& /*op*/) { needs_ranks(); }

  static void needs_ranks() {
    fail(Fault::Unsupported, "an engine for several ranks cannot be interpreted alone: run it");
  }

  void run(Value node, const flow::Measure& op) {
    assign(op, std::get<int64_t>(read(node->inputs[0]).elements.at(0)), sizes_);
  }

  void run(Value node, const flow::Branch& op) {
    if (holds(op.condition)) run_scope(node->id);
  }

  void run(Value node, const flow::Merge& op) {
    const size_t taken = holds(op.condition) ? 0 : 1;
    if (taken < node->inputs.size()) give(node, read(node->inputs[taken]));
  }

  void run(Value node, const flow::Loop& op) {
    Progress& loop = loops_[node->id] = {read_inputs(node)};
    for (const int64_t limit = evaluate(op.limit, sizes_);; ++loop.trips) {
      assign(op.trip, loop.trips, sizes_);
      if (loop.trips >= limit || !loop.goes_on) return;
      run_scope(node->id);
    }
  }

  void run(Value node, const flow::Carried& op) {
    give(node, loops_.at(loop_of(node)->id).slots.at(op.slot));
  }

  void run(Value node, const flow::Repeat& op) {
    Progress& loop = loops_.at(loop_of(node)->id);
    loop.slots.resize(node->inputs.size() - 1);
    for (size_t i = 0; i < loop.slots.size(); ++i) {
      Array& slot = loop.slots[i];
      Array next = read(node->inputs[i + 1]);
      if (i >= loop_of(node)->inputs.size()) {
        if (loop.trips > 0)
          check_stackable(node, part(slot.shape, 1, std::ssize(slot.shape)), next.shape);
        next = {concatenated({loop.trips + 1}, next.shape),
                concatenated(std::move(slot.elements), next.elements)};
      }
      slot = std::move(next);
    }
    loop.goes_on = holds(op.goes_on);
  }

  void run(Value node, const flow::Final& op) {
    const std::vector<Array>& slots = loops_.at(loop_of(node)->id).slots;
    give(node,
         op.slot < std::ssize(slots) ? slots[op.slot] : Array{empty_stack_shape(node, sizes_), {}});
  }

  void run(Value node, const flow::Trim& op) {
    Array& array = arrays_[node] = read(node->inputs[0]);
    array.shape = trimmed(op, array.shape, sizes_);
  }

  const Graph& graph_;
  const std::vector<Tensor>& weights_;
  SymValues sizes_;
  NodeMap<Array> arrays_;
  std::map<int, Values> members_;
  std::map<int, Progress> loops_;
  Draws draws_;
};

}  // namespace

std::vector<Tensor> interpret(const Graph& graph, const std::vector<Tensor>& weights,
                              const std::vector<Tensor>& inputs, uint64_t seed) {
  SymValues sizes = bind_sizes(graph, transformed(inputs, [](auto& x) { return x.shape; }));
  return GraphInterpreter(graph, weights, std::move(sizes), seed).run(inputs);
}

}  // namespace ingot::ir
