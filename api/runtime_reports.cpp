#include "api/json.h"
#include "api/reports.h"
#include "ir/flow.h"
#include "runtime/timing.h"
#include "runtime/verifier.h"
#include "support/error.h"

namespace ingot::api {
namespace {

/// Each buffer once, or the part of it that the kernel can reach.
int64_t bytes_touched(const jit::Plan& plan, const jit::Step& step, const ir::SymValues& sizes) {
  ir::Sym bytes;
  for (size_t i = 0; i < step.buffers.size(); ++i) {
    const jit::Buffer& buffer = plan.buffers[step.buffers[i]];
    bytes = bytes + min(buffer.bytes(), most_elements_touched(step.kernel, static_cast<int>(i)) *
                                            size_of(buffer.type));
  }
  return evaluate(bytes, sizes);
}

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

Json runtime_facts(runtime::Runtime& runtime) {
  return {{"device", runtime.device().name()},
          {"hardware", runtime.device().description()},
          {"target", to_string(runtime.device().target())},
          {"cache", runtime.supply().cache().options().path},
          {"kernels_compiled", runtime.supply().kernels_compiled()},
          {"kernels_cached", runtime.supply().kernels_cached()}};
}

Json context_facts(runtime::Context& context) {
  runtime::Model& model = context.model();
  const runtime::Account& account = context.account();
  const std::shared_ptr<runtime::Constants> weights = model.weights().constants();
  const int64_t weight_bytes = weights ? weights->device_bytes() : 0;
  const char* why_no_graph =
      model.runtime().device().target().is_gpu() ? account.why_no_graph : "the device is the CPU";
  const std::optional<size_t> profile = context.profile();
  Json facts = runtime_facts(model.runtime());
  facts.update({{"kernels", account.launches},
                {"kernels_checksum", account.kernels_name()},
                {"specialized", account.was_special},
                {"graph", why_no_graph == nullptr},
                {"why_no_graph", why_no_graph != nullptr ? Json(why_no_graph) : Json()},
                {"profile", profile ? Json(*profile) : Json()},
                {"device_bytes", weight_bytes + context.device_bytes()},
                {"weight_bytes", weight_bytes},
                {"streamed_bytes", weights ? weights->streamed_bytes() : 0},
                {"arena_bytes", account.arena_bytes}});
  return facts;
}

/// The time of a kernel that ran at the device's peak rates.
double floor_us(const Json& step, const codegen::Target& target) {
  const double flops_per_clock = target.flops_per_clock * static_cast<double>(target.processors);
  return 1e6 / target.clock_hz *
         std::max(step["flops"].get<double>() / flops_per_clock,
                  step["bytes"].get<double>() / target.bytes_per_clock);
}

/// Adds a straight graph's steps to the report of a plan.
void add_plan(const jit::Plan& plan, const ir::SymValues& sizes, bool with_source, Json& report) {
  const jit::Binding binding = schedule(plan, bind_steps(plan.steps, sizes), sizes);
  const auto add = [&](const std::vector<jit::BoundStep>& steps, Json& list) {
    for (const jit::BoundStep& bound : steps) {
      Json& facts = list.emplace_back(describe_step(plan, bound, sizes));
      facts["segment"] = report["segments"];
      if (with_source) facts["source"] = bound.program->source;
    }
  };
  add(bind_steps(plan.preparation, sizes), report["preparation"]);
  add(binding.steps, report["steps"]);
  report["arena_bytes"] = std::max(report["arena_bytes"].get<int64_t>(), binding.arena_bytes);
  report["segments"] = report["segments"].get<int64_t>() + 1;
}

/// With a typical value for each size that data decides.
ir::SymValues with_guesses(const ir::Graph& graph, ir::SymValues sizes) {
  ir::SymValues guesses;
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
  Json report{{"target", to_string(target)},
              {"arena_bytes", 0},
              {"segments", 0},
              {"preparation", Json::array()},
              {"steps", Json::array()}};
  const ir::SymValues guessed = with_guesses(engine->graph, sizes);
  const jit::Stretches stretches(engine);
  for (const jit::Stretch& stretch : stretches.list)
    add_plan(stretch.plan_for(target, guessed, 1), guessed, with_source, report);
  return to_report(report);
}

std::string describe_runtime(runtime::Runtime& runtime) {
  Json facts = runtime_facts(runtime);
  Json& tactics = facts["tactics"] = Json::object();
  for (const auto& [work, tactic] : runtime.supply().tactics()) tactics[to_string(work)] = tactic;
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
  Json& steps = facts["steps"] = Json::array();
  observe_each_once(context, [&](const runtime::Inference& inference) {
    const std::vector<double> times = time_kernels(context, inference);
    for (size_t i = 0; i < times.size(); ++i) {
      Json& step = steps.emplace_back(
          describe_step(*inference.plan, inference.binding.steps[i], inference.sizes));
      step["us"] = times[i];
      if (target.is_gpu()) step["floor_us"] = floor_us(step, target);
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
  if (const auto& suspect = verdict.suspect) {
    facts["kernel"] = {{"name", suspect->kernel},
                       {"origins", suspect->origins},
                       {"error", suspect->error},
                       {"differs", suspect->error > options.tolerance},
                       {"overflows", suspect->overflows}};
  }
  return to_report(facts);
}

}  // namespace ingot::api
