#include "runtime/constants.h"

#include <ranges>

#include "runtime/random_weights.h"

namespace ingot::runtime {

using jit::Space;

/// Constants that inferences read stay. Those that only lead to them pass through a scratch arena,
/// one after another, so loading needs little more memory than running.
class Constants::Loader {
 public:
  Loader(Constants& constants, const jit::Plan& plan)
      : constants_(constants),
        plan_(plan),
        device_(constants.runtime_.device()),
        queue_(device_.make_queue({})),
        addresses_(plan.buffers.size()),
        states_(plan.buffers.size(), State::Unwanted) {}

  std::vector<Address> load() && {
    find_what_is_there();
    const std::vector<size_t> staying = allocate_staying();
    const jit::Binding binding =
        lay_out(plan_, needed_steps(), {}, [&](size_t i) { return states_[i] == State::Passing; });
    Scratch scratch(constants_.runtime_, *queue_);
    scratch.reserve(binding);
    for (size_t i = 0; i < states_.size(); ++i) {
      if (states_[i] == State::Passing) addresses_[i] = scratch.arena() + binding.offsets[i];
    }
    for (const size_t i : staying) upload_if_weight(i);
    for (const jit::BoundStep& step : binding.steps) {
      for (const size_t i : step.step->buffers) upload_if_weight(i);
      queue_->launch(scratch.launch(step, addresses_));
    }
    finish(*queue_);
    constants_.allocations_.push_back(std::move(memory_));
    for (const size_t i : staying) constants_.resident_[plan_.buffers[i].contents] = addresses_[i];
    return std::move(addresses_);
  }

 private:
  enum class State : uint8_t { Unwanted, Ready, Staying, Passing };

  void find_what_is_there() {
    for (size_t i = 0; i < plan_.buffers.size(); ++i) {
      const jit::Buffer& buffer = plan_.buffers[i];
      if (buffer.space == Space::Weight && device_.reads_host_memory() && weight(i).has_data()) {
        addresses_[i] = address_of(weight(i).data.bytes.data());
        states_[i] = State::Ready;
      } else if (buffer.is_constant() && constants_.resident_.contains(buffer.contents)) {
        addresses_[i] = constants_.resident_.at(buffer.contents);
        states_[i] = State::Ready;
      }
    }
  }

  std::vector<size_t> allocate_staying() {
    std::vector<size_t> staying;
    int64_t bytes = 0;
    for (const jit::Step& step : plan_.steps) {
      for (const size_t i : step.buffers) {
        if (!plan_.buffers[i].is_constant() || states_[i] != State::Unwanted) continue;
        states_[i] = State::Staying;
        addresses_[staying.emplace_back(i)] = bytes;
        bytes += round_up(plan_.buffers[i].bytes().constant(), jit::kAlignment);
      }
    }
    memory_ = device_.allocate(bytes);
    for (const size_t i : staying) addresses_[i] += memory_.address;
    return staying;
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
    return constants_.engine_.weights[plan_.buffers[buffer].index];
  }

  void upload_if_weight(size_t i) {
    if (plan_.buffers[i].space != Space::Weight || states_[i] == State::Ready) return;
    states_[i] = State::Ready;
    if (weight(i).has_data()) return queue_->upload_in_bulk(addresses_[i], weight(i).data.bytes);
    invent_weight(weight(i), plan_.buffers[i].index, [&](int64_t offset, Bytes bytes) {
      queue_->upload_in_bulk(addresses_[i] + offset, bytes);
    });
  }

  Constants& constants_;
  const jit::Plan& plan_;
  Device& device_;
  Allocation memory_;
  std::unique_ptr<Queue> queue_;
  std::vector<Address> addresses_;
  std::vector<State> states_;
};

std::vector<Address> Constants::prepare(const jit::Plan& plan) {
  return Loader(*this, plan).load();
}

int64_t Constants::bytes() const {
  int64_t total = 0;
  for (const Allocation& allocation : allocations_) total += allocation.bytes;
  return total;
}

}  // namespace ingot::runtime
