// The operations for which a good kernel is another algorithm than their spelling in small steps.
// An engine keeps them whole, so that any later runtime may have such a kernel. A back end that has
// none gets the expansion in jit/expand/.
#pragma once

#include <string>
#include <tuple>

#include "ir/sym.h"

namespace ingot::ir {

/// [rows, n] gives int64 [rows, k]: for each row, the places of its first k elements in sorted
/// order, so it is top-k too. A NaN is larger than any number, and equal elements keep their order.
/// In [rows, n, width], items are compared as words are in a dictionary.
struct Sort {
  static constexpr std::string_view kName = "sort";
  bool descends = false;
  auto fields() { return std::tie(descends); }
};

/// Combines each element with those before it along the last axis.
struct Scan {
  static constexpr std::string_view kName = "scan";
  enum class Kind : uint8_t { Sum, Product, LogSumExp };
  Kind kind = Kind::Sum;
  bool is_exclusive = false;  ///< The element itself is left out.
  auto fields() { return std::tie(kind, is_exclusive); }
};

/// Stream compaction. Bool [n] gives int64 [count]: the places of the `count` true elements.
struct Compact {
  static constexpr std::string_view kName = "compact";
  static auto fields() { return std::tie(); }
};

/// Non-maximum suppression: (low corners [batch, n, 2], high corners, scores [batch, classes, n],
/// which are eligible, a threshold) gives int64 [batch, classes, k]. In each class it takes the
/// best box that is left, and drops those whose intersection over union with it is above the
/// threshold. Once none is left, the result is n.
struct Nms {
  static constexpr std::string_view kName = "nms";
  static auto fields() { return std::tie(); }
};

/// The discrete Fourier transform of each of [rows, length, 2], with real parts first.
/// With gains of [1, length, 2] too, it is a filter: the transform is multiplied by those, and
/// transformed back without any scaling.
struct Fft {
  static constexpr std::string_view kName = "fft";
  static auto fields() { return std::tie(); }
};

/// ONNX's functions of a recurrent cell. Some take an alpha, or also a beta.
enum class Activation : uint8_t {
  Relu,
  Sigmoid,
  Tanh,
  Softplus,
  Softsign,
  Elu,
  LeakyRelu,
  ThresholdedRelu,
  Affine,
  HardSigmoid,
  ScaledTanh,
};

/// An RNN, a GRU or an LSTM, with ONNX's order of gates. For D directions, T steps, a batch of B,
/// H hidden features and G gates, it gives [T + states, D, B, H]: the hidden state after each step,
/// or zeros past a sequence's length, and then each last state.
struct Recurrence {
  static constexpr std::string_view kName = "recurrence";
  enum class Cell : uint8_t { Simple, Gru, Lstm };
  /// The places of its inputs.
  enum Operand : uint8_t {
    kGates,      ///< [D, T, B, G·H]: the input's share of each gate.
    kWeights,    ///< [D, H, G·H]. If their type is narrower, so is that of their product.
    kBias,       ///< [D, 1, G·H], of that product.
    kPeepholes,  ///< [D, 1, 3·H]
    kLengths,    ///< int64 [B]
    kStates,     ///< [D, B, H] each: the hidden state, and an LSTM's cell.
  };

  Cell cell = Cell::Simple;
  bool ends_backward = false;  ///< The last direction reads each sequence from its end.
  /// A GRU resets after its product, rather than before. An LSTM's forget gate is 1 − its input
  /// gate.
  bool is_variant = false;
  double clip = 0;  ///< Of what a gate's activation is given.
  // As many as the cell has, for one direction after the other.
  std::vector<Activation> activations{};
  std::vector<double> alphas{};
  std::vector<double> betas{};
  auto fields() {
    return std::tie(cell, ends_backward, is_variant, clip, activations, alphas, betas);
  }

  [[nodiscard]] int64_t gate_count() const {
    return cell == Cell::Lstm ? 4 : cell == Cell::Gru ? 3 : 1;
  }
  [[nodiscard]] int64_t state_count() const { return cell == Cell::Lstm ? 2 : 1; }
  [[nodiscard]] int64_t activation_count() const { return static_cast<int64_t>(cell) + 1; }
};

/// (x, p, q, ...): as a Gather, but the last positions are reals, which read between elements.
struct Sample {
  static constexpr std::string_view kName = "sample";
  enum class Filter : uint8_t { Nearest, Linear, Cubic };
  /// What lies outside x.
  enum class Border : uint8_t {
    Zeros,
    Edge,
    MirrorOnEdge,    ///< The mirrors stand on the first and the last element.
    MirrorPastEdge,  ///< They stand half an element further out.
  };
  Filter filter = Filter::Linear;
  Border border = Border::Zeros;
  auto fields() { return std::tie(filter, border); }
};

/// (x, images, grids): pools [regions, C, bins down, across] from x of [N, C, H, W]. A region has
/// the number of its image, and a grid of (top, left, a bin's height, its width).
///
/// Samples stand at the middles of equal parts of a bin, and read between pixels. One that is over
/// a pixel outside is zero. Along an axis, no kernel visits more than 2 · size + 8 of those that
/// follow from a bin's size, so a huge box takes no longer than the image.
struct RoiAlign {
  static constexpr std::string_view kName = "roi_align";
  static constexpr int64_t kMostSamples = 1024;
  int64_t samples = 0;         ///< Along each axis. With zero, the bin's size rounded up.
  bool takes_largest = false;  ///< Of the samples' weighted corners. Else it is the samples' mean.
  auto fields() { return std::tie(samples, takes_largest); }
};

/// (codes, scales, zero points if any): (code − zero point) · scale, in float32, rounded once. A
/// scale or a zero point is for `block` codes along `axis`, or is a scalar.
struct Dequantize {
  static constexpr std::string_view kName = "dequantize";
  int64_t axis = 0;
  int64_t block = 1;
  auto fields() { return std::tie(axis, block); }
};

/// uint8 [blocks, bytes] gives float32 [blocks, elements], by one of GGUF's formats, whose blocks
/// hold their own scales.
struct DecodeBlocks {
  static constexpr std::string_view kName = "decode_blocks";
  std::string format;
  auto fields() { return std::tie(format); }
};

/// Causal attention of each sequence's new tokens to a cache that holds them and all before them.
/// Sequences share the cache's slots, a page at a time. It gives [B, T, H, D].
struct PagedAttention {
  static constexpr std::string_view kName = "paged_attention";
  /// The places of its inputs.
  enum Operand : uint8_t {
    kQueries,  ///< [B, T, H, D]
    kKeys,     ///< [slots, heads, D]. Each head serves a group of adjacent ones of H.
    kValues,   ///< Likewise.
    kPages,    ///< int64 [B, P]: where each `page` positions of a sequence lie, counted in pages.
    kStarts,   ///< int64 [B]: the position of its first query.
    kSinks,    ///< float32 [H]: a score that takes its share of the softmax, and has no value.
  };

  int64_t page = 1;
  double scale = 1;
  double cap = 0;      ///< As an Attention's.
  int64_t window = 0;  ///< If it is positive, a query sees only so many keys, its own among them.
  auto fields() { return std::tie(page, scale, cap, window); }
};

}  // namespace ingot::ir
