// The kernels by which a GPU does a schedule's flow without the host.
//
// Sizes that data decides lie in the **count table**, an array of int64 in the device's memory.
// A kernel that depends on one is launched with enough blocks for its upper bound, and reads it
// there.
#pragma once

#include <variant>

#include "ir/bounds.h"

namespace ingot::codegen {

// The first words of the table. Sizes follow them.

/// Not zero once a requirement has failed. Kernels that read the table then do nothing.
constexpr int64_t kFailedSlot = 0;
/// Whether to enter the next branch, or to make another trip.
constexpr int64_t kDecisionSlot = 1;
constexpr int64_t kFirstSizeSlot = 2;

/// By the name of a size.
using Slots = std::map<std::string, int64_t>;

/// It stands among the counts of a kernel that writes state, so that a failure leaves that as it
/// was.
inline const std::string kHasFailed = "&failed";

// The host gives these to kernels as it gives sizes.

inline const std::string kTableAddress = "&table";
/// One for an inference's first steering kernel, which forgets the failure of the inference before.
inline const std::string kIsFirstToSteer = "&first";

/// One thread does these in order. Each size that they set is a symbol, or else is left alone.
struct Steering {
  /// As flow::Measure.
  struct Measure {
    int buffer;
    ir::Sym above;
    ir::Sym below;
  };
  struct Assign {
    ir::Sym size;
    ir::Sym value;
  };
  /// If it fails, the kernel reports its number among the requirements, from 1, and these values.
  struct Require {
    static constexpr int64_t kMostValues = 8;
    ir::Sym condition;
    ir::Syms values;
  };
  /// A kernel with one takes the handle of a graph's conditional node as its last scalar.
  struct Decide {
    static constexpr int64_t kNoHandle = -1;
    ir::Sym condition;
  };
  using Instruction = std::variant<Measure, Assign, Require, Decide>;

  std::vector<Instruction> instructions;

  [[nodiscard]] ir::Syms syms() const;
};

/// Hands tensors on from a branch or a trip. No buffer is both read and written.
struct Handover {
  struct Move {
    int to;
    int from;
    ir::Sym bytes;
    ir::Sym place = 0;  ///< How many such runs of bytes lie before it in `to`.
  };

  std::vector<Move> moves;

  [[nodiscard]] ir::Syms syms() const;
};

}  // namespace ingot::codegen
