// The safetensors format: the length of a JSON header, that header, and then the elements.
#pragma once

#include "ir/engine/refit.h"

namespace ingot::ir {

bool looks_like_safetensors(Bytes file);

/// The elements stay in `file`, and are not fetched. Errors speak of it as `name`.
NamedTensors read_safetensors(const SharedBytes& file, const std::string& name);

}  // namespace ingot::ir
