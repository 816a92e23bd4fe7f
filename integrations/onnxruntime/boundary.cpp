#include "integrations/onnxruntime/boundary.h"

#include "support/statuses.h"

namespace ingot::ort {
namespace {

size_t bits_of(ingot_type type) {
  switch (type) {
    case INGOT_INT2:
    case INGOT_UINT2: return 2;
    case INGOT_FLOAT4E2M1:
    case INGOT_INT4:
    case INGOT_UINT4: return 4;
    default: return 8 * ingot_type_size(type);
  }
}

/// After ORT_EP_FAIL, ONNX Runtime's Python package tries again without this provider. That is no
/// cure for a bad input.
OrtStatus* status_for(ingot_status status, const char* message) {
  const OrtErrorCode code = status == INGOT_ERROR_ARGUMENT ? ORT_INVALID_ARGUMENT
                            : status == INGOT_ERROR_FILE   ? ORT_INVALID_GRAPH
                                                           : ORT_EP_FAIL;
  return Ort::GetApi().CreateStatus(code, message);
}

}  // namespace

OrtStatus* current_status() noexcept try { throw; } catch (const Ort::Exception& error) {
  return Ort::Status(error).release();
} catch (const Exception& error) {
  return status_for(error.status(), error.what());
} catch (...) {
  const auto [status, message] = current_failure();
  return status_for(status, message);
}

void verify(const Ort::Status& status) {
  if (!status.IsOK()) throw Ort::Exception(status.GetErrorMessage(), status.GetErrorCode());
}

void log(const Ort::Logger& logger, OrtLoggingLevel level, const std::string& message) {
  if (level >= logger.GetLoggingSeverityLevel())
    logger.LogMessage(level, ORT_TSTR("Ingot"), 0, kProviderName, message.c_str());
}

// ONNX Runtime numbers types as ONNX does, but for the three that it took up in another order.
ingot_type ingot_type_of(ONNXTensorElementDataType type) {
  constexpr std::array<ingot_type, 3> kReordered{INGOT_UINT2, INGOT_INT2, INGOT_FLOAT8E8M0};
  const auto place = static_cast<size_t>(type - ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT2);
  return place < kReordered.size() ? kReordered[place] : static_cast<ingot_type>(type);
}

TensorView view_of(Ort::ConstValue value, ingot_memory memory) {
  const Ort::TensorTypeAndShapeInfo info = value.GetTensorTypeAndShapeInfo();
  return {ingot_type_of(info.GetElementType()), value.GetTensorRawData(), info.GetShape(), memory};
}

bool is_packed(ingot_type type) { return bits_of(type) == 2 || bits_of(type) == 4; }

Array unpacked(const TensorView& view) {
  const size_t bits = bits_of(view.type);
  const auto* bytes = static_cast<const std::byte*>(view.data);
  std::vector<std::byte> elements(view.size());
  for (size_t i = 0; i < elements.size(); ++i)
    elements[i] = bytes[i * bits / 8] >> (i * bits % 8) & ~(std::byte{0xFF} << bits);
  return Array::convert({view.type, elements.data(), view.shape}, view.type);
}

std::vector<std::byte> packed(const Array& array) {
  const size_t bits = bits_of(array.type);
  const Bytes elements = array.bytes();
  std::vector<std::byte> bytes(stored_bytes(array));
  for (size_t i = 0; i < elements.size(); ++i)
    bytes[i * bits / 8] |= (elements[i] & ~(std::byte{0xFF} << bits)) << (i * bits % 8);
  return bytes;
}

size_t stored_bytes(const TensorView& view) { return (view.size() * bits_of(view.type) + 7) / 8; }

}  // namespace ingot::ort
