// All that the rest of the API needs of the ONNX reader. builder/ has it, and lean/ refuses.
#pragma once

#include "ir/engine/weights.h"
#include "support/options.h"

namespace ingot::api {

/// Errors speak of the file as `name`, and its external data lies in `folder`.
ir::NamedTensors constants_of_model(const SharedBytes& file, const std::string& name,
                                    const std::string& folder, const OptionList& options);

}  // namespace ingot::api
