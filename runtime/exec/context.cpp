#include "runtime/exec/context.h"

#include <utility>
#include "ir/interpreter/interpreter.h"
#include "runtime/exec/model.h"
#include "support/error.h"
#include "support/log.h"
#include "support/ranges.h"

namespace ingot::runtime {

Context::Context(std::shared_ptr<Model> model, std::optional<void*> stream)
    : model_(std::move(model)),
      graph_(model_->engine().graph),
      state_{*model_, make_device_states(model_->runtime(), stream)},
      guard_(model_->weights().guard(queue())),
      ports_(model_->engine(), model_->schedule(), state_.devices),
      executor_(state_, ports_) {}

Context::~Context() {
  for (const DeviceState& device : state_.devices) wait_quietly(*device.queue);
  if (const jit::Hazard* unheard = queue().faults().first())
    log(LogLevel::Warning, "an inference that nothing waited for failed: {}", unheard->message);
  guard_->end();
}

void Context::configure(const ContextOptions& options) {
  const size_t count = model_->engine().profiles.size();
  check(!options.profile || *options.profile < count,
        "there is no profile {}: the engine has {}, numbered from 0", options.profile.value_or(0),
        count);
  state_.options = options;
  executor_.reconsider();
  follow_profile(options.profile ? options.profile : matching_profile());
}

void Context::borrow_scratch(std::optional<Allocation> memory) {
  check(!memory || memory->address % jit::kAlignment == 0,
        "scratch memory must start at a multiple of {} bytes", jit::kAlignment);
  state_.devices[0].scratch.borrow(std::move(memory));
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
    state_.devices[0].scratch.reserve(most.scratch, most.counters);
  } catch (const Error& error) {
    log(LogLevel::Info, "cannot get ready for all of profile {}: {}", *index, error.what());
  }
}

Weights::Use Context::begin() {
  Weights::Use weights = model_->weights().use(*guard_);
  state_.constants = weights.constants.get();
  queue().faults().set_weights_made_up(weights.constants->are_made_up());
  state_.is_captured = queue().is_captured();
  state_.stats = {};
  ports_.fetch_inputs();
  if (!ports_.are_placed()) {
    state_.given_sizes = ports_.sizes();
    if (!options().profile) follow_profile(matching_profile());
  }
  return weights;
}

void Context::enqueue() {
  const Range range("enqueue");
  if (options().fails_early && queue().faults().first() != nullptr) wait();
  ports_.set_written(false);
  const Weights::Use weights = begin();
  executor_.run();
  ports_.deliver_outputs();
  if (state_.is_captured) {
    queue().retire(weights.constants);
    state_.devices[0].scratch.keep_for_capture();
    state_.devices[0].spare_scratch.keep_for_capture();
    ports_.keep_for_capture();
  }
  ports_.set_written(true);
}

void Context::observe(const Observer& observer) {
  const InferenceStats last = state_.stats;
  const Weights::Use weights = begin();
  const SavedState state(*this);
  executor_.run(observer);
  state_.stats = last;
}

void Context::wait() {
  try {
    executor_.wait();
    executor_.expect_sound_ranks();
    queue().faults().report();
  } catch (...) {
    ports_.set_written(false);
    throw;
  }
}

void Context::expect_sound() {
  executor_.expect_sound_ranks();
  if (queue().faults().first() != nullptr) wait();
}

const Result& Context::result(std::string_view name) {
  const Result& placed = ports_.result(name);
  const size_t index = graph_.output_index(name);
  if (!executor_.is_bounded(index)) return placed;
  wait();
  Result shaped = placed;
  shaped.shape = executor_.learn_shape(index);
  // The app may still point at the shape that it was given for this inference.
  if (shaped_[index] != shaped) shaped_[index] = std::move(shaped);
  return shaped_[index];
}

bool Context::has_bounded_output() const {
  return std::ranges::any_of(count_up(0, std::ssize(graph_.outputs())),
                             [&](int64_t i) { return executor_.is_bounded(i); });
}

ir::Tensor Context::read_output(std::string_view name) {
  const Result& output = result(name);
  wait();
  return download(queue(output.device), output);
}

std::vector<ir::Tensor> Context::read_inputs() {
  std::ignore = ports_.sizes();  // It fails for one that is missing.
  return transformed(count_up(0, std::ssize(graph_.inputs())),
                     [&](int64_t i) { return ports_.read_input(i); });
}

int64_t Context::device_bytes() const {
  int64_t bytes = ports_.bytes() + executor_.bytes();
  for (const DeviceState& device : state_.devices) bytes += device.bytes();
  return bytes;
}

SavedState::SavedState(Context& context) : context_(context) {
  for (const DeviceTensor& state : context.ports().state()) {
    context.queue(state.device)
        .download(saved_.emplace_back(state, state.memory.bytes).second, state.memory.address);
  }
}

SavedState::~SavedState() {
  try {
    for (const auto& [state, bytes] : saved_) {
      context_.queue(state.device).follow(context_.queue());
      context_.queue(state.device).upload(state.memory.address, bytes);
    }
  } catch (const std::exception& error) {
    log(LogLevel::Warning, "{}", error.what());
  }
}

}  // namespace ingot::runtime
