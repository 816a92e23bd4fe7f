#include "jit/schedule/estimate.h"

#include <cmath>
#include <list>

namespace ingot::jit {
namespace {

// Measured on an H100.
constexpr double kLaunchMicroseconds = 0.6;  ///< The part that PDL hides.
constexpr double kUsableBandwidth = 0.88;
constexpr double kCachedBytesPerClock = 26;  ///< For each SM.
constexpr int64_t kCostOfWriting = 3;        ///< To L2, beside reading.
/// A large L2 is in two halves, which each keep a copy of what their SMs read.
constexpr double kUsableCache = 0.6;

int64_t bytes_of_buffer(const Plan& plan, const Step& step, size_t i, const ir::SymValues& sizes) {
  const Buffer& buffer = plan.buffers[step.buffers[i]];
  return evaluate(min(buffer.bytes(), most_elements_touched(step.kernel, static_cast<int>(i)) *
                                          size_of(buffer.type)),
                  sizes);
}

double clocks_in_cache(const Plan& plan, const Step& step, const codegen::Target& target,
                       const ir::SymValues& sizes) {
  int64_t bytes = 0;
  for (size_t i = 0; i < step.buffers.size(); ++i)
    bytes += bytes_of_buffer(plan, step, i, sizes) *
             (step.kernel.buffers[i].is_written ? kCostOfWriting : 1);
  return static_cast<double>(bytes) /
         (kCachedBytesPerClock * static_cast<double>(target.processors));
}

/// An L2 that keeps the buffers that were used last.
class CacheModel {
 public:
  explicit CacheModel(double bytes) : capacity_(bytes) {}

  /// Gives how many of the bytes go to or come from DRAM.
  double touch(size_t buffer, double bytes, bool is_written) {
    double newer = 0;
    auto found = entries_.begin();
    for (; found != entries_.end() && found->buffer != buffer && newer < capacity_; ++found)
      newer += found->bytes;
    const bool is_known = found != entries_.end() && found->buffer == buffer;
    if (is_known) entries_.erase(found);
    entries_.push_front({buffer, bytes});
    // What is written takes the place of something, which may have to be written out.
    const double room = is_written ? capacity_ / 2 : is_known ? capacity_ - newer : 0;
    return bytes - std::clamp(std::min(room, 2 * room - bytes), 0.0, bytes);
  }

 private:
  struct Entry {
    size_t buffer;
    double bytes;
  };

  double capacity_;
  std::list<Entry> entries_;  ///< The last that was used is first.
};

std::vector<double> traffic_to_dram(const Plan& plan, const Binding& binding,
                                    const codegen::Target& target, const ir::SymValues& sizes) {
  CacheModel cache(kUsableCache * static_cast<double>(target.cache_bytes));
  const auto pass = [&] {
    return transformed(binding.steps, [&](const BoundStep& bound) {
      const Step& step = *bound.step;
      double bytes = 0;
      for (size_t i = 0; i < step.buffers.size(); ++i) {
        bytes +=
            cache.touch(step.buffers[i], static_cast<double>(bytes_of_buffer(plan, step, i, sizes)),
                        step.kernel.buffers[i].is_written);
      }
      return bytes;
    });
  };
  pass();
  return pass();
}

}  // namespace

int64_t bytes_touched(const Plan& plan, const Step& step, const ir::SymValues& sizes) {
  int64_t bytes = 0;
  for (size_t i = 0; i < step.buffers.size(); ++i) bytes += bytes_of_buffer(plan, step, i, sizes);
  return bytes;
}

Estimate estimate_time(const Plan& plan, const Binding& binding, const codegen::Target& target,
                       const ir::SymValues& sizes) {
  const auto processors = static_cast<double>(target.processors);
  const double launch = target.has(codegen::Feature::Pdl) ? 0 : kLaunchMicroseconds;
  const std::vector<double> traffic = traffic_to_dram(plan, binding, target, sizes);
  Estimate estimate;
  std::vector<double> ends;
  double occupied = 0;
  for (const BoundStep& bound : binding.steps) {
    const double memory =
        std::max(traffic[ends.size()] / (kUsableBandwidth * target.bytes_per_clock),
                 clocks_in_cache(plan, *bound.step, target, sizes));
    const double arithmetic = estimate_clocks(bound.step->kernel, target, sizes);
    const double time = launch + 1e6 * std::hypot(memory, arithmetic) / target.clock_hz;
    estimate.steps.push_back(time);

    // It waits for the steps that it follows, and for its share of the SMs.
    double start = 0;
    for (const int64_t distance : bound.follows) {
      if (distance <= std::ssize(ends)) start = std::max(start, ends.end()[-distance]);
    }
    const double share = std::min(static_cast<double>(bound.blocks) / processors, 1.0);
    occupied = std::max(occupied, start) + time * share;
    ends.push_back(std::max(start + time, occupied));
    estimate.microseconds = std::max(estimate.microseconds, ends.back());
  }
  return estimate;
}

}  // namespace ingot::jit
