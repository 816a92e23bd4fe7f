// codegen/cuda/common/pipeline_intrinsics.cuh for a CPU.
#pragma once

#include "intrinsics.cuh"

#define INGOT_TENSOR_MAP const TensorMap

namespace ingot {

/// Its place among the launch's.
enum class TensorMap : uint64 {};

inline bool is_elected() { return thread_index() % 32 == 0; }
template <int kRegisters>
void shrink_registers() {}
template <int kRegisters>
void grow_registers() {}
inline void prefetch_map(TensorMap /*map*/) {}

inline void set_up_barrier(unsigned barrier, unsigned arrivals) {
  machine->set_up_barrier(barrier, arrivals);
}
inline void arrive(unsigned barrier) { machine->arrive(barrier, 0); }
inline void arrive_and_announce(unsigned barrier, unsigned bytes) {
  machine->arrive(barrier, bytes);
}
inline void wait_for_phase(unsigned barrier, unsigned phase) {
  machine->wait_for_phase(barrier, phase);
}

template <class... Coordinates>
void copy_box(unsigned to, unsigned barrier, TensorMap map, Coordinates... coordinates) {
  emulator::Box box{static_cast<unsigned>(map), {coordinates...}, {}};
  if (machine->is_broken(emulator::Instruction::Box)) box.corner[0] ^= 8;
  machine->start_box(to, barrier, box);
}

inline void copy_windows(unsigned to, unsigned barrier, TensorMap map, int channel, int x, int y,
                         int image, uint16 across, uint16 down) {
  if (machine->is_broken(emulator::Instruction::Windows)) across = down;
  machine->start_box(to, barrier,
                     {static_cast<unsigned>(map), {channel, x, y, image}, {across, down}});
}

}  // namespace ingot
