// NVTX ranges, in the domain "Ingot". They cost nothing unless a profiler is attached, and are left
// out of a build that has no runtime.
#pragma once

namespace ingot {

void begin_range(const char* name);
void end_range();

class Range {
 public:
  explicit Range(const char* name) { begin_range(name); }
  ~Range() { end_range(); }
  Range(const Range&) = delete;
  Range& operator=(const Range&) = delete;
};

}  // namespace ingot
