#include "runtime/device/slicing.h"

#include <utility>

namespace ingot::runtime {
namespace {

Launch slice_of(Launch launch, int64_t first, int64_t end) {
  if (first > 0) launch.fetches.clear();
  launch.first_block = first;
  launch.blocks = end - first;
  launch.follows = {1};
  return launch;
}

}  // namespace

Ints launch_in_slices(Queue& queue, const Launch& launch, const codegen::Target& target) {
  constexpr double kAim = 0.7;  // Of the limit. Clocks and caches differ from run to run.
  constexpr double kMostGrowth = 4;
  if (!target.cuts_kernels() || launch.blocks <= target.processors) {
    queue.launch(launch);
    return {launch.blocks};
  }
  const double aim = kAim * target.longest_kernel_ms;
  Ints ends{0};
  double last_ms = 0;  // Of the last slice, which grows while it has time to spare.
  for (int64_t blocks_in_sm = 1; ends.back() < launch.blocks;) {
    const int64_t end = std::min(ends.back() + blocks_in_sm * target.processors, launch.blocks);
    const double ms = queue.milliseconds([&] { queue.launch(slice_of(launch, ends.back(), end)); });
    const bool joins_last = ends.back() == 0 || last_ms + ms <= aim;
    (joins_last ? ends.back() : ends.emplace_back()) = end;
    last_ms = joins_last ? last_ms + ms : ms;
    const double fitting = static_cast<double>(blocks_in_sm) * std::min(aim / ms, kMostGrowth);
    blocks_in_sm = std::max<int64_t>(static_cast<int64_t>(fitting), 1);
  }
  return ends;
}

Launches sliced(const Launches& launches, const std::vector<Ints>& ends) {
  Launches slices;
  for (size_t i = 0; i < launches.size(); ++i) {
    int64_t first = 0;
    for (const int64_t end : ends[i])
      slices.push_back(slice_of(launches[i], std::exchange(first, end), end));
  }
  return slices;
}

}  // namespace ingot::runtime
