// What a trace leaves out of a model, and what is left of an engine without it.
#pragma once

#include "ir/engine/engine.h"
#include "support/json.h"

namespace ingot::capture {

class Call;

/// A tensor of no more is written out in the log, and is too small to be thought a weight.
constexpr int64_t kFewElements = 8;

enum class Secrecy : uint8_t {
  None,
  Weights,    ///< The option weights=false. What is small stays, so that a replay is close.
  Constants,  ///< All but the few integers that are axes and shapes, for an app that was not asked.
};

bool is_secret(Secrecy secrecy, ir::DType type, const Ints& shape);

/// The engine's file, with a list of the weights that it lacks. Secret literals become ones.
Json redacted(const ir::Engine& engine, Call& call);

}  // namespace ingot::capture
