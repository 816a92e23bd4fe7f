// The feeds of a matrix product in which every thread copies some pieces.
#pragma once

#include "matmul.cuh"

namespace ingot {

/// a(batch, row, step, piece) and b(batch, part, column, step, piece) give a Piece. For packed
/// weights, b starts loads instead, as begin_copies allows.
template <class Tile, class Index, class A, class B>
class Copies {
 public:
  INGOT_INLINE Copies(const MatmulJob<Index>& job, const MatmulSizes<Index>& sizes, const A& a,
                      const B& b)
      : job_(job), sizes_(sizes), a_(a), b_(b) {}

  INGOT_INLINE auto fetch_a(int step, bool is_wanted) const {
    const auto source = rows_of(a_, step, is_wanted);
    if constexpr (kIsAsync<decltype(source(0, 0))>) {
      return copy_pieces<Tile::kRows, 0, Tile::kStridedA, Route{Tile::kCachesA}>(
          source, [this](int row) { return a_(0, row, 0, 0); }, is_wanted);
    } else {
      return load_rows<Tile::kRows, Tile::kPieces>(
          source, [](int row, int piece) { return Tile::offset(row, piece); }, 0, is_wanted);
    }
  }
  INGOT_INLINE auto fetch_b(int step, bool is_wanted) const {
    const auto source = columns_of(b_, step, is_wanted);
    if constexpr (kIsAsync<decltype(source(0, 0))>) {
      // Slots are columns with their bits in another order, so only whole bits can be added apart.
      static_assert(!Tile::kStridedB || (Tile::kThreads & (Tile::kThreads - 1)) == 0);
      return copy_pieces<Tile::kColumns, Tile::kRows, Tile::kStridedB, Route{Tile::kCachesB}>(
          source, [this](int slot) { return b_(0, part_in(slot), column_in(slot), 0, 0); },
          is_wanted);
    } else {
      return load_rows<Tile::kColumns, Tile::kPieces / Tile::kPiecesOfB>(
          source, [](int row, int group) { return Tile::offset(row, group * Tile::kPiecesOfB); },
          Tile::kRows, is_wanted);
    }
  }
  static INGOT_INLINE void commit() { commit_copies(); }
  template <int kPending>
  static INGOT_INLINE void await(unsigned /*stage*/, int /*fill*/, bool /*is_wanted*/) {
    wait_for_copies<kPending>();
  }

 protected:
  template <class Operand>
  INGOT_INLINE auto rows_of(const Operand& operand, int step, bool is_wanted) const {
    return [&, at = place_of<decltype(operand(0, 0, 0, 0))>(step, is_wanted)](int row, int piece) {
      return read_within<Tile::kRows>(job_.row + row, sizes_.rows,
                                      [&](Index i) { return operand(job_.batch, i, at, piece); });
    };
  }

  template <class Operand>
  INGOT_INLINE auto columns_of(const Operand& operand, int step, bool is_wanted) const {
    return [&, at = place_of<decltype(operand(0, 0, 0, 0, 0))>(step, is_wanted)](unsigned slot,
                                                                                 int piece) {
      return read_within<Tile::kWidth>(job_.column + column_in(slot), sizes_.columns, [&](Index i) {
        return operand(job_.batch, part_in(slot), i, at, piece);
      });
    };
  }

  /// `kCount` rows of `kInRow` items go through registers, to the rows of a stage from `top` on.
  template <int kCount, int kInRow, class Source, class Offset>
  static INGOT_INLINE auto load_rows(const Source& source, Offset offset, int top, bool is_wanted) {
    constexpr int kAtOnce = Tile::kThreads / kInRow;
    const int first = thread_index() / kInRow;
    const int item = thread_index() % kInRow;
    const unsigned start = offset(first, item);
    const unsigned pitch = (offset(8, 0) - offset(0, 0)) / 8;
    const auto exists = [=](int i) {
      return (i + 1) * kAtOnce <= kCount || first + i * kAtOnce < kCount;
    };
    return begin_copies<(kCount + kAtOnce - 1) / kAtOnce>(
        [=](int i) { return source(exists(i) ? first + i * kAtOnce : 0, item); },
        [=](int i) { return Destination{start + (top + i * kAtOnce) * pitch, exists(i)}; },
        is_wanted);
  }

 private:
  // The parts' groups alternate.
  static INGOT_INLINE int part_in(unsigned slot) { return slot / kRunGroup % Tile::kParts; }
  static INGOT_INLINE int column_in(unsigned slot) {
    return slot / kRunGroup / Tile::kParts * kRunGroup + column_in_slot(slot % kRunGroup);
  }

  /// The same by cp.async. Strided rows are found by their distances from this thread's first,
  /// which all threads share: left alone, the optimizer keeps two registers for each one's address.
  template <int kCount, int kTop, bool kIsStrided, Route kRoute, class Source, class Start>
  static INGOT_INLINE auto copy_pieces(const Source& source, const Start& start_of,
                                       bool is_wanted) {
    return [=](unsigned stage) {
      constexpr int kAtOnce = Tile::kThreads / Tile::kPieces;
      const int first = thread_index() / Tile::kPieces;
      const int piece = thread_index() % Tile::kPieces;
      const unsigned start = Tile::offset(first, piece);
      Piece own{};
      if constexpr (kIsStrided) own = source(first, piece);
#pragma unroll
      for (int i = 0; i < (kCount + kAtOnce - 1) / kAtOnce; ++i) {
        const int down = i * kAtOnce;
        const bool exists = (down + kAtOnce <= kCount) | (first + down < kCount);
        Piece from = own;
        if constexpr (kIsStrided) {
          from.address = settled(bytes(own)) + (bytes(start_of(down)) - bytes(start_of(0)));
        } else {
          from = source(exists ? first + down : 0, piece);
        }
        copy_async<kRoute>(stage + (start + (kTop + down) * Tile::kStepBytes), from,
                           all_of(is_wanted, exists));
      }
    };
  }

  static INGOT_INLINE const char* bytes(Piece piece) {
    return static_cast<const char*>(piece.address);
  }

  /// Loads into registers that nobody wants read the first step, rather than branch.
  template <class From>
  INGOT_INLINE int place_of(int step, bool is_wanted) const {
    return kIsAsync<From> || is_wanted ? job_.first_step + step : 0;
  }

  const MatmulJob<Index>& job_;
  const MatmulSizes<Index>& sizes_;
  const A& a_;
  const B& b_;
};

/// The functors of the scales count slices, not pieces, and start the load of one's word.
template <class Tile, class Index, class A, class B, class ScalesOfA, class ScalesOfB>
class CopiesWithScales : public Copies<Tile, Index, A, B> {
 public:
  INGOT_INLINE CopiesWithScales(const MatmulJob<Index>& job, const MatmulSizes<Index>& sizes,
                                const A& a, const B& b, const ScalesOfA& of_a,
                                const ScalesOfB& of_b)
      : Codes(job, sizes, a, b), of_a_(of_a), of_b_(of_b) {}

  INGOT_INLINE auto fetch_a(int step, bool is_wanted) const {
    return with_scales<Tile::kRows>(Codes::fetch_a(step, is_wanted),
                                    this->rows_of(of_a_, step, is_wanted), 0, is_wanted);
  }
  INGOT_INLINE auto fetch_b(int step, bool is_wanted) const {
    return with_scales<Tile::kColumns>(Codes::fetch_b(step, is_wanted),
                                       this->columns_of(of_b_, step, is_wanted), Tile::kRows,
                                       is_wanted);
  }

 private:
  using Codes = Copies<Tile, Index, A, B>;

  template <int kCount, class Fill, class Source>
  static INGOT_INLINE auto with_scales(const Fill& fill_codes, const Source& scales, int top,
                                       bool is_wanted) {
    const auto fill_scales = Codes::template load_rows<kCount, Tile::kSlices>(
        scales, [](int row, int slice) { return Tile::offset_of_scales(row, slice); }, top,
        is_wanted);
    return [=](unsigned stage) {
      fill_codes(stage);
      fill_scales(stage);
    };
  }

  const ScalesOfA& of_a_;
  const ScalesOfB& of_b_;
};

template <int kBytes>
INGOT_INLINE auto start_load_of_scales(Piece from) {
  using Unit = Either<kBytes == 4, uint32, Either<kBytes == 2, uint16, uint8>>;
  return [word = unsigned{load(static_cast<const Unit*>(from.address), from.is_valid)}] {
    return word;
  };
}

}  // namespace ingot
