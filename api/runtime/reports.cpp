#include "api/reports.h"
#include "api/boundary.h"
#include "ir/flow.h"
#include "ir/interpreter/interpreter.h"
#include "jit/compile/nvrtc.h"
#include "jit/schedule/estimate.h"
#include "jit/schedule/waits.h"
#include "runtime/tools/timing.h"
#include "runtime/tools/verifier.h"
#include "support/error.h"

namespace ingot::api {
namespace {

Json describe_step(const jit::Plan& plan, const jit::BoundStep& bound, const ir::SymValues& sizes) {
  const codegen::Kernel& kernel = bound.step->kernel;
  return {{"family", family_of(kernel)},
          {"name", describe(kernel, sizes)},
          {"tactic", bound.program->tactic},
          {"blocks", bound.blocks},
          {"threads", bound.program->threads},
          {"shared_bytes", bound.program->shared_bytes},
          {"flops", evaluate(operation_count(kernel), sizes)},
          {"bytes", bytes_touched(plan, *bound.step, sizes)},
          {"origins", bound.step->origins}};
}

Json device_facts(const runtime::Device& device) {
  return {{"device", device.name()},
          {"hardware", device.description()},
          {"target", to_string(device.target())}};
}

Json runtime_facts(runtime::Runtime& runtime) {
  Json facts = device_facts(runtime.device());
  Json devices = Json::array();
  int64_t compiled = 0;
  int64_t cached = 0;
  for (size_t i = 0; i < runtime.device_count(); ++i) {
    devices.push_back(device_facts(runtime.on(i).device()));
    compiled += runtime.on(i).loader().kernels_compiled();
    cached += runtime.on(i).loader().kernels_cached();
  }
  const auto [confined_to, why_not] = runtime.device().confinement();
  facts.update({{"devices", devices},
                {"sms", confined_to > 0 ? confined_to : runtime.device().target().processors},
                {"confined", confined_to > 0},
                {"why_not_confined", confined_to > 0 ? Json() : Json(why_not)},
                {"cache", runtime.loader().cache().options().path},
                {"kernels_compiled", compiled},
                {"kernels_cached", cached}});
  return facts;
}

Json context_facts(runtime::Context& context) {
  runtime::Model& model = context.model();
  const runtime::InferenceStats& stats = context.stats();
  const std::shared_ptr<runtime::Constants> weights = model.weights().constants();
  const int64_t weight_bytes = weights ? weights->device_bytes() : 0;
  const std::string why_no_graph =
      model.runtime().device().target().is_gpu() ? stats.why_no_graph : "the device is the CPU";
  const std::optional<size_t> profile = context.profile();
  Json facts = runtime_facts(model.runtime());
  facts.update({{"kernels", stats.launches},
                {"kernels_checksum", stats.kernels_name()},
                {"specialized", stats.was_special},
                {"graph", why_no_graph.empty()},
                {"why_no_graph", why_no_graph.empty() ? Json() : Json(why_no_graph)},
                {"waits", stats.waits},
                {"profile", profile ? Json(*profile) : Json()},
                {"seed", context.draws().seed()},
                {"device_bytes", weight_bytes + context.device_bytes()},
                {"weight_bytes", weight_bytes},
                {"streamed_bytes", weights ? weights->streamed_bytes() : 0},
                {"arena_bytes", stats.arena_bytes},
                {"collectives", stats.collectives},
                {"crossing_bytes", stats.crossing_bytes}});
  for (size_t i = 0; i < facts["devices"].size(); ++i)
    facts["devices"][i]["weight_bytes"] = weights ? weights->bytes_on(model.runtime().on(i)) : 0;
  return facts;
}

void add_peak_rates(const codegen::Target& target, Json& report) {
  if (!target.is_gpu()) return;
  report["peak_flops"] =
      target.flops_per_clock * static_cast<double>(target.processors) * target.clock_hz;
  report["peak_bytes"] = target.bytes_per_clock * target.clock_hz;
}

/// The time of a kernel that ran at the device's peak rates.
double floor_us(const Json& step, const Json& report) {
  return 1e6 * std::max(step["flops"].get<double>() / report["peak_flops"].get<double>(),
                        step["bytes"].get<double>() / report["peak_bytes"].get<double>());
}

Json describe_buffer(const jit::Buffer& buffer, const ir::SymValues& sizes) {
  constexpr std::array kSpaces{"input", "output", "weight", "prepared", "arena"};
  Json facts{{"space", kSpaces.at(static_cast<size_t>(buffer.space))},
             {"type", to_string(buffer.type)},
             {"shape", evaluate(buffer.shape, sizes)},
             {"bytes", evaluate(buffer.bytes(), sizes)}};
  return facts;
}

/// The report of an engine's plan, which grows by one subgraph at a time. It calls them segments.
class PlanReport {
 public:
  PlanReport(const ir::Engine& engine, const jit::Schedule& schedule, const codegen::Target& target,
             ir::SymValues sizes, bool with_source)
      : engine_(engine),
        schedule_(schedule),
        target_(target),
        guesses_(sizes),
        bounds_(std::move(sizes)),
        with_source_(with_source) {}

  void add(const jit::Subgraph& subgraph) {
    jit::Plan plan = subgraph.plan(target_, subgraph.regime_for(sizes_), 1);
    wait(why_wait(schedule_, bounds_, subgraph, plan));
    if (plan.needs_wide_indices(bounds_)) plan = subgraph.plan_for(target_, bounds_, 1);
    const jit::Binding binding = bind_plan(plan, bind_steps(plan.steps, bounds_), bounds_);
    for (const jit::BoundStep& step : bind_steps(plan.preparation, sizes_))
      preparation_.push_back(describe(plan, step));

    const size_t first_buffer = buffers_.size();
    for (const jit::Buffer& buffer : plan.buffers) {
      Json& facts = buffers_.emplace_back(describe_buffer(buffer, sizes_));
      if (const std::optional<int> node = node_of(buffer, subgraph)) facts["node"] = *node;
      facts["segment"] = segments_;
    }
    const size_t first_step = steps_.size();
    const std::vector<size_t> horizons = find_horizons(binding.steps);
    for (size_t i = 0; i < horizons.size(); ++i)
      add_step(plan, binding, binding.steps[i], first_buffer, first_step + horizons[i]);
    if (target_.is_gpu()) {
      const jit::Estimate estimate = estimate_time(plan, binding, target_, sizes_);
      for (size_t i = 0; i < estimate.steps.size(); ++i)
        steps_[first_step + i]["estimated_us"] = estimate.steps[i];
      microseconds_ += estimate.microseconds;
    }
    arena_bytes_ = std::max(arena_bytes_, binding.arena_bytes);
    ++segments_;
    forget_what_changes(schedule_, subgraph, bounds_);
  }

  void add(const jit::Tasks& tasks) {
    for (const jit::Task& task : tasks) {
      if (!task.flow) add(schedule_.subgraphs[task.subgraph]);
      if (task.flow && task.flow->is<ir::flow::Collective>()) add_collective(task.flow);
      if (task.flow && !schedule_.counts.is_on_device(task.flow)) add_host_flow(task);
      add(task.body);
    }
  }

  std::string finish() && {
    Json report{
        {"target", to_string(target_)}, {"arena_bytes", arena_bytes_}, {"segments", segments_}};
    add_peak_rates(target_, report);
    if (target_.is_gpu()) {
      report.update({{"card", target_.card}, {"estimated_ms", microseconds_ / 1000}});
      for (Json& step : steps_) step["floor_us"] = floor_us(step, report);
    }
    report["preparation"] = std::move(preparation_);
    report["steps"] = std::move(steps_);
    report["waits"] = std::move(waits_);
    report["collectives"] = std::move(collectives_);
    report["buffers"] = std::move(buffers_);
    return to_report(report);
  }

 private:
  void wait(const std::optional<std::string>& why) {
    if (!why) return;
    waits_.push_back({{"why", *why}, {"after_steps", steps_.size()}});
    for (const std::string& name : std::exchange(bounds_.open, {}))
      bounds_.sizes[name] = std::min(bounds_.sizes[name], guesses_.at(name));
  }

  void add_host_flow(const jit::Task& task) {
    if (task.flow->is<ir::flow::Measure>() && task.arithmetic.empty())
      return wait(jit::describe_wait(task.flow, {}));
    wait(why_wait(schedule_, bounds_, task.host_reads(),
                  fmt::format("for '{}'", join(task.flow->origins))));
  }

  void add_collective(ir::Value node) {
    const ir::Value operand = node->inputs[0];
    collectives_.push_back(
        {{"name", ir::describe(node->op)},
         {"node", schedule_.sources[node->id]},
         {"bytes", evaluate(product(operand->shape), sizes_) * size_of(operand->type)},
         {"after_steps", steps_.size()},
         {"origins", node->origins}});
  }

  /// The engine's node that an input or an output of a subgraph is for.
  [[nodiscard]] std::optional<int> node_of(const jit::Buffer& buffer,
                                           const jit::Subgraph& subgraph) const {
    if (buffer.space == jit::Space::Input)
      return schedule_.sources[subgraph.imports[buffer.index]->id];
    if (buffer.space != jit::Space::Output) return std::nullopt;
    const auto& [value, output] = subgraph.exports[buffer.index];
    return output ? engine_.graph.outputs()[*output].value->id : schedule_.sources[value->id];
  }

  [[nodiscard]] Json describe(const jit::Plan& plan, const jit::BoundStep& step) const {
    Json facts = describe_step(plan, step, sizes_);
    facts["segment"] = segments_;
    if (with_source_) facts["source"] = step.program->source;
    return facts;
  }

  /// It may still be running beside the step `horizon`.
  void add_step(const jit::Plan& plan, const jit::Binding& binding, const jit::BoundStep& bound,
                size_t first_buffer, size_t horizon) {
    const auto occupy = [&](Json& buffer, int64_t offset) {
      buffer["offset"] = offset;
      buffer["first"] = buffer.value("first", steps_.size());
      buffer["last"] = std::max(buffer.value("last", horizon), horizon);
    };
    Json facts = describe(plan, bound);
    for (const char* key : {"reads", "writes"}) facts[key] = Json::array();
    for (size_t i = 0; i < bound.step->buffers.size(); ++i) {
      const size_t buffer = bound.step->buffers[i];
      facts[bound.step->kernel.buffers[i].is_written ? "writes" : "reads"].push_back(first_buffer +
                                                                                     buffer);
      if (plan.buffers[buffer].space == jit::Space::Arena)
        occupy(buffers_[first_buffer + buffer], binding.offsets[buffer]);
    }
    if (const int64_t bytes = evaluate(bound.program->workspace_bytes, sizes_); bytes > 0) {
      buffers_.push_back({{"space", "workspace"},
                          {"type", "uint8"},
                          {"shape", Ints{bytes}},
                          {"bytes", bytes},
                          {"segment", segments_}});
      occupy(buffers_.back(), bound.workspace);
    }
    steps_.push_back(std::move(facts));
  }

  const ir::Engine& engine_;
  const jit::Schedule& schedule_;
  codegen::Target target_;
  ir::SymValues guesses_;
  ir::Bounds bounds_;
  const ir::SymValues& sizes_ = bounds_.sizes;
  bool with_source_;
  int64_t segments_ = 0;
  int64_t arena_bytes_ = 0;
  double microseconds_ = 0;
  Json preparation_ = Json::array();
  Json steps_ = Json::array();
  Json waits_ = Json::array();
  Json collectives_ = Json::array();
  Json buffers_ = Json::array();
};

/// With a typical value for each size that data decides.
ir::SymValues with_guesses(const ir::Graph& graph, ir::SymValues sizes) {
  ir::SymValues guesses{{codegen::kTableAddress, 0}, {codegen::kIsFirstToSteer, 0}};
  for (const ir::Value node : graph.flow()) {
    assign(node->shape, Ints(node->rank(), codegen::kTypicalSize), guesses);
    std::visit(
        Match{[&](const ir::flow::Measure& op) { ir::assign(op, codegen::kTypicalSize, guesses); },
              [&](const ir::flow::Draw& op) { assign(op.count, 0, guesses); },
              [&](const ir::flow::Loop& op) { assign(op.trip, 0, guesses); }, [](const auto&) {}},
        node->op);
  }
  sizes.merge(guesses);
  return sizes;
}

}  // namespace

std::string describe_plan(const std::shared_ptr<const ir::Engine>& engine,
                          const codegen::Target& target, const ir::SymValues& sizes,
                          bool with_source) {
  const jit::Schedule schedule(*engine, target);
  PlanReport report(*engine, schedule, target, with_guesses(schedule.graph, sizes), with_source);
  report.add(schedule.tasks);
  return std::move(report).finish();
}

std::string describe_kernel(const std::string& source, const codegen::Target& target) {
  const jit::Nvrtc::Listing listing = jit::Nvrtc(target, {}).list(source);
  Json facts{{"target", to_string(target)}, {"ptx", listing.ptx}};
  if (listing.registers > 0)
    facts.update({{"registers", listing.registers}, {"spill_bytes", listing.spill_bytes}});
  return to_report(facts);
}

std::string describe_runtime(runtime::Runtime& runtime) {
  Json facts = runtime_facts(runtime);
  for (size_t i = 0; i < runtime.device_count(); ++i)
    facts["devices"][i]["free_bytes"] = runtime.on(i).device().free_bytes();
  facts["free_bytes"] = facts["devices"][0]["free_bytes"];
  Json& tactics = facts["tactics"] = Json::object();
  for (const auto& [work, tactic] : runtime.loader().tactics()) tactics[to_string(work)] = tactic;
  return to_report(facts);
}

std::string describe_context(runtime::Context& context) {
  return to_report(context_facts(context));
}

std::string bench(runtime::Context& context, int rounds, bool per_kernel) {
  const runtime::Timings timings = time_inferences(context, rounds);
  Json facts = context_facts(context);
  facts["median_ms"] = timings.milliseconds[timings.milliseconds.size() / 2];
  facts["min_ms"] = timings.milliseconds.front();
  facts["max_ms"] = timings.milliseconds.back();
  facts["enqueue_us"] = timings.enqueue_microseconds;
  if (!per_kernel) return to_report(facts);

  const codegen::Target& target = context.model().runtime().device().target();
  add_peak_rates(target, facts);
  Json& steps = facts["steps"] = Json::array();
  observe_each_once(context, [&](const runtime::Inference& inference) {
    const std::vector<double> times = time_kernels(context, inference);
    for (size_t i = 0; i < times.size(); ++i) {
      Json& step = steps.emplace_back(
          describe_step(*inference.plan, inference.binding.steps[i], inference.sizes));
      step["us"] = times[i];
      if (target.is_gpu()) step["floor_us"] = floor_us(step, facts);
    }
  });
  return to_report(facts);
}

std::string describe_verdict(runtime::Context& context, const runtime::VerifyOptions& options,
                             const runtime::Verdict& verdict) {
  Json facts{{"ok", verdict.is_right},
             {"device", context.model().runtime().device().name()},
             {"reference", verdict.reference},
             {"tolerance", options.tolerance}};
  const ir::Names names = context.model().engine().graph.output_names();
  for (size_t i = 0; i < names.size(); ++i)
    facts["outputs"].push_back({{"name", names[i]},
                                {"error", verdict.errors[i]},
                                {"ok", verdict.errors[i] <= options.tolerance}});
  // A kernel that is exact is no suspect, though none is further off.
  if (const auto& suspect = verdict.suspect; suspect && suspect->error != 0) {
    facts["kernel"] = {{"name", suspect->kernel},
                       {"origins", suspect->origins},
                       {"error", suspect->error},
                       {"differs", suspect->error > options.tolerance},
                       {"overflows", suspect->overflows}};
  }
  return to_report(facts);
}

}  // namespace ingot::api
