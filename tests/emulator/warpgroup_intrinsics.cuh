// codegen/cuda/kernels/warpgroup_intrinsics.cuh for a CPU. A product reads its operands as late as
// it may, when it is waited for, so a stage that is filled too early gives wrong sums.
#pragma once

#include "intrinsics.cuh"

namespace ingot {

struct PendingProduct {
  void (*run)(Float4* sums, uint64 a, uint64 b);
  Float4* sums;
  uint64 a, b;
  int group;
};

struct PendingProducts {
  PendingProduct products[16];
  int count, groups;
};

inline PendingProducts& pending_products() {
  static thread_local PendingProducts of_threads[1024];
  return of_threads[thread_index()];
}

inline void publish_to_warpgroups() {}
inline void begin_products() {}
inline void commit_products() { ++pending_products().groups; }
inline void pin(Float4& /*sum*/) {}

template <int kPending>
void wait_for_products() {
  PendingProducts& pending = pending_products();
  int kept = 0;
  for (int i = 0; i < pending.count; ++i) {
    const PendingProduct product = pending.products[i];
    if (product.group < pending.groups - kPending) {
      product.run(product.sums, product.a, product.b);
    } else {
      pending.products[kept++] = product;
    }
  }
  pending.count = kept;
}

template <int kRowBytes>
uint64 describe_matrix(unsigned offset) {
  return uint64{kRowBytes} << 32 | offset / 16;
}

/// The hardware swizzles addresses, not rows.
inline Words<4> described_piece(uint64 matrix, unsigned row, unsigned piece) {
  const unsigned row_bytes = matrix >> 32;
  const unsigned offset = (static_cast<unsigned>(matrix) + piece) * 16 + row * row_bytes;
  return read_shared<Words<4>>(offset ^ (offset / 128 % (row_bytes / 16) * 16));
}

template <class T, int kTiles>
void warpgroup_mma(Float4 (&c)[kTiles], uint64 a, uint64 b) {
  const auto run = [](Float4* sums, uint64 rows, uint64 columns) {
    const unsigned lane = thread_index() % 32;
    for (unsigned i = 0; i < 4 * kTiles; ++i) {
      for (unsigned piece = 0; piece < 2; ++piece) {
        const Words<4> x =
            described_piece(rows, thread_index() / 32 % 4 * 16 + i % 4 / 2 * 8 + lane / 4, piece);
        const Words<4> y = described_piece(columns, i / 4 * 8 + lane % 4 * 2 + i % 2, piece);
        for (int word = 0; word < 4; ++word)
          sums[i / 4].at[i % 4] += dot<T>(x.at[word], y.at[word]);
      }
    }
  };
  PendingProducts& pending = pending_products();
  pending.products[pending.count++] = {run, c, a, b, pending.groups};
}

}  // namespace ingot
