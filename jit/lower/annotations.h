// What an engine says of a graph that is to be planned, beyond its nodes.
#pragma once

#include "codegen/spec/steering.h"
#include "ir/engine/engine.h"

namespace ingot::jit {

struct Annotations {
  ir::Aliases aliases{};
  ir::Frames frames{};
  ir::Names narrowed{};     ///< As the engine's.
  ir::Names coordinates{};  ///< The outputs that later graphs take for positions, sizes or angles.
  ir::Names exponents{};    ///< Those that they take exponentials of.
  codegen::Slots counts{};  ///< The sizes that kernels read from the count table.
};

}  // namespace ingot::jit
