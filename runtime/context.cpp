#include "runtime/context.h"

#include <utility>
#include "ir/interpreter.h"
#include "runtime/needs.h"
#include "support/error.h"
#include "support/log.h"
#include "support/ranges.h"

namespace ingot::runtime {

Context::Context(std::shared_ptr<Model> model, std::optional<void*> stream)
    : model_(std::move(model)),
      graph_(model_->engine().graph),
      queue_(model_->runtime().device().make_queue(stream)),
      lease_(model_->weights().lease(*queue_)),
      workplace_{*model_, *queue_},
      ports_(model_->engine(), model_->runtime(), *queue_) {
  if (model_->script() != nullptr) {
    script_.emplace(workplace_);
  } else {
    straight_.emplace(workplace_, 0);
  }
}

Context::~Context() {
  wait_quietly(*queue_);
  if (const jit::Hazard* unheard = queue_->faults().first())
    log(LogLevel::Warning, "an inference that nothing waited for failed: {}", unheard->message);
  lease_->end();
}

void Context::configure(const ContextOptions& options) {
  const size_t count = model_->engine().profiles.size();
  check(!options.profile || *options.profile < count,
        "there is no profile {}: the engine has {}, numbered from 0", options.profile.value_or(0),
        count);
  workplace_.options = options;
  if (script_) script_->reconsider();
  if (straight_) straight_->reconsider();
  follow_profile(options.profile ? options.profile : matching_profile());
}

void Context::borrow_scratch(std::optional<Allocation> memory) {
  check(!memory || memory->address % jit::kAlignment == 0,
        "scratch memory must start at a multiple of {} bytes", jit::kAlignment);
  workplace_.scratch.borrow(std::move(memory));
  configure(options());
}

std::optional<size_t> Context::matching_profile() const {
  const std::vector<ir::Profile>& profiles = model_->engine().profiles;
  const DeviceTensors inputs = profiles.empty() ? DeviceTensors() : ports_.inputs();
  for (size_t i = 0; i < profiles.size(); ++i) {
    const auto holds = [&](const auto& range) {
      return range.second.holds(inputs[graph_.input_index(range.first)].shape);
    };
    if (std::ranges::all_of(profiles[i], holds)) return i;
  }
  return std::nullopt;
}

/// It is only a hint, so it is no error if it cannot be followed.
void Context::follow_profile(std::optional<size_t> index) {
  if (std::exchange(profile_, index) == index || !index) return;
  const ir::Profile& profile = model_->engine().profiles[*index];
  try {
    if (options().strategy != Strategy::None)
      model_->prepare(model_->engine().sizes_for(shapes_of(profile, &ir::ShapeRange::usual)));
    const Needs most = generic_needs(
        *model_, model_->engine().sizes_for(shapes_of(profile, &ir::ShapeRange::most)));
    workplace_.scratch.reserve(most.scratch, most.counters);
  } catch (const Error& error) {
    log(LogLevel::Info, "cannot get ready for all of profile {}: {}", *index, error.what());
  }
}

Weights::Use Context::begin() {
  Weights::Use weights = model_->weights().use(*lease_);
  workplace_.constants = weights.constants.get();
  queue_->faults().set_weights_made_up(weights.constants->are_made_up());
  workplace_.is_captured = queue_->is_captured();
  workplace_.account = {};
  ports_.fetch_inputs();
  return weights;
}

void Context::take_sizes() {
  workplace_.given_sizes = ports_.sizes();
  if (!options().profile) follow_profile(matching_profile());
}

const Inference& Context::prepare(StretchRunner& straight) {
  if (!ports_.are_placed()) {
    take_sizes();
    const ir::SymValues& sizes = workplace_.given_sizes;
    const std::vector<Result>& results =
        ports_.place_outputs(transformed(graph_.outputs(), [&](const ir::Output& output) {
          return evaluate(output.value->shape, sizes);
        }));
    straight.set(
        sizes, transformed(ports_.inputs(), [](const DeviceTensor& x) { return x.memory.address; }),
        transformed(results, [](const Result& x) { return x.address; }));
  }
  return straight.prepare();
}

/// Where an output goes can be decided only when its size is known, so each is copied there.
void Context::run(ScriptRunner& script) {
  if (workplace_.is_captured) {
    fail(Fault::Unsupported,
         "data steers this engine, so it cannot be captured into a graph: enqueue it outside the "
         "capture");
  }
  take_sizes();
  const DeviceTensors outputs = script.run(ports_.inputs());
  const std::vector<Result>& results = ports_.place_outputs(
      transformed(outputs, [](const DeviceTensor& output) { return output.shape; }));
  for (size_t i = 0; i < outputs.size(); ++i)
    queue_->copy(results[i].address, outputs[i].memory.address, results[i].dense_bytes());
}

void Context::enqueue() {
  const Range range("enqueue");
  if (options().fails_early && queue_->faults().first() != nullptr) wait();
  const Weights::Use weights = begin();
  ports_.set_written(false);
  if (script_) run(*script_);
  if (straight_) {
    prepare(*straight_);
    straight_->launch();
  }
  ports_.deliver_outputs();
  if (workplace_.is_captured) {
    queue_->retire(weights.constants);
    workplace_.scratch.keep_for_capture();
    ports_.keep_for_capture();
  }
  ports_.set_written(true);
}

void Context::observe(const Observer& observer) {
  const Account last = workplace_.account;
  const Weights::Use weights = begin();
  if (straight_) observer(prepare(*straight_));
  if (script_) {
    take_sizes();
    script_->run(ports_.inputs(), observer);
  }
  workplace_.account = last;
}

void Context::wait() {
  queue_->wait();
  if (queue_->faults().first() != nullptr) ports_.set_written(false);
  finish(*queue_);
}

ir::Tensor Context::read_output(std::string_view name) {
  const Result& result = ports_.result(name);
  wait();
  return download(*queue_, result);
}

std::vector<ir::Tensor> Context::read_inputs() {
  std::ignore = ports_.sizes();  // It fails for one that is missing.
  return transformed(count_up(0, std::ssize(graph_.inputs())),
                     [&](int64_t i) { return ports_.read_input(i); });
}

int64_t Context::device_bytes() const {
  return workplace_.scratch.bytes() + ports_.bytes() + (script_ ? script_->bytes() : 0);
}

}  // namespace ingot::runtime
