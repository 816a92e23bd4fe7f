// What can be done with a sequence, whether it is a list or packed.
#pragma once

#include "aot/compounds.h"

namespace ingot::aot {

Sym length_of(Value sequence);
/// `place` is in range.
Value item_at(Value sequence, const Sym& place);
/// With `item` put in at `place`, which may be its length.
Value with_item(Value sequence, const Sym& place, Value item);

}  // namespace ingot::aot
