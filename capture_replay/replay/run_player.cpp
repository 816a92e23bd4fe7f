// The calls that run engines.
#include <cmath>

#include "capture_replay/replay/devices.h"
#include "capture_replay/replay/lender.h"
#include "capture_replay/replay/scene.h"
#include "support/text.h"

namespace ingot::replay {
namespace {

/// For outputs that other kernels or other hardware have made.
constexpr double kTolerance = 1e-2;

struct PlayedRuntime : Machine {
  std::optional<Options> tactics{};  ///< Nothing if they are not those of the last inference.
  int64_t era = 0;                   ///< It counts their changes.
};

struct PlayedModel {
  std::shared_ptr<PlayedRuntime> runtime;
  Model model;
  bool is_invented;
  bool has_state;  ///< An inference depends on those before it.
};

struct PlayedContext {
  std::shared_ptr<PlayedModel> model;
  Lender lender;
  Context context;
  bool has_missed_runs;
  bool has_run = false;
  std::set<std::string> invented{};                     ///< Of its inputs.
  std::optional<std::pair<Options, int64_t>> choice{};  ///< Its strategy, and its tactics' era.

  [[nodiscard]] bool is_faithful() const {
    return !model->is_invented && invented.empty() && !(model->has_state && has_missed_runs);
  }
};

bool has_state(const Engine& engine) {
  const Field report = read_report(engine.describe());
  const auto is_aliased = [&](const Port& port) { return report["aliases"].has(port.name); };
  return std::ranges::any_of(engine.outputs(), is_aliased) ||
         std::ranges::any_of(report.items("nodes"),
                             [](const Field& x) { return x.string("op") == "draw"; });
}

/// In the Euclidean norm. It is infinite if they differ in what is not finite.
double relative_error(const Array& actual, const ir::Tensor& expected) {
  const std::vector<double> ours = actual.to_vector<double>();
  const auto theirs = Array::convert(view_of(expected), INGOT_FLOAT64).to_vector<double>();
  double off = 0;
  double whole = 0;
  for (size_t i = 0; i < ours.size(); ++i) {
    if (std::isfinite(ours[i]) && std::isfinite(theirs[i])) {
      off += (ours[i] - theirs[i]) * (ours[i] - theirs[i]);
      whole += theirs[i] * theirs[i];
    } else if (ours[i] != theirs[i] && !(std::isnan(ours[i]) && std::isnan(theirs[i]))) {
      return HUGE_VAL;
    }
  }
  return off == 0 ? 0 : std::sqrt(off / whole);
}

class RunPlayer {
 public:
  explicit RunPlayer(Scene& scene) : scene_(scene), trace_(scene.trace) {}

  void plan(const Call& call) { ingot::plan(scene_.engines.of(call).engine, call.options()); }

  void create_runtime(const Call& call) {
    Settings settings = scene_.settings;
    settings.notice = [&](const std::string& message) { scene_.notice(message); };
    runtimes_.make(call,
                   std::make_shared<PlayedRuntime>(PlayedRuntime{open_machine(call, settings)}));
  }

  void set_tactics(const Call& call) {
    PlayedRuntime& played = *runtimes_.of(call);
    played.tactics.reset();
    played.runtime.set_tactics(call.options());
  }

  void load(const Call& call) {
    const std::shared_ptr<PlayedRuntime>& runtime = runtimes_.of(call);
    const auto& [engine, is_invented] = scene_.engines.of(call);
    if (read_report(engine.describe())["ranks"].integer() > 1) {
      scene_.notice(
          "an engine for several ranks is built again but not run, since the others are not here");
      throw PassOver();
    }
    Model model = runtime->runtime.load(engine, loading_options(call, scene_.settings));
    models_.make(call, std::make_shared<PlayedModel>(
                           PlayedModel{runtime, std::move(model), is_invented, has_state(engine)}));
  }

  void prepare(const Call& call) { model_of(call).prepare(shapes_of(call)); }
  void needs(const Call& call) { std::ignore = model_of(call).needs(shapes_of(call)); }
  void unload_weights(const Call& call) { model_of(call).unload_weights(); }
  void reload_weights(const Call& call) { model_of(call).reload_weights(call.options()); }

  void refit(const Call& call) {
    model_of(call).refit(scene_.engines.of(call).engine);
    models_.of(call)->is_invented = scene_.engines.of(call).is_invented;
  }

  void create_context(const Call& call) {
    const std::shared_ptr<PlayedModel>& model = models_.of(call);
    Context context(model->model);
    context.configure({{"seed", seed_of(call)}});
    contexts_.make(call, std::make_unique<PlayedContext>(PlayedContext{
                             model, Lender(model->runtime->runtime, trace_.most_bytes()),
                             std::move(context), scene_.log.dropped() > 0}));
  }

  /// The app's stream is gone, and any device can do without. Only a refusal is worth repeating.
  void create_context_on_stream(const Call& call) {
    if (call.result && !call.has_succeeded()) std::ignore = Context(model_of(call), nullptr);
    create_context(call);
  }

  void configure(const Call& call) {
    played(call).choice.reset();
    context_of(call).configure(call.options());
  }

  void set_profiler(const Call& call) {
    const auto ignore = [](const char*, std::span<const char* const>, double) {};
    context_of(call).set_profiler(call.arguments.flag("callback") ? Context::Profiler(ignore)
                                                                  : nullptr);
  }

  void set_scratch(const Call& call) {
    const int64_t capacity = capacity_of(call);
    context_of(call).set_scratch(
        played(call).lender.lend("scratch", call.arguments["address"], capacity), capacity);
  }

  void bind_output(const Call& call) {
    const int64_t capacity = capacity_of(call);
    void* memory =
        played(call).lender.lend("output " + name_of(call), call.arguments["address"], capacity);
    context_of(call).bind_output(name_of(call), memory, capacity);
  }

  void set_output(const Call& call) {
    const ir::Tensor outline = outline_of(call.arguments["tensor"]);
    const std::string name = name_of(call);
    context_of(call).set_output(
        name, is_lent(call) ? played(call).lender.lend("output " + name, call.arguments, outline)
                            : view_of(outline));
  }

  void set_input(const Call& call) {
    PlayedContext& self = played(call);
    const std::string name = name_of(call);
    const ir::Tensor tensor = trace_.tensor(call.arguments["tensor"], Role::Data, name);
    const TensorView view =
        is_lent(call) ? self.lender.lend("input " + name, call.arguments, tensor) : view_of(tensor);
    self.context.set_input(name, view);
    if (view.memory == INGOT_DEVICE && view.data != nullptr)
      self.lender.fill("input " + name, tensor);
    self.invented.erase(name);
    if (!has_values(call.arguments["tensor"])) self.invented.insert(name);
  }

  void enqueue(const Call& call) {
    PlayedContext& self = ready(call);
    if (call.has_result("specialized")) choose_kernels(self, *call.result);
    self.context.enqueue();
    if (!call.result) return self.context.wait();
    self.has_missed_runs = self.has_missed_runs || call.result->flag("captured");
    if (!self.invented.empty()) scene_.notice("the trace has no data, so seeded inputs stand in");
    for (const Field& output : call.result->items("outputs"))
      compare(self, output["name"].string(), output["tensor"], call.result->string("kernels"));
  }

  void tune(const Call& call) {
    played(call).model->runtime->tactics.reset();
    ready(call).context.tune(call.options());
  }

  void bench(const Call& call) { ready(call).context.bench(call.options()); }

  void verify(const Call& call) {
    PlayedContext& self = ready(call);
    const auto expected = transformed(call.arguments.items("expected"), [&](const Field& x) {
      return trace_.tensor(x, Role::Data, "");
    });
    const bool agrees =
        read_report(self.context.verify(transformed(expected, view_of), call.options())).flag("ok");
    if (call.has_result("agrees") && self.is_faithful() && agrees != call.result->flag("agrees"))
      throw Differs(agrees ? "the outputs now agree with the reference"
                           : "the outputs no longer agree with the reference");
  }

  void output_shape(const Call& call) { context_of(call).output_shape(name_of(call)); }
  void wait(const Call& call) { after_run(call).wait(); }
  void read_output(const Call& call) { after_run(call).output(name_of(call)); }
  void get_output(const Call& call) { after_run(call).output_on_device(name_of(call)); }

  void destroy_runtime(const Call& call) { runtimes_.destroy(call); }
  void destroy_model(const Call& call) { models_.destroy(call); }
  void destroy_context(const Call& call) { contexts_.destroy(call); }

 private:
  Model& model_of(const Call& call) { return models_.of(call)->model; }
  PlayedContext& played(const Call& call) { return *contexts_.of(call); }
  Context& context_of(const Call& call) { return played(call).context; }
  static std::string name_of(const Call& call) { return call.arguments["name"].string(); }

  /// Dense memory stands in for a CUDA array, but would not be refused as that was.
  static bool is_lent(const Call& call) {
    if (call.arguments.flag("array") && !call.has_succeeded()) throw PassOver();
    return call.arguments.has("address");
  }

  static Shapes shapes_of(const Call& call) {
    Shapes shapes;
    for (const Field& input : call.arguments.items("shapes"))
      shapes[input["name"].string()] = input["shape"].integers();
    return shapes;
  }

  /// An app may claim any capacity. The context's own memory stands in for an absurd one.
  [[nodiscard]] int64_t capacity_of(const Call& call) const {
    const int64_t capacity = call.arguments["capacity"].integer();
    if (capacity < 0 || capacity > trace_.most_bytes()) throw PassOver();
    return capacity;
  }

  /// With what the app's device memory held.
  PlayedContext& ready(const Call& call) {
    PlayedContext& self = played(call);
    for (const Field& input : call.arguments.items("inputs")) {
      const std::string name = input["name"].string();
      self.lender.fill("input " + name, trace_.tensor(input["tensor"], Role::Data, name));
      self.invented.erase(name);
    }
    self.has_run = true;
    return self;
  }

  /// The inference that the call asks about may have been dropped.
  Context& after_run(const Call& call) {
    if (scene_.log.dropped() > 0 && !played(call).has_run) throw PassOver();
    return context_of(call);
  }

  void choose_kernels(PlayedContext& self, const Field& inference) const {
    PlayedRuntime& runtime = *self.model->runtime;
    if (Options tactics = tactics_of(inference, trace_); runtime.tactics != tactics) {
      runtime.runtime.set_tactics(tactics);
      runtime.tactics = std::move(tactics);
      ++runtime.era;
    }
    if (const std::pair choice(strategy_of(inference), runtime.era); self.choice != choice) {
      self.context.configure(choice.first);
      self.choice = choice;
    }
  }

  void compare(PlayedContext& self, const std::string& name, const Field& recorded,
               const std::string& kernels) {
    const bool has_all = has_values(recorded) && self.is_faithful();
    const ir::Tensor outline = outline_of(recorded);
    const TensorView placed = self.context.output_on_device(name);
    const Shape shape = has_all ? placed.shape : self.context.output_shape(name);
    const auto fits = [](int64_t size, int64_t was) {
      return size == INGOT_DYNAMIC || size == was;
    };
    if (placed.type != static_cast<ingot_type>(outline.type) ||
        !std::ranges::equal(shape, outline.shape, fits)) {
      throw Differs(fmt::format("the output '{}' was {} [{}], and is now {} [{}]", name,
                                outline.type, join(outline.shape), ingot_type_name(placed.type),
                                join(placed.shape)));
    }
    if (!has_all) return;

    const ir::Tensor expected = trace_.tensor(recorded, Role::Data, name);
    const Array actual = self.context.output(name);
    if (std::ranges::equal(actual.bytes(), expected.data.bytes)) {
      ++scene_.outcome.equal_outputs;
      return;
    }
    const bool must_be_equal =
        self.model->runtime->is_as_recorded &&
        read_report(self.context.describe()).string("kernels_checksum") == kernels;
    const double error = is_code(expected.type) ? HUGE_VAL : relative_error(actual, expected);
    if (must_be_equal || error > kTolerance) {
      throw Differs(
          fmt::format("the output '{}' differs, by a relative error of {:.2g}{}", name, error,
                      must_be_equal ? ", although its kernels and hardware are the same" : ""));
    }
    ++scene_.outcome.close_outputs;
  }

  Scene& scene_;
  const Trace& trace_;
  Handles<std::shared_ptr<PlayedRuntime>> runtimes_{"runtime"};
  Handles<std::shared_ptr<PlayedModel>> models_{"model"};
  Handles<std::unique_ptr<PlayedContext>> contexts_{"context"};
};

}  // namespace

Handlers run_handlers(Scene& scene) {
  const auto self = std::make_shared<RunPlayer>(scene);
  return {{"engine_plan", handler(self, &RunPlayer::plan)},
          {"runtime_create", handler(self, &RunPlayer::create_runtime)},
          {"runtime_create_with_allocator", handler(self, &RunPlayer::create_runtime)},
          {"runtime_set_tactics", handler(self, &RunPlayer::set_tactics)},
          {"runtime_destroy", handler(self, &RunPlayer::destroy_runtime)},
          {"model_load", handler(self, &RunPlayer::load)},
          {"model_prepare", handler(self, &RunPlayer::prepare)},
          {"model_needs", handler(self, &RunPlayer::needs)},
          {"model_refit", handler(self, &RunPlayer::refit)},
          {"model_unload_weights", handler(self, &RunPlayer::unload_weights)},
          {"model_reload_weights", handler(self, &RunPlayer::reload_weights)},
          {"model_destroy", handler(self, &RunPlayer::destroy_model)},
          {"context_create", handler(self, &RunPlayer::create_context)},
          {"context_create_on_stream", handler(self, &RunPlayer::create_context_on_stream)},
          {"context_configure", handler(self, &RunPlayer::configure)},
          {"context_set_scratch", handler(self, &RunPlayer::set_scratch)},
          {"context_set_profiler", handler(self, &RunPlayer::set_profiler)},
          {"context_set_input", handler(self, &RunPlayer::set_input)},
          {"context_set_output", handler(self, &RunPlayer::set_output)},
          {"context_output_shape", handler(self, &RunPlayer::output_shape)},
          {"context_bind_output", handler(self, &RunPlayer::bind_output)},
          {"context_enqueue", handler(self, &RunPlayer::enqueue)},
          {"context_wait", handler(self, &RunPlayer::wait)},
          {"context_read_output", handler(self, &RunPlayer::read_output)},
          {"context_get_output", handler(self, &RunPlayer::get_output)},
          {"context_tune", handler(self, &RunPlayer::tune)},
          {"context_bench", handler(self, &RunPlayer::bench)},
          {"context_verify", handler(self, &RunPlayer::verify)},
          {"context_destroy", handler(self, &RunPlayer::destroy_context)}};
}

}  // namespace ingot::replay
