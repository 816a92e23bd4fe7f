#include "aot/onnx/tensor_decoder.h"

#include <charconv>

#include "support/os.h"

namespace ingot::aot::onnx {
namespace {

enum TensorField : uint8_t {
  kDims = 1,
  kDataType = 2,
  kFloatData = 4,
  kInt32Data = 5,
  kInt64Data = 7,
  kName = 8,
  kRawData = 9,
  kDoubleData = 10,
  kUInt64Data = 11,
  kExternalData = 13,
  kDataLocation = 14,
};

uint64_t parse_size(const std::string& digits) {
  uint64_t value = 0;
  const char* end = digits.data() + digits.size();
  const auto [stop, error] = std::from_chars(digits.data(), end, value);
  check(digits.empty() || (error == std::errc() && stop == end), "'{}' is not a size", digits);
  return value;
}

bool stays_in_folder(std::string location) {
  std::ranges::replace(location, '\\', '/');
  return !location.empty() && location[0] != '/' &&
         location.find_first_of({':', '\0'}) == std::string::npos &&
         ("/" + location + "/").find("/../") == std::string::npos;
}

}  // namespace

std::pair<std::string, std::string> decode_entry(Message message) {
  std::pair<std::string, std::string> entry;
  while (message.next()) {
    switch (message.tag()) {
      case 1: entry.first = message.string(); break;
      case 2: entry.second = message.string(); break;
      default: message.skip();
    }
  }
  return entry;
}

NamedTensor TensorDecoder::decode(Message message) {
  NamedTensor result;
  ir::Tensor& tensor = result.tensor;
  int64_t type = 0;
  Ints integers;
  std::string listed;
  std::map<std::string, std::string> external;
  bool is_external = false;
  while (message.next()) {
    switch (message.tag()) {
      case kDims: message.append_integers(tensor.shape); break;
      case kDataType: type = message.integer(); break;
      case kName: result.name = message.string(); break;
      case kRawData: tensor.data = {bytes_of(message.view()), file_.owner}; break;
      case kFloatData:
      case kDoubleData: listed += message.fixed_bytes(); break;
      case kInt32Data:
      case kInt64Data:
      case kUInt64Data: message.append_integers(integers); break;
      case kExternalData: external.insert(decode_entry(message.message())); break;
      case kDataLocation: is_external = message.integer() == 1; break;
      default: message.skip();
    }
  }

  try {
    tensor.type = ir::dtype_from_code(type);
    // Narrow types, float16 among them, are listed as integers that hold their bits.
    for (const int64_t& bits : integers) {
      listed.append(reinterpret_cast<const char*>(&bits), size_of(tensor.type));
    }
    if (const Bytes bytes = bytes_of(listed); !bytes.empty()) {
      tensor.data = SharedBytes::holding({bytes.begin(), bytes.end()});
    }
    if (is_external) tensor.data = external_data(std::move(external), tensor.byte_size());
    check(tensor.has_data(), "as {} [{}] it needs {} bytes, but it has {}", tensor.type,
          join(tensor.shape), tensor.byte_size(), tensor.data.bytes.size());
  } catch (const Error& error) {
    fail(error.fault(), "the tensor '{}': {}", result.name, error.what());
  }
  return result;
}

SharedBytes TensorDecoder::external_data(std::map<std::string, std::string> entries, int64_t size) {
  const std::string& location = entries["location"];
  check(stays_in_folder(location), "its data must be in the model's folder, not at '{}'", location);
  if (!external_files_.contains(location)) {
    try {
      external_files_[location] = os::map_file(folder_ + "/" + location);
    } catch (const Error& error) {
      fail(error.fault(), "{}. Keep the model's data file beside it", error.what());
    }
  }
  const SharedBytes& file = external_files_[location];
  const uint64_t offset = parse_size(entries["offset"]);
  const uint64_t length = entries.contains("length") ? parse_size(entries["length"]) : size;
  check(offset <= file.bytes.size() && length <= file.bytes.size() - offset,
        "'{}' is cut off before its data: download it again", location);
  return file.slice(offset, length);
}

}  // namespace ingot::aot::onnx
