#include "runtime/exec/card_check.h"

#include "ir/interpreter/interpreter.h"
#include "runtime/exec/specimens.h"
#include "runtime/memory/scratch.h"
#include "support/log.h"

namespace ingot::runtime {
namespace {

using codegen::Feature;
using codegen::Features;

struct InstructionPath {
  std::string_view name;
  Feature feature;
  Specimen (*make)();
};

/// It has ragged tiles, and goes round any ring of stages.
constexpr ProductShape kCheckedShape{24, 32, 1088};

constexpr auto kInstructionPaths = [] {
  using enum ir::DType;
  using enum Feature;
  return std::to_array<InstructionPath>({
      {"TMA", Tma, [] { return product_specimen(kCheckedShape, Float16); }},
      {"TMA of windows", Tma, [] { return convolution_specimen(7, 64, 2); }},
      {"FP8", Fp8Mma, [] { return product_specimen(kCheckedShape, Float8E4M3FN); }},
      {"full-rate FP8", BlockScaledMma,
       [] { return product_specimen(kCheckedShape, Float8E4M3FN); }},
      {"NVFP4", BlockScaledMma,
       [] { return scaled_specimen(kCheckedShape, Float4E2M1, Float8E4M3FN, 16); }},
      {"MXFP4", BlockScaledMma,
       [] { return scaled_specimen(kCheckedShape, Float4E2M1, Float8E8M0, 32); }},
      {"MXFP8", BlockScaledMma,
       [] { return scaled_specimen(kCheckedShape, Float8E4M3FN, Float8E8M0, 32); }},
  });
}();

std::vector<InstructionPath> paths_among(Features features, const codegen::Target& target) {
  std::vector<InstructionPath> paths;
  std::ranges::copy_if(kInstructionPaths, std::back_inserter(paths), [&](const InstructionPath& x) {
    return (set_of(x.feature) & features & target.untried()) != 0;
  });
  return paths;
}

/// With no other untried instruction, and whatever the runtime's options are.
jit::Plan plan_of(const InstructionPath& path, const Specimen& specimen,
                  const codegen::Target& target) {
  constexpr int64_t kLeastSharedBytes = 48 << 10;
  codegen::Target trial = target.portable().exact();
  trial.features = (trial.features & ~target.untried()) | set_of(path.feature);
  if (path.feature == Feature::BlockScaledMma) trial.features |= set_of(Feature::Fp8Mma);
  trial.shared_bytes = kLeastSharedBytes;
  trial.longest_kernel_ms = 0;
  return jit::make_plan(specimen.engine()->graph, {}, trial);
}

/// No model can run it, since a model waits for the checks.
ir::Tensor run_alone(Runtime& runtime, const InstructionPath& path, const jit::Plan& plan,
                     const Kernels& kernels, const Specimen& specimen) {
  const std::vector<ir::Tensor> inputs = specimen.make_inputs();
  const std::vector<Allocation> memory = transformed(plan.buffers, [&](const jit::Buffer& x) {
    return runtime.device().allocate(x.bytes().constant());
  });
  const std::unique_ptr<Queue> queue = runtime.device().make_queue({});
  const auto addresses = transformed(memory, [](const Allocation& x) { return x.address; });
  size_t result = 0;
  for (size_t i = 0; i < memory.size(); ++i) {
    const jit::Buffer& buffer = plan.buffers[i];
    if (buffer.space == jit::Space::Output) result = i;
    if (buffer.space == jit::Space::Input)
      queue->upload(addresses[i], inputs[buffer.index].data.bytes);
    if (buffer.space == jit::Space::Weight)
      queue->upload(addresses[i], specimen.engine()->weights[buffer.index].data.bytes);
  }
  Scratch scratch(runtime, *queue);
  std::vector<jit::Binding> bindings;
  for (const jit::Steps* steps : {&plan.preparation, &plan.steps}) {
    bindings.push_back(lay_out(plan, bind_steps(*steps, {}), {}, [](size_t) { return false; }));
    scratch.reserve(bindings.back().arena_bytes, bindings.back().counter_bytes);
  }
  queue->wait();
  // From here a fault may take the GPU's context with it, or hang. The next start must know.
  runtime.loader().put_verdict(std::string(path.name), "its check never ended");
  for (const jit::Binding& binding : bindings) {
    for (const jit::BoundStep& step : binding.steps)
      queue->launch(scratch.launch(step, kernels, addresses));
    queue->wait();
  }
  return download(*queue, plan.buffers[result].type, evaluate(plan.buffers[result].shape, {}),
                  addresses[result]);
}

std::string find_fault(Runtime& runtime, const InstructionPath& path) {
  const Specimen specimen = path.make();
  const jit::Plan plan = plan_of(path, specimen, runtime.target());
  std::shared_ptr<const Kernels> kernels;
  try {
    kernels = runtime.loader().load(programs_of(plan));
  } catch (const Error& error) {
    if (error.fault() != Fault::Device) throw;
    return error.what();
  }
  const double error = specimen.error_of(run_alone(runtime, path, plan, *kernels, specimen));
  return error <= kSpecimenTolerance
             ? ""
             : fmt::format("its results are off by {:.2g} of a typical one", error);
}

}  // namespace

Features features_for(const ir::Engine& engine) {
  Features features = 0;
  for (const ir::Value node : engine.graph.live_nodes()) {
    using enum ir::DType;
    const auto* blocks = node->as<ir::DecodeBlocks>();
    if (node->is<ir::MatMul, ir::Conv, ir::Attention>() || node->is_composite())
      features |= set_of(Feature::Tma);
    if (contains(std::array{Float8E4M3FN, Float8E5M2, Float4E2M1}, node->type) ||
        (blocks != nullptr && blocks->format.ends_with("fp4"))) {
      features |= set_of(Feature::Fp8Mma, Feature::BlockScaledMma);
    }
  }
  return features;
}

std::vector<CardCheck> run_checks(Runtime& runtime, Features features) {
  constexpr std::string_view kPassed = "passed";
  return transformed(paths_among(features, runtime.target()), [&](const InstructionPath& path) {
    const std::string name(path.name);
    std::optional<std::string> verdict = runtime.loader().find_verdict(name);
    if (!verdict) {
      const std::string fault = find_fault(runtime, path);
      runtime.loader().put_verdict(name, verdict.emplace(fault.empty() ? kPassed : fault));
    }
    return CardCheck{name, path.feature, verdict == kPassed ? "" : *verdict};
  });
}

void check_card(Runtime& runtime, Features features) {
  runtime.judge_once(features & runtime.target().untried(), [&](Features unjudged) {
    Features failed = 0;
    for (const CardCheck& result : run_checks(runtime, unjudged)) {
      if (result.fault.empty()) continue;
      log(LogLevel::Warning, "{} is not used on this GPU, as {}. Slower kernels take its place",
          result.name, result.fault);
      failed |= set_of(result.feature);
    }
    // A warmed cache has one set of kernels to fall back on.
    return failed == 0 || runtime.device().compiler()->is_installed() ? failed
                                                                      : runtime.target().untried();
  });
}

std::vector<jit::Plan> plans_of_checks(const codegen::Target& target, Features features) {
  return transformed(paths_among(features, target), [&](const InstructionPath& path) {
    return plan_of(path, path.make(), target);
  });
}

}  // namespace ingot::runtime
