// Caches that grow where they lie.
#pragma once

#include "ir/engine/engine.h"

namespace ingot::aot {

/// A decoder's export takes a cache, and gives a longer copy of it. Where an alias joins the two,
/// this makes the input a cache with room to spare, into which only the new rows are written.
///
/// If the graph knew how much was in use only from that input's size, it now takes that from the
/// size of a new input with no elements, `past_length`.
void grow_in_place(ir::Engine& engine);

}  // namespace ingot::aot
