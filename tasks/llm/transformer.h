// The one network that all the families are forms of.
#pragma once

#include "tasks/llm/decoder.h"
#include "tasks/llm/families.h"

namespace ingot::tasks {

/// Gives the logits: float32 [batch, wanted, words].
Term add_transformer(Layers& layers, Decoder& decoder, const Architecture& model);

}  // namespace ingot::tasks
