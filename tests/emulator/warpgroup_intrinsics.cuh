// codegen/cuda/common/warpgroup_intrinsics.cuh for a CPU. A product reads its operands as late as
// it may, when it is waited for, so a stage that is filled too early gives wrong sums.
#pragma once

#include "intrinsics.cuh"

namespace ingot {

struct PendingProduct {
  void (*run)(void* sums, uint64 a, uint64 b);
  void* sums;
  uint64 a, b;
  int group;
};

struct PendingProducts {
  PendingProduct products[512];
  int count, groups;
};

inline PendingProducts& pending_products() {
  static thread_local PendingProducts of_threads[512];
  return of_threads[thread_index()];
}

inline void publish_to_warpgroups() {}
inline void begin_products() {}
inline void commit_products() { ++pending_products().groups; }
inline void pin(void* /*sums*/) {}
inline unsigned warpgroup_index() { return thread_index() / 128; }
inline unsigned warp_index() { return thread_index() / 32; }
inline void sync_warpgroup() { machine->meet(emulator::Scope::Warpgroup, false); }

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
  sync_warp();
}

template <int kRowBytes, unsigned kOnward = 16>
uint64 describe_rows(unsigned offset) {
  return uint64{kRowBytes} << 48 | kOnward / 16 << 16 | offset / 16;
}

inline uint64 describe_blocks(unsigned offset, unsigned along_k, unsigned across) {
  return uint64{across / 16} << 32 | along_k / 16 << 16 | offset / 16;
}

/// Piece `i` of a block, which is `k` blocks along K and `other` across.
inline Words<4> described_piece(uint64 matrix, unsigned other, unsigned k, unsigned i,
                                bool runs_along_k = true) {
  const auto field = [&](int which) -> unsigned { return matrix >> 16 * which & 0xFFFF; };
  if (field(3) == 0)
    return read_shared<Words<4>>((field(0) + k * field(1) + other * field(2) + i) * 16);
  const unsigned pieces = field(3) / 16;
  const unsigned piece = runs_along_k ? k : other / pieces * field(1) + other % pieces;
  // The hardware swizzles addresses, not rows.
  const unsigned offset = (field(0) + piece) * 16 + (8 * (runs_along_k ? other : k) + i) * field(3);
  return read_shared<Words<4>>(offset ^ (offset / 128 % pieces * 16));
}

using Floats [[gnu::vector_size(32)]] = float;

template <class T>
  requires(sizeof(T) == 2)
Floats widened(const Words<4>& piece) {
  Floats values{};
  for (int i = 0; i < 8; ++i) {
    const unsigned bits = piece.at[i / 2] >> i % 2 * 16;
    values[i] = kIsSame<T, half> ? half_to_float(bits) : bit_cast<float>(bits << 16);
  }
  return values;
}

template <class T>
  requires(sizeof(T) == 1)
Words<4> widened(const Words<4>& piece) {
  return piece;
}

template <class T>
float dot(const Floats& x, const Floats& y) {
  const Floats terms = x * y;
  return terms[0] + terms[1] + (terms[2] + terms[3]) +
         (terms[4] + terms[5] + (terms[6] + terms[7]));
}

template <class T>
SumOf<T> dot(const Words<4>& x, const Words<4>& y) {
  SumOf<T> sum = 0;
  for (int i = 0; i < 4; ++i) sum += dot<T>(x.at[i], y.at[i]);
  return sum;
}

#ifndef INGOT_WIDTHS
#define INGOT_WIDTHS(form)
#endif
#define INGOT_OR_IS(n) || kTiles * 8 == (n)  // NOLINT(bugprone-macro-parentheses)

template <int kTiles>
constexpr bool kWidthIsNamed = false INGOT_WIDTHS(INGOT_OR_IS);

template <class T, int kAdds = 1, int kTiles>
void warpgroup_mma(Vector<SumOf<T>, 4> (&c)[kTiles], uint64 a, uint64 b) {
  static_assert(kWidthIsNamed<kTiles>);
  const auto run = [](void* sums, uint64 rows, uint64 columns) {
    const unsigned lane = thread_index() % 32;
    for (unsigned k = 0; k < 2; ++k) {
      const unsigned first = thread_index() / 32 % 4 * 2;
      const auto upper = widened<T>(described_piece(rows, first, k, lane / 4));
      const auto lower = widened<T>(described_piece(rows, first + 1, k, lane / 4));
      for (unsigned j = 0; j < 2 * kTiles; ++j) {
        const auto y = widened<T>(described_piece(columns, j / 2, k, lane % 4 * 2 + j % 2));
        for (unsigned i = 0; i < 2; ++i) {
          auto& sum = static_cast<SumOf<T>*>(sums)[j / 2 * 4 + 2 * i + j % 2];
          if (kAdds == 0 && k == 0) sum = 0;
          sum += dot<T>(i == 0 ? upper : lower, y);
        }
      }
    }
  };
  PendingProducts& pending = pending_products();
  pending.products[pending.count++] = {run, c, a, b, pending.groups};
}

/// This one is done at once, since it needs the other lanes' registers.
template <class T, int kTiles>
void warpgroup_mma(Float4 (&c)[kTiles], const Words<4>& a, uint64 b) {
  static_assert(kWidthIsNamed<kTiles>);
  const unsigned lane = thread_index() % 32;
  for (unsigned tile = 0; tile < kTiles; ++tile) {
    const auto element = [&](unsigned k, unsigned i) -> unsigned {
      return bit_cast<Vector<uint16, 8>>(described_piece(b, tile, k, lane % 4 * 2 + i, false))
          .at[lane / 4];
    };
    mma<T>(c[tile], a, element(0, 0) | element(0, 1) << 16, element(1, 0) | element(1, 1) << 16);
  }
}

}  // namespace ingot
