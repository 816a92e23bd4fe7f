// Wheels run on glibc 2.28, and Debian's LLVM was compiled against a later one. This is what it
// takes from that.
#include <features.h>

#if !__GLIBC_PREREQ(2, 32)
#include <array>
#include <cstdint>
#include <random>

extern "C" {

char __libc_single_threaded = 0;

uint32_t arc4random() { return std::random_device()(); }

/// Only LLVM's timers ask, and they are never on.
struct MallocInfo {
  std::array<size_t, 10> counts;
};
MallocInfo mallinfo2() { return {}; }
}
#endif
