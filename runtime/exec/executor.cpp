#include "runtime/exec/executor.h"

#include "ir/flow.h"
#include "ir/interpreter/interpreter.h"
#include "support/error.h"

namespace ingot::runtime {
namespace flow = ir::flow;
using ir::Value;
using jit::Task;

/// One inference's way through the tasks.
class Executor::Walk {
 public:
  Walk(Executor& executor, const Observer& observe)
      : executor_(executor),
        graph_(executor.schedule_.graph),
        ports_(executor.ports_),
        queue_(executor.state_.queue),
        observe_(observe),
        sizes_(executor.state_.given_sizes) {
    const DeviceTensors inputs = ports_.inputs();
    for (size_t i = 0; i < inputs.size(); ++i) held_[graph_.inputs()[i]->id] = inputs[i];
  }

  void perform(const jit::Tasks& tasks) {
    for (const Task& task : tasks) {
      if (task.flow) {
        std::visit([&](const auto& op) { this->run(task, op); }, task.flow->op);
      } else {
        run_subgraph(task.subgraph);
      }
      for (const Value value : task.releases) held_.erase(value->id);
    }
  }

 private:
  struct Progress {
    DeviceTensors slots;
    int64_t trips = 0;
    bool goes_on = true;
  };

  static int64_t bytes_of(Value like, const Ints& shape) {
    return ir::element_count(shape) * size_of(like->type);
  }

  DeviceTensor allocate(Value like, Ints shape) {
    const int64_t bytes = bytes_of(like, shape);
    return {std::move(shape), executor_.pool_.take(bytes)};
  }

  [[nodiscard]] const DeviceTensor& read(Value value) const {
    const auto found = held_.find(value->id);
    if (found == held_.end()) bug("%{} is read before it is computed", value->id);
    return found->second;
  }

  /// For a Merge or a loop to hand on. An input may have gaps, or be overwritten by an output.
  DeviceTensor pass(Value value) {
    const auto* input = value->as<ir::Input>();
    if (input == nullptr) return read(value);
    DeviceTensor copy = allocate(value, read(value).shape);
    ports_.copy_input(graph_.input_index(input->name), copy.memory.address);
    return copy;
  }

  [[nodiscard]] bool holds(const ir::Sym& condition) const {
    return evaluate(condition, sizes_) != 0;
  }

  void give(Value node, DeviceTensor tensor) {
    ir::assign(node->shape, tensor.shape, sizes_);
    held_[node->id] = std::move(tensor);
  }

  void run_subgraph(size_t index) {
    const jit::Subgraph& subgraph = executor_.schedule_.subgraphs[index];
    if (index + 1 == executor_.runners_.size()) place_outputs();
    auto inputs = transformed(subgraph.imports, [&](Value x) { return read(x).memory.address; });
    auto outputs = transformed(subgraph.exports, [&](const jit::Subgraph::Export& x) {
      Ints shape = evaluate(x.value->shape, sizes_);
      held_[x.value->id] = x.output
                               ? DeviceTensor{std::move(shape), {ports_.output_address(*x.output)}}
                               : allocate(x.value, std::move(shape));
      return held_[x.value->id].memory.address;
    });
    SubgraphRunner& runner = executor_.runners_[index];
    runner.set(sizes_, std::move(inputs), std::move(outputs));
    executor_.launch(runner, observe_);
  }

  void place_outputs() {
    ports_.place_outputs(transformed(graph_.outputs(), [&](const ir::Output& output) {
      const Ints shape = evaluate(output.value->shape, sizes_);
      const auto* trim = output.value->as<flow::Trim>();
      return trim != nullptr ? ir::trimmed(*trim, shape, sizes_) : shape;
    }));
  }

  void run(const Task& /*task*/, const auto& op) { bug("{} is no task", ir::name_of(op)); }
  void run(const Task& /*task*/, const ir::Constraint& op) { enforce(op, sizes_); }
  void run(const Task& task, const flow::Draw& op) {
    assign(op.count, executor_.state_.draws.next(task.flow), sizes_);
  }

  void run(const Task& task, const flow::Measure& op) {
    int64_t value = 0;
    if (task.arithmetic.empty()) {
      queue_.download(std::as_writable_bytes(std::span(&value, 1)),
                      read(task.flow->inputs[0]).memory.address);
      finish(queue_);
    } else {
      value = compute_on_host(task.arithmetic, sizes_);
    }
    ir::assign(op, value, sizes_);
  }

  void run(const Task& task, const flow::Branch& op) {
    if (holds(op.condition)) perform(task.body);
  }

  void run(const Task& task, const flow::Merge& op) {
    const size_t taken = holds(op.condition) ? 0 : 1;
    if (taken < task.flow->inputs.size()) give(task.flow, pass(task.flow->inputs[taken]));
  }

  void run(const Task& task, const flow::Loop& op) {
    if (!stage_) stage_.emplace("run");
    Progress& loop =
        loops_[task.flow->id] = {transformed(task.flow->inputs, [&](Value x) { return pass(x); })};
    for (const int64_t limit = evaluate(op.limit, sizes_);; ++loop.trips) {
      assign(op.trip, loop.trips, sizes_);
      if (loop.trips >= limit || !loop.goes_on) return;
      Stage::poll();
      perform(task.body);
    }
  }

  void run(const Task& task, const flow::Carried& op) {
    give(task.flow, loops_.at(loop_of(task.flow)->id).slots.at(op.slot));
  }

  void run(const Task& task, const flow::Repeat& op) {
    const Value node = task.flow;
    Progress& loop = loops_.at(loop_of(node)->id);
    loop.slots.resize(node->inputs.size() - 1);
    for (size_t i = 0; i < loop.slots.size(); ++i) {
      if (i < loop_of(node)->inputs.size()) {
        loop.slots[i] = pass(node->inputs[i + 1]);
      } else {
        push(node, node->inputs[i + 1], loop.trips, loop.slots[i]);
      }
    }
    loop.goes_on = holds(op.goes_on);
  }

  /// A stack doubles as it fills, since a loop's limit may be far beyond its trips.
  void push(Value repeat, Value item, int64_t count, DeviceTensor& stack) {
    const auto [shape, memory] = pass(item);
    if (count > 0) check_stackable(repeat, part(stack.shape, 1, std::ssize(stack.shape)), shape);
    const int64_t bytes = bytes_of(item, shape);
    if ((count + 1) * bytes > stack.memory.bytes) {
      Allocation larger = executor_.pool_.take((2 * count + 1) * bytes);
      queue_.copy(larger.address, stack.memory.address, count * bytes);
      stack.memory = std::move(larger);
    }
    queue_.copy(stack.memory.address + count * bytes, memory.address, bytes);
    stack.shape = concatenated({count + 1}, shape);
  }

  void run(const Task& task, const flow::Final& op) {
    const Value node = task.flow;
    DeviceTensors& slots = loops_.at(loop_of(node)->id).slots;
    give(node, op.slot < std::ssize(slots) ? std::move(slots[op.slot])
                                           : DeviceTensor{empty_stack_shape(node, sizes_), {}});
  }

  Executor& executor_;
  const ir::Graph& graph_;
  Ports& ports_;
  Queue& queue_;
  const Observer& observe_;
  ir::SymValues sizes_;
  std::unordered_map<int, DeviceTensor> held_;
  std::unordered_map<int, Progress> loops_;
  std::optional<Stage> stage_;  ///< Only loops may take long enough to be cancelled.
};

Executor::Executor(ExecutionState& state, Ports& ports)
    : state_(state),
      ports_(ports),
      schedule_(state.model.schedule()),
      pool_(state.model.runtime()) {
  for (size_t i = 0; i < schedule_.subgraphs.size(); ++i) runners_.emplace_back(state, i);
}

void Executor::reconsider() {
  for (SubgraphRunner& runner : runners_) runner.reconsider();
}

void Executor::launch(SubgraphRunner& runner, const Observer& observe) {
  const Inference& inference = runner.prepare();
  if (observe) observe(inference);
  if (!observe || &runner != &runners_.back()) runner.launch();
}

void Executor::run(const Observer& observe) {
  if (state_.is_captured && schedule_.needs_host) {
    fail(Fault::Unsupported,
         "this engine waits for sizes that data decides, or draws random numbers, so it cannot be "
         "captured into a graph: enqueue it outside the capture");
  }
  // A walk would only set the same sizes and addresses again.
  if (schedule_.tasks.size() == 1 && ports_.are_placed()) return launch(runners_.back(), observe);
  Walk(*this, observe).perform(schedule_.tasks);
}

}  // namespace ingot::runtime
