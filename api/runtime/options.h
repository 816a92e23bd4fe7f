// The options that several calls of the runtime share.
#pragma once

#include "runtime/memory/weights.h"
#include "support/options.h"

namespace ingot::api {

runtime::DeviceOptions device_options(const OptionList& list);
runtime::RuntimeOptions runtime_options(const OptionList& list);
/// Of "target", as `device_options` changes it.
codegen::Target named_target(const std::string& name, const OptionList& list);
/// `otherwise` has what is not given. A share is of `whole`.
runtime::WeightOptions weight_options(const OptionList& list, const ir::Engine& whole,
                                      runtime::WeightOptions otherwise = {});

}  // namespace ingot::api
