#include "api/model_constants.h"

namespace ingot::api {

ir::NamedTensors constants_of_model(const SharedBytes& /*file*/, const std::string& name,
                                    const std::string& /*folder*/, const OptionList& /*options*/) {
  fail(Fault::Unsupported,
       "'{}' is not a safetensors file, and libingot_lean reads no ONNX: refit from safetensors, "
       "or link libingot",
       name);
}

}  // namespace ingot::api
