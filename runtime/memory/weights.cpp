#include <ranges>
#include <utility>

#include "ir/engine/weights.h"
#include "runtime/device/slicing.h"
#include "runtime/memory/scratch.h"
#include "runtime/memory/weights.h"
#include "support/error.h"

namespace ingot::runtime {

using jit::Space;

/// Constants that inferences read stay. Those that only lead to them pass through a scratch arena,
/// one after another, so loading needs little more memory than running.
class Constants::Loader {
 public:
  Loader(Constants& constants, const LoadedPlan& loaded)
      : constants_(constants),
        runtime_(loaded.runtime()),
        own_(constants.devices_[&runtime_]),
        plan_(loaded.plan()),
        kernels_(*loaded.generic().kernels),
        queue_(runtime_.device().make_queue({})),
        scratch_(runtime_, *queue_),
        addresses_(plan_.buffers.size()),
        states_(plan_.buffers.size(), State::Unwanted) {
    queue_->faults().set_weights_made_up(constants.are_made_up());
  }

  /// Whatever happened, no work may outlive the memory.
  ~Loader() { wait_quietly(*queue_); }
  Loader(const Loader&) = delete;
  Loader& operator=(const Loader&) = delete;

  void load() {
    find_what_is_there();
    const auto [resident, streamed] = choose_staying();
    assign(resident, runtime_.allocate(bytes_of(resident)));
    assign(streamed, runtime_.device().allocate_on_host(bytes_of(streamed)));
    fill(concatenated(resident, streamed));

    constants_.allocations_ = concatenated(constants_.allocations_, memory_);
    own_.bytes += bytes_of(resident);
    constants_.device_bytes_ += bytes_of(resident);
    constants_.streamed_bytes_ += bytes_of(streamed);
    for (const size_t i : resident) own_.places[plan_.buffers[i].contents] = {addresses_[i]};
    for (const size_t i : streamed) own_.places[plan_.buffers[i].contents] = {addresses_[i], true};
  }

 private:
  enum class State : uint8_t { Unwanted, Ready, Staying, Passing };
  using Buffers = std::vector<size_t>;

  void find_what_is_there() {
    for (size_t i = 0; i < plan_.buffers.size(); ++i) {
      const jit::Buffer& buffer = plan_.buffers[i];
      if (buffer.space == Space::Weight && runtime_.device().reads_host_memory() &&
          weight(i).has_data())
        own_.places[buffer.contents] = {address_of(weight(i).data.bytes.data())};
      if (buffer.is_constant() && own_.places.contains(buffer.contents)) {
        addresses_[i] = own_.places.at(buffer.contents).address;
        states_[i] = State::Ready;
      }
    }
  }

  /// Those on the device, and those on the host. The largest get the budget, which keeps the window
  /// small.
  std::pair<Buffers, Buffers> choose_staying() {
    Buffers wanted;
    for (const jit::Step& step : plan_.steps) {
      for (const size_t i : step.buffers) {
        if (!plan_.buffers[i].is_constant() || states_[i] != State::Unwanted) continue;
        states_[wanted.emplace_back(i)] = State::Staying;
      }
    }
    int64_t room = constants_.budget_ - own_.bytes;
    if (bytes_of(wanted) <= room || runtime_.device().reads_host_memory()) return {wanted, {}};
    std::ranges::stable_sort(wanted, std::greater(),
                             [&](size_t i) { return footprint(plan_.buffers[i]); });
    Buffers resident;
    Buffers streamed;
    for (const size_t i : wanted) {
      const bool fits = footprint(plan_.buffers[i]) <= room;
      (fits ? resident : streamed).push_back(i);
      if (fits) room -= footprint(plan_.buffers[i]);
    }
    return {resident, streamed};
  }

  [[nodiscard]] int64_t bytes_of(const Buffers& buffers) const {
    int64_t bytes = 0;
    for (const size_t i : buffers) bytes += footprint(plan_.buffers[i]);
    return bytes;
  }

  void assign(const Buffers& buffers, Allocation memory) {
    Address next = memory_.emplace_back(std::move(memory)).address;
    for (const size_t i : buffers)
      addresses_[i] = std::exchange(next, next + footprint(plan_.buffers[i]));
  }

  void fill(const Buffers& staying) {
    const jit::Binding binding =
        lay_out(plan_, needed_steps(), {}, [&](size_t i) { return states_[i] == State::Passing; });
    scratch_.reserve(binding.arena_bytes, binding.counter_bytes);
    for (size_t i = 0; i < states_.size(); ++i) {
      if (states_[i] == State::Passing) addresses_[i] = scratch_.arena() + binding.offsets[i];
    }
    Stage stage("load weights", std::ssize(staying) + std::ssize(binding.steps));
    for (const size_t i : staying) {
      upload_if_weight(i);
      stage.advance();
    }
    for (const jit::BoundStep& step : binding.steps) {
      for (const size_t i : step.step->buffers) upload_if_weight(i);
      launch_in_slices(*queue_, scratch_.launch(step, kernels_, addresses_),
                       runtime_.device().target());
      stage.advance();
    }
    finish(*queue_);
  }

  std::vector<jit::BoundStep> needed_steps() {
    std::vector<jit::BoundStep> steps = bind_steps(plan_.preparation, {});
    std::vector<jit::BoundStep> needed;
    for (const jit::BoundStep& step : std::views::reverse(steps)) {
      const auto is_missing = [&](const codegen::Store& store) {
        return states_[step.step->buffers[store.address.buffer]] >= State::Staying;
      };
      if (std::ranges::none_of(step.step->kernel.stores, is_missing)) continue;
      needed.push_back(step);
      for (const size_t i : step.step->buffers) {
        if (states_[i] == State::Unwanted) states_[i] = State::Passing;
      }
    }
    std::ranges::reverse(needed);
    return needed;
  }

  [[nodiscard]] const ir::Tensor& weight(size_t buffer) const {
    return constants_.engine_->weights[plan_.buffers[buffer].index];
  }

  void upload_if_weight(size_t i) {
    if (plan_.buffers[i].space != Space::Weight || states_[i] == State::Ready) return;
    states_[i] = State::Ready;
    Address next = addresses_[i];
    const auto upload = [&](Bytes piece) {
      queue_->upload_in_bulk(std::exchange(next, next + piece.size()), piece);
    };
    if (weight(i).has_data()) return for_each_piece(weight(i).data.bytes, upload);
    invent_weight(weight(i), plan_.buffers[i].index,
                  [&](Bytes bytes) { for_each_piece(bytes, upload); });
  }

  Constants& constants_;
  Runtime& runtime_;
  OnDevice& own_;
  const jit::Plan& plan_;
  const Kernels& kernels_;
  std::vector<Allocation> memory_;
  std::unique_ptr<Queue> queue_;
  Scratch scratch_;
  std::vector<Address> addresses_;
  std::vector<State> states_;
};

int64_t Constants::bytes_on(const Runtime& runtime) {
  const std::scoped_lock lock(mutex_);
  return devices_[&runtime].bytes;
}

std::shared_ptr<const Placement> Constants::place(const LoadedPlan& plan) {
  const std::scoped_lock lock(mutex_);
  std::shared_ptr<const Placement>& known = placements_[&plan];
  if (known) return known;
  Loader(*this, plan).load();

  const std::vector<jit::Buffer>& buffers = plan.plan().buffers;
  Placement placement{std::vector<Placement::Place>(buffers.size())};
  for (const jit::Step& step : plan.plan().steps) {
    int64_t fetched = 0;
    for (const size_t i : step.buffers) {
      if (buffers[i].is_constant())
        placement.places[i] = devices_[&plan.runtime()].places.at(buffers[i].contents);
      if (placement.places[i].is_streamed) fetched += footprint(buffers[i]);
    }
    placement.window_bytes = std::max(placement.window_bytes, fetched);
  }
  return known = std::make_shared<const Placement>(std::move(placement));
}

void Weights::Guard::end() {
  const std::scoped_lock lock(mutex_);
  constants_.reset();
  queue_ = nullptr;
}

void Weights::load(std::shared_ptr<const ir::Engine> engine, const WeightOptions& options,
                   const std::vector<const LoadedPlan*>& plans) {
  expect_values(*engine, options);
  auto constants = std::make_shared<Constants>(engine, options.budget);
  for (const LoadedPlan* plan : plans) constants->place(*plan);
  {
    const std::scoped_lock lock(mutex_);
    engine_ = std::move(engine);
    options_ = options;
    constants_.swap(constants);
  }
  revoke_guards();
}

void Weights::unload() {
  if (const std::scoped_lock lock(mutex_); !std::exchange(constants_, nullptr)) return;
  revoke_guards();
}

void Weights::revoke_guards() {
  std::unique_lock lock(mutex_);
  const auto guards = transformed(guards_, [](const std::weak_ptr<Guard>& x) { return x.lock(); });
  lock.unlock();
  for (const std::shared_ptr<Guard>& guard : guards) {
    if (!guard) continue;
    const std::scoped_lock held(guard->mutex_);
    if (guard->queue_ != nullptr) guard->queue_->retire(std::exchange(guard->constants_, nullptr));
  }
}

std::shared_ptr<Weights::Guard> Weights::guard(Queue& queue) {
  auto guard = std::make_shared<Guard>(queue);
  const std::scoped_lock lock(mutex_);
  std::erase_if(guards_, [](const std::weak_ptr<Guard>& x) { return x.expired(); });
  guards_.push_back(guard);
  return guard;
}

Weights::Use Weights::use(Guard& guard) {
  std::unique_lock lock(guard.mutex_);
  if (!guard.constants_) guard.constants_ = constants();
  check(guard.constants_ != nullptr,
        "the model's weights are not loaded: reload or refit them first");
  return {std::move(lock), guard.constants_};
}

std::shared_ptr<const ir::Engine> Weights::engine() {
  const std::scoped_lock lock(mutex_);
  return engine_;
}

WeightOptions Weights::options() {
  const std::scoped_lock lock(mutex_);
  return options_;
}

std::shared_ptr<Constants> Weights::constants() {
  const std::scoped_lock lock(mutex_);
  return constants_;
}

void expect_values(const ir::Engine& engine, const WeightOptions& options) {
  check(options.are_random || !engine.is_stripped(),
        "the engine was built without its weights: refit it with them, or time it with random "
        "weights");
}

}  // namespace ingot::runtime
