#include "aot/onnx/tensor_decoder.h"

#include <charconv>

#include "support/progress.h"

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

/// Files hold codes of under 8 bits side by side, the first in the lowest bits.
SharedBytes in_whole_bytes(const ir::Tensor& packed) {
  const int bits = code_bits(packed.type);
  const int64_t count = ir::element_count(packed.shape);
  const Bytes bytes = fetch(packed.data).bytes;
  check(std::ssize(bytes) == ceil_div(count * bits, 8), "{} bytes do not hold {} [{}]",
        bytes.size(), packed.type, join(packed.shape));
  std::vector<std::byte> codes(count);
  for (int64_t i = 0; i < count; ++i) {
    const int64_t first = i * bits;
    const std::byte low = bytes[first / 8] >> (first % 8);
    const std::byte high = bytes[(first + bits - 1) / 8] << (8 - first % 8);
    codes[i] = (low | high) & static_cast<std::byte>((1 << bits) - 1);
  }
  return SharedBytes::holding(std::move(codes));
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
  NamedTensor result = decode_lazily(message);
  fetch(result.tensor.data);
  return result;
}

NamedTensor TensorDecoder::decode_lazily(Message message) {
  Stage::poll();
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
      case kRawData: tensor.data = message.bytes(); break;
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
    // A list of integers has one 6-bit code in each, but otherwise what a byte would hold.
    const int bits = code_bits(tensor.type);
    const bool is_packed = bits % 8 != 0 && (bits != 6 || integers.empty());
    const int64_t size = is_packed ? ceil_div(tensor.byte_size() * bits, 8) : tensor.byte_size();
    if (is_external) tensor.data = external_data(std::move(external), size);
    if (is_packed) tensor.data = in_whole_bytes(tensor);
    check(tensor.has_data(), "as {} [{}] it needs {} bytes, but it has {}", tensor.type,
          join(tensor.shape), tensor.byte_size(), tensor.data.bytes.size());
  } catch (const Error& error) {
    fail(error.fault(), "the tensor '{}': {}", result.name, error.what());
  }
  return result;
}

NamedTensor TensorDecoder::decode_sparse(Message message) {
  constexpr int64_t kMostBytes = int64_t{1} << 30;
  NamedTensor values;
  ir::Tensor indices;
  Ints shape;
  while (message.next()) {
    switch (message.tag()) {
      case 1: values = decode(message.message()); break;
      case 2: indices = decode(message.message()).tensor; break;
      case 3: message.append_integers(shape); break;
      default: message.skip();
    }
  }
  const int64_t size = size_of(values.tensor.type);
  const int64_t count = std::ssize(values.tensor.data.bytes) / size;
  if (ir::element_count(shape) * size > kMostBytes)
    fail(Fault::Unsupported, "the sparse tensor '{}' would take over 1 GiB: store it densely",
         values.name);
  // Each value has a place among all the elements, or one along each dimension.
  const Ints extents = indices.shape.size() == 2 ? shape : Ints{ir::element_count(shape)};
  const std::vector<ir::Scalar> places = indices.values();
  check(
      std::ssize(places) == count * std::ssize(extents) && (count == 0 || !is_float(indices.type)),
      "the indices of the sparse tensor '{}' do not fit its values", values.name);
  std::vector<std::byte> dense(ir::element_count(shape) * size);
  auto next = places.begin();
  for (int64_t i = 0; i < count; ++i) {
    int64_t offset = 0;
    for (const int64_t extent : extents) {
      const int64_t place = std::get<int64_t>(*next++);
      check(place >= 0 && place < extent, "an index of the sparse tensor '{}' is out of range",
            values.name);
      offset = offset * extent + place;
    }
    check(!dense.empty(), "the sparse tensor '{}' has values, but no room", values.name);
    std::copy_n(&values.tensor.data.bytes[i * size], size, &dense[offset * size]);
  }
  return {values.name, {values.tensor.type, shape, SharedBytes::holding(std::move(dense))}};
}

ir::Names TensorDecoder::external_files() const {
  return transformed(external_files_, [](const auto& entry) { return entry.first; });
}

SharedBytes TensorDecoder::external_data(std::map<std::string, std::string> entries, int64_t size) {
  const std::string& location = entries["location"];
  check(!folder_.empty(), "its data is in the file '{}': name that file's folder in data_folder",
        location);
  check(stays_in_folder(location), "its data must be in the model's folder, not at '{}'", location);
  if (!external_files_.contains(location)) {
    try {
      external_files_[location] = LazyFile(folder_ + "/" + location).contents();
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
