// codegen/cuda/common/signal_intrinsics.cuh for a CPU, where blocks run one after another.
#pragma once

#include "intrinsics.cuh"

namespace ingot {

template <class Word>
Word read_acquiring(const Word* address) {
  return read(address);
}

template <class Word>
void write_releasing(Word* address, Word word) {
  write(address, word);
}

inline uint64 read_relaxed(const uint64* address) { return read(address); }
inline void write_relaxed(uint64* address, uint64 word) { write(address, word); }
inline void keep_waiting() { machine->wait_for_another_block(); }

}  // namespace ingot
