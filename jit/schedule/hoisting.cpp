#include "jit/schedule/hoisting.h"

#include <list>

#include "ir/flow.h"
#include "jit/lower/passes.h"

namespace ingot::jit {

Hoisting::Hoisting(const Graph& graph, const Counts& counts) : counts_(counts), needs_(graph) {
  if (graph.flow().empty()) return;
  std::map<std::string, int> deciders;
  for (const Value node : graph.live_nodes()) {
    const NameSet own = node->is_flow() ? sizes_in(sizes_decided_by(node)) : NameSet();
    int& last = needs_[node] = -1;
    for (const std::string& name : sizes_in(node)) {
      if (deciders.contains(name) && !own.contains(name)) last = std::max(last, deciders[name]);
    }
    for (const Value x : node->inputs) last = std::max(last, x->is_flow() ? x->id : needs_[x]);
    for (const std::string& name : own) deciders[name] = node->id;
  }
}

bool Hoisting::reads_tensor(Value node) const {
  if (!node->is<flow::Measure>()) return false;
  const Value x = node->inputs[0];
  return counts_.is_on_device(node) ? !x->is<Literal>() : host_arithmetic(x).empty();
}

/// A requirement that could be checked already may be what makes an operand safe to compute, so it
/// goes first. One on a later size says nothing of an operand that has no such size.
Hoisting::Order Hoisting::reorder(const Values& flow, bool may_move) const {
  Order order;
  for (std::list<Value> left(flow.begin(), flow.end()); !left.empty();) {
    const Value first = left.front();
    left.pop_front();
    Values measures{first};
    const bool gathers = may_move && reads_tensor(first);
    for (auto next = left.begin();
         gathers && next != left.end() && (*next)->is<flow::Measure, Constraint>();) {
      if (needs_[*next] < first->id) {
        (reads_tensor(*next) ? measures : order.flow).push_back(*next);
        next = left.erase(next);
      } else {
        ++next;
      }
    }
    for (const Value node : measures) {
      order.flow.push_back(node);
      if (reads_tensor(node)) order.measured[first->id].push_back(node->inputs[0]);
    }
  }
  return order;
}

}  // namespace ingot::jit
