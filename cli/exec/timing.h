// Timing inferences as trtexec does, but by the host's clock.
#pragma once

#include "cli/exec/setup.h"

namespace ingot::exec {

/// In milliseconds.
struct Span {
  double start;
  double end;

  [[nodiscard]] double length() const { return end - start; }
};

struct Query {
  Span upload;
  Span enqueue;
  Span compute;  ///< From the start of the enqueue to the end of the wait.
  Span download;

  [[nodiscard]] double latency() const {
    return upload.length() + compute.length() + download.length();
  }
};

/// Of all streams, after the warm-up, as they began.
std::vector<Query> time_queries(const Flags& flags, const Job& job);

struct KernelTimes {
  std::string name;
  std::vector<double> milliseconds;  ///< In each inference.
};

std::vector<KernelTimes> time_kernels(const Flags& flags, const Job& job);

}  // namespace ingot::exec
