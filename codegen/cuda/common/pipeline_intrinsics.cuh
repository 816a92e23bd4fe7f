// The inline PTX of pipelines: TMA, barriers in shared memory, and on sm_90a
// registers that move between warpgroups. Tests swap this file for one that runs on a CPU.
#pragma once

#include "intrinsics.cuh"

#define INGOT_TENSOR_MAP const __grid_constant__ TensorMap

namespace ingot {

/// See codegen/program.h. The driver fills it in.
struct alignas(64) TensorMap {
  uint64 opaque[16];
};

/// True in one lane of the warp. The compiler knows that, and keeps its values uniform.
INGOT_INLINE bool is_elected() {
  unsigned elected;
  asm volatile("{.reg .pred p; elect.sync _|p, -1; selp.u32 %0, 1, 0, p;}" : "=r"(elected));
  return elected != 0;
}

template <int kRegisters>
INGOT_INLINE void shrink_registers() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(kRegisters));
}

template <int kRegisters>
INGOT_INLINE void grow_registers() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(kRegisters));
}

// A barrier is 8 bytes of shared memory. Its phase ends when all its arrivals have been made, and
// all the bytes that they announced have been copied.

INGOT_INLINE void set_up_barrier(unsigned barrier, unsigned arrivals) {
  asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(shared_address(barrier)),
               "r"(arrivals)
               : "memory");
}

INGOT_INLINE void arrive(unsigned barrier) {
  asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(shared_address(barrier))
               : "memory");
}

INGOT_INLINE void arrive_and_announce(unsigned barrier, unsigned bytes) {
  asm volatile(
      "mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(shared_address(barrier)),
      "r"(bytes)
      : "memory");
}

/// Waits for the end of the current phase, or of the one before it: only the parity counts.
INGOT_INLINE void wait_for_phase(unsigned barrier, unsigned phase) {
  asm volatile(
      "{.reg .pred p; again: mbarrier.try_wait.parity.shared::cta.b64 p, [%0], %1; @!p bra "
      "again;}" ::"r"(shared_address(barrier)),
      "r"(phase & 1)
      : "memory");
}

INGOT_INLINE void prefetch_map(const TensorMap& map) {
  asm volatile("prefetch.tensormap [%0];" ::"l"(&map));
}

#define INGOT_COPY_BOX(form, coordinates, ...)                         \
  asm volatile("cp.async.bulk.tensor." form                            \
               ".mbarrier::complete_tx::bytes [%0], [%1, " coordinates \
               ";" ::"r"(shared_address(to)),                          \
               "l"(&map), "r"(shared_address(barrier)), __VA_ARGS__    \
               : "memory")

INGOT_INLINE void copy_box(unsigned to, unsigned barrier, const TensorMap& map, int i, int j,
                           int k) {
  INGOT_COPY_BOX("3d.shared::cta.global", "{%3, %4, %5}], [%2]", "r"(i), "r"(j), "r"(k));
}

INGOT_INLINE void copy_box(unsigned to, unsigned barrier, const TensorMap& map, int i, int j, int k,
                           int l, int m) {
  INGOT_COPY_BOX("5d.shared::cta.global", "{%3, %4, %5, %6, %7}], [%2]", "r"(i), "r"(j), "r"(k),
                 "r"(l), "r"(m));
}

/// One pixel from each window, from the one whose corner is at (x, y) of `image` on.
INGOT_INLINE void copy_windows(unsigned to, unsigned barrier, const TensorMap& map, int channel,
                               int x, int y, int image, uint16 across, uint16 down) {
  INGOT_COPY_BOX("4d.shared::cta.global.im2col", "{%3, %4, %5, %6}], [%2], {%7, %8}", "r"(channel),
                 "r"(x), "r"(y), "r"(image), "h"(across), "h"(down));
}

}  // namespace ingot
