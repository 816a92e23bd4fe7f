#include "jit/schedule/steering.h"

#include <utility>

#include "ir/flow.h"
#include "jit/lower/passes.h"

namespace ingot::jit {
namespace {

using codegen::Handover;
using codegen::Steering;

/// A subgraph whose one kernel is of this kind, as it grows.
template <class Body>
class Draft {
 public:
  Body& body_for(Value flow) {
    for (const std::string& origin : flow->origins) {
      if (!contains(step_.origins, origin)) step_.origins.push_back(origin);
    }
    return std::get<Body>(step_.kernel.body);
  }
  [[nodiscard]] bool is_empty() const { return std::get<Body>(step_.kernel.body).syms().empty(); }

  /// These give the buffer's number in the kernel.
  int read(Value x, DType type) { return use(x, {type, false}); }
  int overwrite(Value x) { return use(x, {DType::UInt8, true}); }
  int make(Value x) {
    made_.push_back(x);
    return overwrite(x);
  }

  [[nodiscard]] bool makes(Value x) const { return contains(made_, x); }
  void check(Hazard hazard) { step_.hazards.push_back(std::move(hazard)); }

  Subgraph finish() && {
    Subgraph subgraph;
    for (const Value x : values_) {
      if (makes(x)) {
        subgraph.exports.push_back({x});
      } else {
        subgraph.imports.push_back(x);
      }
    }
    const Values order = subgraph.values();
    step_.buffers = transformed(
        values_, [&](Value x) -> size_t { return std::ranges::find(order, x) - order.begin(); });
    subgraph.steering = std::move(step_);
    return subgraph;
  }

 private:
  int use(Value x, codegen::Parameter parameter) {
    if (!contains(values_, x)) {
      values_.push_back(x);
      step_.kernel.buffers.push_back(parameter);
    }
    return static_cast<int>(std::ranges::find(values_, x) - values_.begin());
  }

  Step step_{{Body(), {}, {}}, {}, {}, {}};
  Values values_;
  Values made_;
};

Sym bytes_of(Value x) { return product(x->shape) * size_of(x->type); }

class Helm {
 public:
  Helm(Schedule& schedule, bool is_in_loop) : schedule_(schedule), is_in_loop_(is_in_loop) {}

  Tasks rewrite(Tasks tasks) && {
    for (Task& task : tasks) {
      const bool is_steering = task.flow && schedule_.counts.is_on_device(task.flow);
      const bool repeats = task.flow && task.flow->is<flow::Loop>() && !is_steering;
      task.body = Helm(schedule_, is_in_loop_ || repeats).rewrite(std::move(task.body));
      if (is_steering) {
        std::visit([&](const auto& op) { this->steer(task, op); }, task.flow->op);
      } else {
        keep(task);
      }
    }
    end_run();
    return std::move(tasks_);
  }

 private:
  void keep(Task& task) {
    end_run();
    tasks_.push_back(std::move(task));
  }

  void end_run() {
    add(std::exchange(steering_, {}));
    add(std::exchange(handover_, {}));
  }

  /// A run's instructions come before its moves, so what must come after those starts another run.
  void end_moves() {
    if (!handover_.is_empty()) end_run();
  }

  template <class Body>
  void add(Draft<Body> draft) {
    if (draft.is_empty()) return;
    tasks_.push_back({{}, 0, schedule_.subgraphs.size()});
    schedule_.subgraphs.emplace_back(std::move(draft).finish()).is_in_loop = is_in_loop_;
  }

  void order(Value flow, Steering::Instruction instruction) {
    steering_.body_for(flow).instructions.push_back(std::move(instruction));
  }

  void move(Value flow, int to, Value from, const Sym& condition = 1, const Sym& place = 0) {
    handover_.body_for(flow).moves.push_back(
        {to, handover_.read(from, DType::UInt8), condition * bytes_of(from), place});
  }

  /// Its Carried or its Final nodes, in the order of their slots.
  template <class Op>
  [[nodiscard]] Values parts_of(Value loop) const {
    Values parts = schedule_.graph.flow();
    std::erase_if(parts, [&](Value x) { return !x->is<Op>() || loop_of(x) != loop; });
    return parts;
  }

  void steer(Task& /*task*/, const auto& op) { bug("the device cannot {}", name_of(op)); }

  void steer(Task& task, const flow::Measure& op) {
    const Value x = task.flow->inputs[0];
    if (const auto* literal = x->as<Literal>()) {
      const Sym& value = std::get<Sym>(literal->elements[0]);
      order(task.flow, Steering::Assign{op.above, value});
      return order(task.flow, Steering::Assign{op.below, -value});
    }
    if (handover_.makes(x)) end_run();
    order(task.flow, Steering::Measure{steering_.read(x, x->type), op.above, op.below});
  }

  void steer(Task& task, const Constraint& op) {
    order(task.flow, Steering::Require{op.condition, op.values});
    steering_.check({Hazard::Kind::Size, fmt::format("{} {}: ", kMisfit, op.subject), op.message,
                     std::ssize(op.values)});
  }

  void steer(Task& task, const flow::Branch& op) {
    if (task.body.empty()) return;
    order(task.flow, Steering::Decide{op.condition});
    keep(task);
  }

  void steer(Task& task, const flow::Merge& op) {
    const Value node = task.flow;
    if (std::ranges::any_of(node->inputs, [&](Value x) { return handover_.makes(x); })) end_run();
    for (int64_t axis = 0; axis < node->rank(); ++axis) {
      const Sym& taken = node->inputs[0]->dim(axis);
      if (node->dim(axis) == taken) continue;
      order(node, Steering::Assign{node->dim(axis),
                                   select(op.condition, taken, node->inputs[1]->dim(axis))});
    }
    const int result = handover_.make(node);
    move(node, result, node->inputs[0], op.condition);
    if (node->inputs.size() > 1) move(node, result, node->inputs[1], 1 - op.condition);
  }

  void steer(Task& task, const flow::Loop& op) {
    const Value loop = task.flow;
    end_moves();
    order(loop, Steering::Assign{op.trip, 0});
    order(loop, Steering::Decide{non_negative(op.limit - 1)});
    for (const Value slot : parts_of<flow::Carried>(loop))
      move(loop, handover_.make(slot), loop->inputs[slot->as<flow::Carried>()->slot]);
    task.holds = parts_of<flow::Final>(loop);
    std::erase_if(task.holds, [](Value x) { return !stacked_item(x); });
    keep(task);
  }

  /// It is the memory that the Loop has filled, and that each Repeat writes over.
  void steer(Task& /*task*/, const flow::Carried& /*op*/) {}

  void steer(Task& task, const flow::Repeat& op) {
    const Value node = task.flow;
    const Value loop = loop_of(node);
    const auto& [trip, limit] = *loop->as<flow::Loop>();
    end_moves();
    order(node, Steering::Decide{op.goes_on * non_negative(limit - trip - 2)});
    order(node, Steering::Assign{trip, trip + 1});
    for (const Value slot : parts_of<flow::Carried>(loop)) {
      const Value next = node->inputs[slot->as<flow::Carried>()->slot + 1];
      if (next != slot) move(node, handover_.overwrite(slot), next);
    }
    for (const Value stack : parts_of<flow::Final>(loop)) {
      if (const Value item = stacked_item(stack))
        move(node, handover_.overwrite(stack), item, 1, trip - 1);
    }
  }

  void steer(Task& task, const flow::Final& op) {
    const Value node = task.flow;
    const Value item = stacked_item(node);
    if (!item) {
      task.holds = {parts_of<flow::Carried>(loop_of(node)).at(op.slot)};
      return tasks_.push_back(std::move(task));
    }
    for (int64_t axis = 1; axis < node->rank(); ++axis) {
      const Sym& own = item->dim(axis - 1);
      if (node->dim(axis) != own)
        order(node, Steering::Assign{node->dim(axis), own * min(node->dim(0), 1)});
    }
  }

  Schedule& schedule_;
  bool is_in_loop_;
  Tasks tasks_;
  Draft<Steering> steering_;
  Draft<Handover> handover_;
};

}  // namespace

void add_steering(Schedule& schedule) {
  schedule.tasks = Helm(schedule, false).rewrite(std::move(schedule.tasks));
}

}  // namespace ingot::jit
