// Where the two libraries meet: their failures, and their tensors.
#pragma once

#include <onnxruntime_cxx_api.h>

#include "ingot/core.hpp"
#include "support/basics.h"
#include "support/error.h"

namespace ingot::ort {

constexpr const char* kProviderName = "IngotExecutionProvider";
constexpr uint32_t kNvidia = 0x10DE;  ///< On the PCI bus.

/// Of the exception that is being handled.
OrtStatus* current_status() noexcept;

/// Lets no exception out into ONNX Runtime.
template <class Call>
OrtStatus* guard(const Call& call) noexcept try {
  call();
  return nullptr;
} catch (...) {
  return current_status();
}

void verify(const Ort::Status& status);
void log(const Ort::Logger& logger, OrtLoggingLevel level, const std::string& message);

ingot_type ingot_type_of(ONNXTensorElementDataType type);
TensorView view_of(Ort::ConstValue value, ingot_memory memory = INGOT_HOST);

/// Elements of 4 and 2 bits share bytes in ONNX Runtime, and take one each in Ingot.
bool is_packed(ingot_type type);
/// On the host. The view's elements are packed, and the array's are not.
Array unpacked(const TensorView& view);
std::vector<std::byte> packed(const Array& array);
/// As ONNX Runtime stores it.
size_t stored_bytes(const TensorView& view);

}  // namespace ingot::ort
