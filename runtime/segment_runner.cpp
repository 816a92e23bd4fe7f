#include "runtime/segment_runner.h"

#include <utility>

namespace ingot::runtime {

bool SegmentRunner::take_sizes(const ir::Names& names, const ir::SymValues& sizes) {
  bool differs = false;
  for (const std::string& name : names) {
    const int64_t value = sizes.at(name);
    differs = std::exchange(sizes_[name], value) != value || differs;
  }
  return differs;
}

const Inference& SegmentRunner::prepare(const ir::SymValues& sizes,
                                        const std::vector<Address>& inputs,
                                        const std::vector<Address>& outputs) {
  const jit::Segment& segment = model_.script()->segments[index_];
  // Whatever fails here leaves nothing stale behind.
  std::unique_ptr<Inference> now = std::move(inference_);
  const bool is_shifted = take_sizes(segment.shifting, sizes);
  if (take_sizes(segment.shaping, sizes)) now.reset();
  recurs_ = now && !is_shifted;
  if (!now) {
    now = bind_inference(model_, sizes_, index_);
  } else if (is_shifted) {
    now->sizes = sizes_;
    for (jit::BoundStep& step : now->binding.steps) {
      jit::BoundStep shifted = bind_step(*step.step, *step.program, sizes_);
      step.scalars = std::move(shifted.scalars);
      step.maps = std::move(shifted.maps);
    }
  }
  scratch_.reserve(now->binding);
  std::vector<Address> addresses = concatenated(inputs, outputs);
  addresses.insert(addresses.end(), {scratch_.arena(), scratch_.counters()});
  recurs_ = recurs_ && addresses == addresses_;
  is_recorded_ = is_recorded_ && recurs_;
  if (!recurs_) place(*now, inputs, outputs, scratch_);
  addresses_ = std::move(addresses);
  inference_ = std::move(now);
  return *inference_;
}

void SegmentRunner::launch() {
  constexpr size_t kFewestRecorded = 4;
  if (!recurs_ || inference_->launches.size() < kFewestRecorded) {
    for (const Launch& launch : inference_->launches) queue_.launch(launch);
    return;
  }
  if (!is_recorded_) recording_ = queue_.record(inference_->launches, std::move(recording_));
  is_recorded_ = true;
  queue_.replay(*recording_);
}

}  // namespace ingot::runtime
