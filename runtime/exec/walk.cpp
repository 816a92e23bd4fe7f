#include "runtime/exec/walk.h"

#include <utility>

#include "ir/flow.h"
#include "ir/interpreter/interpreter.h"
#include "support/error.h"

namespace ingot::runtime {
namespace {

namespace flow = ir::flow;
using ir::Value;
using jit::Task;

class Walk {
 public:
  Walk(const Route& route, const std::function<void(const Work&)>& take)
      : route_(route),
        schedule_(route.state.model.schedule()),
        graph_(schedule_.graph),
        ports_(route.ports),
        devices_(route.state.devices),
        take_(take),
        sizes_(route.state.given_sizes) {
    const DeviceTensors inputs = ports_.inputs();
    for (size_t i = 0; i < inputs.size(); ++i) hold(graph_.inputs()[i], inputs[i]);
    for (const Value input : graph_.inputs()) send_to_readers(input);
  }

  void perform(const jit::Tasks& tasks) {
    for (const Task& task : tasks) {
      if (task.flow) {
        std::visit([&](const auto& op) { this->run(task, op); }, task.flow->op);
      } else {
        run_subgraph(task.subgraph);
      }
      for (const Value value : task.releases) {
        held_.erase(value->id);
        copies_.erase(value->id);
      }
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

  DeviceTensor allocate(Value like, Ints shape, size_t device) {
    const int64_t bytes = bytes_of(like, shape);
    return {std::move(shape), devices_[device].pool.take(bytes), device};
  }

  void hold(Value value, DeviceTensor tensor) {
    held_[value->id] = std::move(tensor);
    copies_.erase(value->id);
  }

  /// Wherever it is.
  [[nodiscard]] const DeviceTensor& read(Value value) const {
    const auto found = held_.find(value->id);
    if (found == held_.end()) bug("%{} is read before it is computed", value->id);
    return found->second;
  }

  const DeviceTensor& read(Value value, size_t device) {
    const DeviceTensor& own = read(value);
    if (own.device == device) return own;
    std::map<size_t, DeviceTensor>& copies = copies_[value->id];
    if (copies.contains(device)) return copies[device];
    // A frame takes its gaps along.
    return copies[device] = moved(
               own, value->is<ir::Input>() ? own.memory.bytes : bytes_of(value, own.shape), device);
  }

  DeviceTensor moved(const DeviceTensor& tensor, int64_t bytes, size_t device) {
    if (tensor.device == device) return tensor;
    DeviceTensor copy{tensor.shape, devices_[device].pool.take(bytes), device};
    send(tensor, bytes, device, copy.memory.address);
    return copy;
  }

  void send(const DeviceTensor& tensor, int64_t bytes, size_t device, Address to) {
    in_flight_.push_back(tensor.memory);
    in_flight_.push_back(
        devices_[tensor.device].send(tensor.memory.address, devices_[device], to, bytes));
    route_.state.stats.crossing_bytes += bytes;
  }

  /// As soon as it is known, so that it crosses while its own device works on.
  void send_to_readers(Value value) {
    const auto readers = schedule_.readers.find(value->id);
    if (readers == schedule_.readers.end()) return;
    for (const size_t device : readers->second) read(value, device);
  }

  /// For a Merge or a loop to hand on. An input may have gaps, or be overwritten by an output.
  DeviceTensor pass(Value value, size_t device) {
    const auto* input = value->as<ir::Input>();
    if (input == nullptr) return read(value, device);
    const DeviceTensor copy = allocate(value, read(value).shape, read(value).device);
    ports_.copy_input(graph_.input_index(input->name), copy.memory.address);
    return moved(copy, bytes_of(value, copy.shape), device);
  }

  [[nodiscard]] bool holds(const ir::Sym& condition) const {
    return evaluate(condition, sizes_) != 0;
  }

  void give(Value node, DeviceTensor tensor) {
    ir::assign(node->shape, tensor.shape, sizes_);
    hold(node, std::move(tensor));
  }

  void run_subgraph(size_t index) {
    const jit::Subgraph& subgraph = schedule_.subgraphs[index];
    const size_t device = subgraph.device;
    if (subgraph.is_closing && !std::exchange(has_placed_outputs_, true)) place_outputs();
    auto inputs =
        transformed(subgraph.imports, [&](Value x) { return read(x, device).memory.address; });
    const DeviceTensors results =
        transformed(subgraph.exports, [&](const jit::Subgraph::Export& x) {
          Ints shape = evaluate(x.value->shape, sizes_);
          const std::optional<Result> port =
              x.output ? std::optional(ports_.place_of_output(*x.output)) : std::nullopt;
          return port && port->device == device
                     ? DeviceTensor{std::move(shape), {port->address}, device}
                     : allocate(x.value, std::move(shape), device);
        });
    if (subgraph.is_closing) devices_[device].await_sending();
    route_.runners[index].set(
        sizes_, std::move(inputs),
        transformed(results, [](const DeviceTensor& x) { return x.memory.address; }));
    take_(&route_.runners[index]);
    for (size_t i = 0; i < results.size(); ++i) {
      const auto& [value, output] = subgraph.exports[i];
      if (!subgraph.is_closing) {
        hold(value, results[i]);
        send_to_readers(value);
      } else if (devices_.size() > 1) {
        deliver(results[i], ports_.place_of_output(*output));
      }
    }
  }

  void deliver(const DeviceTensor& result, const Result& port) {
    if (port.device != result.device) send(result, port.dense_bytes(), port.device, port.address);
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
    assign(op.count, route_.state.draws.next(task.flow), sizes_);
  }

  void run(const Task& task, const flow::Measure& op) {
    int64_t value = 0;
    if (task.arithmetic.empty()) {
      const DeviceTensor& count = read(task.flow->inputs[0]);
      devices_[count.device].queue->download(std::as_writable_bytes(std::span(&value, 1)),
                                             count.memory.address);
      if (route_.collectives) route_.collectives->expect_sound();
      route_.state.queue().faults().report();
    } else {
      value = compute_on_host(task.arithmetic, sizes_);
    }
    ir::assign(op, value, sizes_);
  }

  void run(const Task& task, const flow::Collective& /*op*/) {
    const DeviceTensor& operand = read(task.flow->inputs[0]);
    DeviceTensor result = allocate(task.flow, evaluate(task.flow->shape, sizes_), task.device);
    take_(route_.collectives->launch_for(task.flow, operand.memory.address, result.memory.address,
                                         ir::element_count(operand.shape)));
    hold(task.flow, std::move(result));
  }

  void run(const Task& task, const flow::Branch& op) {
    if (holds(op.condition)) perform(task.body);
  }

  void run(const Task& task, const flow::Merge& op) {
    const size_t taken = holds(op.condition) ? 0 : 1;
    if (taken < task.flow->inputs.size())
      give(task.flow, pass(task.flow->inputs[taken], task.device));
  }

  void run(const Task& task, const flow::Loop& op) {
    if (!stage_) stage_.emplace("run");
    Progress& loop = loops_[task.flow->id] = {
        transformed(task.flow->inputs, [&](Value x) { return pass(x, task.device); })};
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
        loop.slots[i] = pass(node->inputs[i + 1], task.device);
      } else {
        push(task, node->inputs[i + 1], loop.trips, loop.slots[i]);
      }
    }
    loop.goes_on = holds(op.goes_on);
  }

  /// A stack doubles as it fills, since a loop's limit may be far beyond its trips.
  void push(const Task& repeat, Value item, int64_t count, DeviceTensor& stack) {
    const auto [shape, memory, device] = pass(item, repeat.device);
    Queue& queue = *devices_[device].queue;
    if (count > 0)
      check_stackable(repeat.flow, part(stack.shape, 1, std::ssize(stack.shape)), shape);
    const int64_t bytes = bytes_of(item, shape);
    if ((count + 1) * bytes > stack.memory.bytes) {
      Allocation larger = devices_[device].pool.take((2 * count + 1) * bytes);
      queue.copy(larger.address, stack.memory.address, count * bytes);
      stack.memory = std::move(larger);
    }
    queue.copy(stack.memory.address + count * bytes, memory.address, bytes);
    stack.shape = concatenated({count + 1}, shape);
    stack.device = device;
  }

  void run(const Task& task, const flow::Final& op) {
    const Value node = task.flow;
    DeviceTensors& slots = loops_.at(loop_of(node)->id).slots;
    give(node, op.slot < std::ssize(slots)
                   ? std::move(slots[op.slot])
                   : DeviceTensor{empty_stack_shape(node, sizes_), {}, task.device});
  }

  const Route& route_;
  const jit::Schedule& schedule_;
  const ir::Graph& graph_;
  Ports& ports_;
  DeviceStates& devices_;
  const std::function<void(const Work&)>& take_;
  ir::SymValues sizes_;
  std::unordered_map<int, DeviceTensor> held_;
  std::unordered_map<int, std::map<size_t, DeviceTensor>> copies_;  ///< Of those, on other devices.
  std::vector<Allocation> in_flight_;  ///< What copies between devices may still be reading.
  std::unordered_map<int, Progress> loops_;
  bool has_placed_outputs_ = false;
  std::optional<Stage> stage_;  ///< Only loops may take long enough to be cancelled.
};

}  // namespace

void walk(const Route& route, const std::function<void(const Work&)>& take) {
  Walk(route, take).perform(route.state.model.schedule().tasks);
}

}  // namespace ingot::runtime
