#include "runtime/tools/verifier.h"

#include <cmath>

#include "ir/interpreter/interpreter.h"
#include "runtime/tools/timing.h"
#include "support/error.h"

namespace ingot::runtime {
namespace {

using Tensors = std::vector<ir::Tensor>;
using EnginePtr = std::shared_ptr<const ir::Engine>;

struct Difference {
  /// ‖actual − expected‖ / ‖expected‖, or for integers the share that differs. It is infinite if
  /// the shapes differ, or the places that are not finite.
  double error = 0;
  bool overflows = false;
  bool is_finite = true;
};

Difference compare(const ir::Tensor& actual, const ir::Tensor& expected) {
  if (actual.shape != expected.shape) return {INFINITY};
  const auto at = [](const ir::Tensor& x, int64_t i) {
    return read_scalar(&x.data.bytes[i * size_of(x.type)], x.type);
  };
  Difference result;
  double distance = 0;
  double norm = 0;
  const int64_t count = ir::element_count(actual.shape);
  for (int64_t i = 0; i < count; ++i) {
    const double x = ir::as_double(at(actual, i));
    const double y = ir::as_double(at(expected, i));
    if (!is_float(actual.type)) {
      result.error += at(actual, i) == at(expected, i) ? 0 : 1 / static_cast<double>(count);
    } else if (std::isfinite(x) && std::isfinite(y)) {
      distance += (x - y) * (x - y);
      norm += y * y;
    } else {
      result.is_finite = false;
      result.overflows = result.overflows || std::isfinite(y);
      if (x != y && !(std::isnan(x) && std::isnan(y))) result.error = INFINITY;
    }
  }
  if (distance > 0) result.error += std::sqrt(distance / norm);
  return result;
}

void set_inputs(Context& context, const Tensors& inputs) {
  const ir::Names names = context.model().engine().graph.input_names();
  for (size_t i = 0; i < inputs.size(); ++i) context.set_input(names[i], inputs[i]);
}

void imitate(Context& original, Context& copy) {
  copy.configure(original.options());
  copy.draws().restart(original.draws().seed());
}

/// An overflow is what the search is for, so it fails no run here.
Tensors run(Context& context, const Tensors& inputs) {
  const OverlookOverflow overlook(context.queue());
  set_inputs(context, inputs);
  context.enqueue();
  return transformed(context.model().engine().graph.output_names(),
                     [&](const std::string& name) { return context.read_output(name); });
}

class Reference {
 public:
  Reference(Runtime& checked, const VerifyOptions& options, uint64_t seed) : seed_(seed) {
    const std::string& wanted = options.reference;
    check(wanted.empty() || wanted == "cpu" || wanted == "interpreter",
          "the reference is cpu or interpreter, not '{}'", wanted);
    const bool would_check_itself = !checked.device().target().is_gpu() && !options.expected;
    if (wanted == "interpreter" || (wanted.empty() && would_check_itself)) return;
    try {
      cpu_ = std::make_shared<Runtime>(open_device({"cpu"}),
                                       RuntimeOptions{checked.loader().cache().options()});
      cpu_->loader().add_host_plugins(checked.loader().host_plugins());
    } catch (const Error& error) {
      if (!is_of_device(error.fault()) || !wanted.empty()) throw;
    }
  }

  [[nodiscard]] std::string name() const { return cpu_ ? "cpu" : "interpreter"; }

  [[nodiscard]] Tensors operator()(const EnginePtr& engine, const Tensors& inputs) const {
    if (!cpu_) return interpret(engine->graph, engine->weights, inputs, seed_);
    Context context(std::make_shared<Model>(cpu_, engine, ModelOptions{.allows_code = true}));
    context.draws().restart(seed_);
    return run(context, inputs);
  }

 private:
  std::shared_ptr<Runtime> cpu_;
  uint64_t seed_;
};

class Search {
 public:
  Search(Context& context, const Reference& reference, double tolerance) {
    const OverlookOverflow overlook(context.queue());
    context.observe([&](const Inference& inference) {
      if (is_found_) return;
      const SavedState state(context);
      probe_kernels(context.queue(inference.device), inference, [&](const Probe& probe) {
        const Difference own = compare(probe.result, reference(probe.engine, probe.operands)[0]);
        const Suspect suspect{describe(probe.step.kernel, inference.sizes), probe.step.origins,
                              own.error, own.overflows};
        if (!worst_ || own.error > worst_->error) worst_ = suspect;
        is_found_ = own.error > tolerance;
        return !is_found_;
      });
    });
  }

  [[nodiscard]] const std::optional<Suspect>& suspect() const { return worst_; }

 private:
  std::optional<Suspect> worst_;
  bool is_found_ = false;
};

}  // namespace

Verdict verify(Context& context, const VerifyOptions& options) {
  const std::shared_ptr<Model>& model = context.shared_model();
  const EnginePtr engine = model->weights().engine();
  check(!engine->is_stripped(), "an engine without weights has no results to verify");
  if (model->ranks() > 1)
    fail(Fault::Unsupported,
         "one rank has no results of its own to verify: verify the engine for a single rank");
  const Reference reference(model->runtime(), options, context.draws().seed());
  const Tensors inputs = context.read_inputs();
  Context first(model);
  imitate(context, first);
  const Tensors actual = run(first, inputs);
  const Tensors expected = options.expected ? *options.expected : reference(engine, inputs);

  Verdict verdict{options.expected ? "expected" : reference.name(), {}};
  bool is_finite = true;
  for (size_t i = 0; i < actual.size(); ++i) {
    check(actual[i].type == expected[i].type ||
              (is_float(actual[i].type) && is_float(expected[i].type)),
          "the output '{}' is {}, but is expected as {}", model->engine().graph.outputs()[i].name,
          actual[i].type, expected[i].type);
    const Difference difference = compare(actual[i], expected[i]);
    verdict.errors.push_back(difference.error);
    verdict.is_right = verdict.is_right && difference.error <= options.tolerance;
    is_finite = is_finite && difference.is_finite;
  }
  if (verdict.is_right && is_finite) return verdict;

  // Both devices overflow alike in a narrow type, so agreeing on an infinity proves nothing.
  Context second(model);
  imitate(context, second);
  set_inputs(second, inputs);
  const std::optional<Suspect> suspect = Search(second, reference, options.tolerance).suspect();
  verdict.is_right = verdict.is_right && !(suspect && suspect->overflows);
  if (!verdict.is_right) verdict.suspect = suspect;
  return verdict;
}

}  // namespace ingot::runtime
