#include "codegen/spec/steering.h"

#include "codegen/spec/expr.h"

namespace ingot::codegen {

Syms Steering::syms() const {
  const Match own{[](const Measure& x) { return Syms{x.above, x.below}; },
                  [](const Assign& x) { return Syms{x.size, x.value}; },
                  [](const Require& x) { return concatenated({x.condition}, x.values); },
                  [](const Decide& x) { return Syms{x.condition}; }};
  Syms all;
  for (const Instruction& each : instructions)
    all = concatenated(std::move(all), std::visit(own, each));
  return all;
}

Syms Handover::syms() const {
  Syms all;
  for (const Move& move : moves) all.insert(all.end(), {move.bytes, move.place});
  return all;
}

}  // namespace ingot::codegen
