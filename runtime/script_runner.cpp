#include "runtime/script_runner.h"

#include "ir/flow.h"
#include "ir/interpreter.h"
#include "support/error.h"

namespace ingot::runtime {
namespace flow = ir::flow;
using ir::Value;

class ScriptRunner::Run {
 public:
  Run(ScriptRunner& runner, const Observer& observe)
      : runner_(runner),
        graph_(runner.workplace_.model.engine().graph),
        script_(*runner.workplace_.model.script()),
        queue_(runner.workplace_.queue),
        observe_(observe),
        sizes_(runner.workplace_.given_sizes) {}

  DeviceTensors perform(const DeviceTensors& inputs) && {
    for (size_t i = 0; i < inputs.size(); ++i) held_[graph_.inputs()[i]->id] = inputs[i];
    const Stage stage("run");
    while (next_ < script_.tasks.size()) {
      Stage::poll();
      task_ = &script_.tasks[next_++];
      for (const Value value : task_->releases) held_.erase(value->id);
      if (task_->flow) {
        std::visit([this](const auto& op) { this->run(task_->flow, op); }, task_->flow->op);
      } else {
        run_segment(task_->segment);
      }
    }
    return transformed(graph_.outputs(), [&](const ir::Output& output) {
      const DeviceTensor& tensor = read(output.value);
      if (tensor.memory.owner) return tensor;
      DeviceTensor copy = allocate(output.value, tensor.shape);
      queue_.copy(copy.memory.address, tensor.memory.address, bytes_of(output.value, tensor.shape));
      return copy;
    });
  }

 private:
  struct Progress {
    DeviceTensors slots;
    int64_t limit = 0;
    int64_t trips = 0;
  };

  static int64_t bytes_of(Value like, const Ints& shape) {
    return ir::element_count(shape) * size_of(like->type);
  }

  DeviceTensor allocate(Value like, Ints shape) {
    const int64_t bytes = bytes_of(like, shape);
    return {std::move(shape), runner_.pool_.take(bytes)};
  }

  [[nodiscard]] const DeviceTensor& read(Value value) const {
    const auto found = held_.find(value->id);
    if (found == held_.end()) bug("%{} is read before it is computed", value->id);
    return found->second;
  }

  [[nodiscard]] bool holds(const ir::Sym& condition) const {
    return evaluate(condition, sizes_) != 0;
  }

  void give(Value node, DeviceTensor tensor) {
    ir::assign(node->shape, tensor.shape, sizes_);
    held_[node->id] = std::move(tensor);
  }

  void run_segment(size_t index) {
    const jit::Segment& segment = script_.segments[index];
    auto inputs = transformed(segment.imports, [&](Value x) { return read(x).memory.address; });
    auto outputs = transformed(segment.exports, [&](Value x) {
      return (held_[x->id] = allocate(x, evaluate(x->shape, sizes_))).memory.address;
    });
    StretchRunner& stretch = runner_.segments_[index];
    stretch.set(sizes_, std::move(inputs), std::move(outputs));
    const Inference& inference = stretch.prepare();
    if (observe_) observe_(inference);
    stretch.launch();
  }

  void run(Value /*node*/, const auto& op) { bug("{} is not flow", name_of(op)); }
  void run(Value /*node*/, const ir::Constraint& op) { enforce(op, sizes_); }
  void run(Value node, const flow::Draw& op) {
    assign(op.count, runner_.workplace_.draws.next(node), sizes_);
  }

  void run(Value node, const flow::Measure& op) {
    int64_t value = 0;
    if (task_->arithmetic.empty()) {
      queue_.download(std::as_writable_bytes(std::span(&value, 1)),
                      read(node->inputs[0]).memory.address);
      finish(queue_);
    } else {
      value = compute_on_host(task_->arithmetic, sizes_);
    }
    ir::assign(op, value, sizes_);
  }

  void run(Value /*node*/, const flow::Branch& op) {
    if (!holds(op.condition)) next_ = task_->jump;
  }

  void run(Value node, const flow::Merge& op) {
    const size_t taken = holds(op.condition) ? 0 : 1;
    if (taken < node->inputs.size()) give(node, read(node->inputs[taken]));
  }

  void run(Value node, const flow::Loop& op) {
    const Progress& loop = loops_[node->id] = {
        transformed(node->inputs, [&](Value x) { return read(x); }), evaluate(op.limit, sizes_)};
    assign(op.trip, 0, sizes_);
    if (loop.limit <= 0) next_ = task_->jump;
  }

  void run(Value node, const flow::Carried& op) {
    give(node, loops_.at(loop_of(node)->id).slots.at(op.slot));
  }

  void run(Value node, const flow::Repeat& op) {
    const Value start = loop_of(node);
    Progress& loop = loops_.at(start->id);
    loop.slots.resize(node->inputs.size() - 1);
    for (size_t i = 0; i < loop.slots.size(); ++i) {
      if (i < start->inputs.size()) {
        loop.slots[i] = read(node->inputs[i + 1]);
      } else {
        push(node, node->inputs[i + 1], loop.trips, loop.slots[i]);
      }
    }
    const bool goes_on = holds(op.goes_on);
    assign(start->as<flow::Loop>()->trip, ++loop.trips, sizes_);
    if (goes_on && loop.trips < loop.limit) next_ = task_->jump;
  }

  /// A stack doubles as it fills, since a loop's limit may be far beyond its trips.
  void push(Value repeat, Value item, int64_t count, DeviceTensor& stack) {
    const auto& [shape, memory] = read(item);
    if (count > 0) check_stackable(repeat, part(stack.shape, 1, std::ssize(stack.shape)), shape);
    const int64_t bytes = bytes_of(item, shape);
    if ((count + 1) * bytes > stack.memory.bytes) {
      Allocation larger = runner_.pool_.take((2 * count + 1) * bytes);
      queue_.copy(larger.address, stack.memory.address, count * bytes);
      stack.memory = std::move(larger);
    }
    queue_.copy(stack.memory.address + count * bytes, memory.address, bytes);
    stack.shape = concatenated({count + 1}, shape);
  }

  void run(Value node, const flow::Final& op) {
    DeviceTensors& slots = loops_.at(loop_of(node)->id).slots;
    give(node, op.slot < std::ssize(slots) ? std::move(slots[op.slot])
                                           : DeviceTensor{empty_stack_shape(node, sizes_), {}});
  }

  void run(Value node, const flow::Trim& op) {
    DeviceTensor& tensor = held_[node->id] = read(node->inputs[0]);
    tensor.shape = ir::trimmed(op, tensor.shape, sizes_);
  }

  ScriptRunner& runner_;
  const ir::Graph& graph_;
  const jit::Script& script_;
  Queue& queue_;
  const Observer& observe_;
  ir::SymValues sizes_;
  std::unordered_map<int, DeviceTensor> held_;
  std::unordered_map<int, Progress> loops_;
  const jit::Task* task_ = nullptr;
  size_t next_ = 0;
};

ScriptRunner::ScriptRunner(Workplace& workplace)
    : workplace_(workplace), pool_(workplace.model.runtime()) {
  for (size_t i = 0; i < workplace.model.stretches().size(); ++i)
    segments_.emplace_back(workplace, i);
}

void ScriptRunner::reconsider() {
  for (StretchRunner& segment : segments_) segment.reconsider();
}

DeviceTensors ScriptRunner::run(const DeviceTensors& inputs, const Observer& observe) {
  return Run(*this, observe).perform(inputs);
}

}  // namespace ingot::runtime
