#include "runtime/exec/walk.h"

#include <utility>

#include "ir/flow.h"
#include "ir/interpreter/interpreter.h"
#include "jit/schedule/waits.h"
#include "runtime/exec/holdings.h"
#include "support/error.h"
#include "support/text.h"

namespace ingot::runtime {
namespace {

namespace flow = ir::flow;
using ir::Value;
using jit::Task;

/// The host would have to act within a branch or a loop that was to be left to the device.
struct NeedsHost : std::exception {};

class Walk {
 public:
  explicit Walk(const Route& route)
      : route_(route),
        schedule_(route.state.model.schedule()),
        graph_(schedule_.graph),
        ports_(route.ports),
        devices_(route.state.devices),
        held_(route.state) {
    walked_.is_repeatable = true;
    sizes_.sizes = route.state.given_sizes;
    const DeviceTensors inputs = ports_.inputs();
    for (size_t i = 0; i < inputs.size(); ++i) held_.hold(graph_.inputs()[i], inputs[i]);
    for (const Value input : graph_.inputs()) held_.send_to_readers(input);
  }

  Walked finish() && {
    perform(schedule_.tasks);
    return std::move(walked_);
  }

 private:
  /// Of a loop whose trips the host starts.
  struct Progress {
    DeviceTensors slots;
    int64_t trips = 0;
    bool goes_on = true;
  };

  void perform(const jit::Tasks& tasks) {
    for (const Task& task : tasks) {
      if (task.flow) {
        std::visit([&](const auto& op) { this->run(task, op); }, task.flow->op);
      } else {
        run_subgraph(task.subgraph);
      }
      for (const Value value : task.releases) held_.release(value);
    }
  }

  // Where the host comes in.

  void involve_host() {
    if (depth_ > 0) throw NeedsHost();
    walked_.is_repeatable = false;
  }

  /// Before the host enqueues anything itself.
  void end_stretch(const std::string& why = {}) {
    involve_host();
    if (walked_.why_host.empty()) walked_.why_host = why;
    route_.start(std::exchange(walked_.rest, {}));
  }

  void refuse_capture(const std::string& why) const {
    if (!route_.state.is_captured) return;
    fail(Fault::Unsupported,
         "this inference cannot be captured into a graph, because {}: enqueue it outside the "
         "capture",
         why);
  }

  void begin_wait(const std::string& why) {
    involve_host();
    refuse_capture(why);
    end_stretch(why);
    ++route_.state.stats.waits;
  }

  /// Gives the device's last decision.
  bool learn(const std::string& why) {
    begin_wait(why);
    return route_.counts.learn(sizes_);
  }

  void know(const ir::Syms& values, std::string_view purpose) {
    if (const auto why = why_wait(schedule_, sizes_, values, purpose)) learn(*why);
  }

  void know(const ir::Syms& values, Value reader) {
    if (!sizes_.open.empty()) know(values, fmt::format("for '{}'", join(reader->origins)));
  }

  bool holds(const ir::Sym& condition, Value reader) {
    know({condition}, reader);
    return evaluate(condition, sizes_.sizes) != 0;
  }

  void take(Work work) {
    walked_.rest.push_back(std::move(work));
    if (route_.is_watched || devices_.size() > 1) end_stretch();
  }

  // Subgraphs.

  void run_subgraph(size_t index) {
    const jit::Subgraph& subgraph = schedule_.subgraphs[index];
    const size_t device = subgraph.device;
    complete_sizes(index);
    if (subgraph.is_closing && !std::exchange(has_placed_outputs_, true)) place_outputs();
    auto inputs = transformed(subgraph.imports, [&](Value x) {
      const bool is_of_branch_not_taken = subgraph.steering && !held_.has(x);
      return is_of_branch_not_taken ? 0 : held_.read(x, device).memory.address;
    });
    const DeviceTensors results =
        transformed(subgraph.exports, [&](const jit::Subgraph::Export& x) {
          Ints shape = sizes_.most(x.value->shape);
          const std::optional<Result> port =
              x.output ? std::optional(ports_.place_of_output(*x.output)) : std::nullopt;
          return port && port->device == device
                     ? DeviceTensor{std::move(shape), {port->address}, device}
                     : held_.allocate(x.value, std::move(shape), device);
        });
    if (subgraph.is_closing) devices_[device].await_sending();
    route_.runners[index].set(
        sizes_, std::move(inputs),
        transformed(results, [](const DeviceTensor& x) { return x.memory.address; }));
    take(&route_.runners[index]);
    for (size_t i = 0; i < results.size(); ++i) {
      const auto& [value, output] = subgraph.exports[i];
      if (!subgraph.is_closing) {
        held_.hold(value, results[i]);
        held_.send_to_readers(value);
      } else if (devices_.size() > 1) {
        deliver(results[i], ports_.place_of_output(*output));
      }
    }
    if (subgraph.steers()) follow_steering(subgraph);
  }

  /// Gets all that the subgraph is launched with.
  void complete_sizes(size_t index) {
    if (schedule_.counts.device_flow.empty()) return;
    const jit::Subgraph& subgraph = schedule_.subgraphs[index];
    add_missing_sizes(subgraph, sizes_);
    sizes_.sizes[codegen::kIsFirstToSteer] = has_steered_ ? 0 : 1;
    sizes_.sizes[codegen::kTableAddress] =
        static_cast<int64_t>(route_.counts.address(has_steered_ || subgraph.steers()));
    const jit::Plan& plan = route_.state.model.usual_plan(index).plan();
    if (const auto why = why_wait(schedule_, sizes_, subgraph, plan)) learn(*why);
  }

  void follow_steering(const jit::Subgraph& subgraph) {
    has_steered_ = true;
    forget_what_changes(schedule_, subgraph, sizes_);
    if (route_.is_watched) route_.counts.learn(sizes_);
    // Beyond a requirement that is bound to fail, sizes may be nonsense.
    for (const auto& each : subgraph.steering->kernel.as<codegen::Steering>()->instructions) {
      const auto* requirement = std::get_if<codegen::Steering::Require>(&each);
      if (requirement != nullptr && sizes_.most(requirement->condition) == 0)
        learn("the inputs' shapes do not fit the model");
    }
  }

  void deliver(const DeviceTensor& result, const Result& port) {
    if (port.device != result.device)
      held_.send(result, port.dense_bytes(), port.device, port.address);
  }

  void place_outputs() {
    const auto& outputs = graph_.outputs();
    for (size_t i = 0; i < outputs.size() && !sizes_.open.empty(); ++i) {
      const auto& [name, value] = outputs[i];
      const int64_t bytes = sizes_.most(product(value->shape) * size_of(value->type));
      if (ports_.has_room(i, bytes)) continue;
      know(sizes_of_output(value),
           fmt::format("unless the output '{}' may have any shape of up to {} bytes", name, bytes));
    }
    ports_.place_outputs(transformed(outputs, [&](const ir::Output& output) {
      return sizes_.unknown_in(sizes_of_output(output.value))
                 ? sizes_.most(output.value->shape)
                 : shape_of_output(output.value, sizes_.sizes);
    }));
  }

  // Flow on the device.

  /// Lists the body for a conditional node, if the host need do nothing within it. Else it gives
  /// false, and all is as it was.
  bool leave_to_device(const Task& task) {
    if (route_.is_watched) return false;
    Holdings held = held_;
    Walked outer = walked_;
    walked_.rest.clear();
    const int depth = depth_++;
    try {
      if (const auto* loop = task.flow->as<flow::Loop>()) enter_loop(task, *loop);
      perform(task.body);
      --depth_;
      std::swap(outer.rest, walked_.rest);
      take(SteeredWork{std::move(outer.rest), task.flow->is<flow::Loop>()});
      return true;
    } catch (const Error& error) {
      // What does not fit a branch matters only if that is taken.
      if (error.fault() != Fault::Argument || depth > 0) throw;
    } catch (const NeedsHost&) {
      if (depth > 0) throw;
    }
    std::tie(held_, walked_, depth_) = std::tuple(std::move(held), std::move(outer), depth);
    return false;
  }

  void enter_loop(const Task& task, const flow::Loop& op) {
    sizes_.reopen(op.trip.as_atom()->name, op.limit);
    for (const Value stack : task.holds) {
      const ir::Shape shape = concatenated({stack->dim(0)}, jit::stacked_item(stack)->shape);
      if (sizes_.most(product(shape) * size_of(stack->type)) > jit::kMostBoundedBytes)
        know(shape, task.flow);
      held_.hold(stack, held_.allocate(stack, sizes_.most(shape), 0));
    }
  }

  void run_on_device(const Task& task, const flow::Loop& op) {
    for (const Value stack : task.holds) held_.hold(stack, {});
    if (sizes_.most(op.limit) == 0 || leave_to_device(task)) return;
    // A size from before the loop may be all that stood in the way.
    const std::string why = jit::describe_wait(task.flow, "at each trip");
    if (!learn(why) || leave_to_device(task)) return;
    if (!stage_) stage_.emplace("run");
    for (int64_t trips = 0; trips == 0 || learn(why); ++trips) {
      for (const Value stack : task.holds) {
        const Value item = jit::stacked_item(stack);
        DeviceTensor grown = held_.read(stack);
        held_.make_room(grown, trips, bytes_of(item, sizes_.most(item->shape)));
        held_.hold(stack, std::move(grown));
      }
      Stage::poll();
      perform(task.body);
    }
  }

  // Flow on the host.

  /// For a Merge or a loop to hand on. An input may have gaps, or be overwritten by an output.
  DeviceTensor pass(Value value, const Task& task) {
    if (const auto* input = value->as<ir::Input>()) {
      end_stretch();
      const DeviceTensor& own = held_.read(value);
      const DeviceTensor copy = held_.allocate(value, own.shape, own.device);
      ports_.copy_input(graph_.input_index(input->name), copy.memory.address);
      return held_.moved(copy, bytes_of(value, copy.shape), task.device);
    }
    DeviceTensor tensor = held_.read(value, task.device);
    if (schedule_.counts.device_flow.empty()) return tensor;
    know(value->shape, task.flow);
    tensor.shape = sizes_.most(value->shape);
    return tensor;
  }

  void give(Value node, DeviceTensor tensor) {
    ir::assign(node->shape, tensor.shape, sizes_.sizes);
    held_.hold(node, std::move(tensor));
  }

  void run(const Task& /*task*/, const auto& op) { bug("{} is no task", ir::name_of(op)); }

  void run(const Task& task, const ir::Constraint& op) {
    if (holds(op.condition, task.flow)) return;
    know(op.values, task.flow);
    enforce(op, sizes_.sizes);
  }

  void run(const Task& task, const flow::Draw& op) {
    involve_host();
    refuse_capture(fmt::format("the host seeds '{}' each time", join(task.flow->origins)));
    assign(op.count, route_.state.draws.next(task.flow), sizes_.sizes);
  }

  void run(const Task& task, const flow::Measure& op) {
    int64_t value = 0;
    if (task.arithmetic.empty()) {
      begin_wait(jit::describe_wait(task.flow, {}));
      const DeviceTensor& count = held_.read(task.flow->inputs[0]);
      devices_[count.device].queue->download(std::as_writable_bytes(std::span(&value, 1)),
                                             count.memory.address);
      if (route_.collectives) route_.collectives->expect_sound();
      route_.state.queue().faults().report();
    } else {
      if (!sizes_.open.empty()) know(task.host_reads(), "as that size has no bound");
      value = compute_on_host(task.arithmetic, sizes_.sizes);
    }
    ir::assign(op, value, sizes_.sizes);
  }

  void run(const Task& task, const flow::Collective& /*op*/) {
    const DeviceTensor& operand = held_.read(task.flow->inputs[0]);
    DeviceTensor result = held_.allocate(task.flow, sizes_.most(task.flow->shape), task.device);
    take(route_.collectives->launch_for(task.flow, operand.memory.address, result.memory.address,
                                        ir::element_count(operand.shape)));
    held_.hold(task.flow, std::move(result));
  }

  void run(const Task& task, const flow::Branch& op) {
    const bool is_open =
        schedule_.counts.is_on_device(task.flow) && sizes_.unknown_in({op.condition});
    if (is_open && leave_to_device(task)) return;
    if (holds(op.condition, task.flow)) perform(task.body);
  }

  void run(const Task& task, const flow::Merge& op) {
    const size_t taken = holds(op.condition, task.flow) ? 0 : 1;
    if (taken < task.flow->inputs.size()) give(task.flow, pass(task.flow->inputs[taken], task));
  }

  void run(const Task& task, const flow::Loop& op) {
    if (schedule_.counts.is_on_device(task.flow)) return run_on_device(task, op);
    const std::string why =
        fmt::format("the host starts each trip of '{}'", join(task.flow->origins));
    know({op.limit}, task.flow);
    end_stretch(why);
    if (!stage_) stage_.emplace("run");
    Progress& loop = loops_[task.flow->id] = {
        transformed(task.flow->inputs, [&](Value x) { return pass(x, task); })};
    for (const int64_t limit = evaluate(op.limit, sizes_.sizes);; ++loop.trips) {
      assign(op.trip, loop.trips, sizes_.sizes);
      if (loop.trips >= limit || !loop.goes_on) return;
      Stage::poll();
      perform(task.body);
      end_stretch();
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
        loop.slots[i] = pass(node->inputs[i + 1], task);
      } else {
        push(task, node->inputs[i + 1], loop.trips, loop.slots[i]);
      }
    }
    loop.goes_on = holds(op.goes_on, node);
  }

  void push(const Task& repeat, Value item, int64_t count, DeviceTensor& stack) {
    const auto [shape, memory, device] = pass(item, repeat);
    if (count > 0)
      check_stackable(repeat.flow, part(stack.shape, 1, std::ssize(stack.shape)), shape);
    const int64_t bytes = bytes_of(item, shape);
    end_stretch();
    stack.device = device;
    held_.make_room(stack, count, bytes);
    devices_[device].queue->copy(stack.memory.address + count * bytes, memory.address, bytes);
    stack.shape = concatenated({count + 1}, shape);
  }

  void run(const Task& task, const flow::Final& op) {
    const Value node = task.flow;
    if (schedule_.counts.is_on_device(node)) return held_.hold(node, held_.read(task.holds[0]));
    DeviceTensors& slots = loops_.at(loop_of(node)->id).slots;
    give(node, op.slot < std::ssize(slots)
                   ? std::move(slots[op.slot])
                   : DeviceTensor{empty_stack_shape(node, sizes_.sizes), {}, task.device});
  }

  const Route& route_;
  const jit::Schedule& schedule_;
  const ir::Graph& graph_;
  Ports& ports_;
  DeviceStates& devices_;
  Holdings held_;
  Walked walked_;
  ir::Bounds& sizes_ = walked_.sizes;
  std::unordered_map<int, Progress> loops_;
  int depth_ = 0;  ///< Of the branches and loops that are being left to the device.
  bool has_steered_ = false;
  bool has_placed_outputs_ = false;
  std::optional<Stage> stage_;  ///< Only loops may take long enough to be cancelled.
};

}  // namespace

Walked walk(const Route& route) { return Walk(route).finish(); }

}  // namespace ingot::runtime
