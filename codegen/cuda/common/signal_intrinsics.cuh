// The inline PTX by which the blocks of one launch signal to each other. Tests swap this file for
// one that runs on a CPU.
#pragma once

#include "intrinsics.cuh"

namespace ingot {

#define INGOT_SIGNALS(Word, bits, kind)                                                \
  INGOT_INLINE Word read_acquiring(const Word* address) {                              \
    Word word;                                                                         \
    asm volatile("ld.acquire.gpu.global." bits " %0, [%1];"                            \
                 : "=" kind(word)                                                      \
                 : "l"(address)                                                        \
                 : "memory");                                                          \
    return word;                                                                       \
  }                                                                                    \
  INGOT_INLINE void write_releasing(Word(*address), Word word) {                       \
    asm volatile("st.release.gpu.global." bits " [%0], %1;" ::"l"(address), kind(word) \
                 : "memory");                                                          \
  }

// Whoever reads the word also sees what its writer's block wrote before its last barrier.
INGOT_SIGNALS(unsigned, "b32", "r")
INGOT_SIGNALS(uint64, "b64", "l")

// These are quicker, and say nothing of other memory.

INGOT_INLINE uint64 read_relaxed(const uint64* address) {
  uint64 word;
  asm volatile("ld.relaxed.gpu.global.b64 %0, [%1];" : "=l"(word) : "l"(address));
  return word;
}

INGOT_INLINE void write_relaxed(uint64* address, uint64 word) {
  asm volatile("st.relaxed.gpu.global.b64 [%0], %1;" ::"l"(address), "l"(word));
}

/// The body of a loop that waits for another block.
INGOT_INLINE void keep_waiting() {}

}  // namespace ingot
