#include "tasks/checkpoints/stored_tensor.h"

#include <bit>
#include <cstring>
#include <numeric>

#include "tasks/settings.h"

namespace ingot::tasks {
namespace {

/// By its bits.
const std::vector<float>& float16_values() {
  static const std::vector<float> kValues = [] {
    std::vector<uint16_t> all(1 << 16);
    std::iota(all.begin(), all.end(), 0);
    return Array::convert({INGOT_FLOAT16, all.data(), {std::ssize(all)}}, INGOT_FLOAT32)
        .to_vector<float>();
  }();
  return kValues;
}

ingot_type type_in_safetensors(const Settings& facts) {
  static const std::map<std::string, ingot_type> kTypes{
      {"F64", INGOT_FLOAT64},       {"F32", INGOT_FLOAT32},
      {"F16", INGOT_FLOAT16},       {"BF16", INGOT_BFLOAT16},
      {"I64", INGOT_INT64},         {"I32", INGOT_INT32},
      {"I8", INGOT_INT8},           {"U8", INGOT_UINT8},
      {"BOOL", INGOT_BOOL},         {"F8_E4M3", INGOT_FLOAT8E4M3FN},
      {"F8_E5M2", INGOT_FLOAT8E5M2}};
  const auto found = kTypes.find(facts.text("dtype"));
  if (found == kTypes.end())
    fail(Fault::Unsupported, "{} is of the type {:.20}: take another form of the checkpoint",
         facts.place(), facts.text("dtype"));
  return found->second;
}

}  // namespace

int64_t StoredTensor::elements() const {
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies());
}

int64_t StoredTensor::bytes() const {
  return blocks.empty() ? elements() * static_cast<int64_t>(ingot_type_size(type))
                        : elements() / shape.back() * row_bytes;
}

bool StoredTensor::is_real() const {
  return contains(std::array{INGOT_FLOAT16, INGOT_BFLOAT16, INGOT_FLOAT32, INGOT_FLOAT64}, type);
}

std::vector<float> StoredTensor::floats() const {
  if (!blocks.empty()) unreadable(file, "it has blocks where plain numbers belong");
  const SharedBytes data = read();
  if (ingot_type_size(type) != 2)
    return Array::convert({type, data.bytes.data(), shape}, INGOT_FLOAT32).to_vector<float>();
  const std::vector<float>& halves = float16_values();
  return transformed(std::span(reinterpret_cast<const uint16_t*>(data.bytes.data()), elements()),
                     [&](uint16_t bits) {
                       return type == INGOT_FLOAT16 ? halves[bits]
                                                    : std::bit_cast<float>(uint32_t{bits} << 16);
                     });
}

StoredTensor stored_at(const std::shared_ptr<const os::InputFile>& file, int64_t offset,
                       StoredTensor outline) {
  constexpr double kMostElements = 0x1p44;
  double count = 1;
  for (const int64_t size : outline.shape)
    count *= size >= 0 ? std::max(static_cast<double>(size), 1.0) : kMostElements;
  if (count >= kMostElements || offset < 0 || outline.bytes() > file->stamp().size - offset)
    unreadable(outline.file, "a tensor runs past its end");
  outline.read = [file, offset, size = outline.bytes()] { return file->read(offset, size); };
  return outline;
}

StoredTensors read_safetensors(const std::string& path) {
  constexpr int64_t kLongestHeader = 100 << 20;
  const std::string place = fmt::format("'{}'", path);
  const auto file = std::make_shared<const os::InputFile>(path);
  int64_t length = -1;
  if (file->stamp().size >= 8) file->read(0, std::as_writable_bytes(std::span(&length, 1)));
  if (length < 0 || length > std::min(kLongestHeader, file->stamp().size - 8))
    unreadable(place, "it is no safetensors file, or only the start of one");
  const Settings header = Settings::parse(text_of(file->read(8, length).bytes), place);
  StoredTensors tensors;
  for (const auto& entry : header.all().items()) {
    if (entry.key() == "__metadata__") continue;
    const Settings facts = header.section(entry.key());
    const Ints ends = facts.tokens("data_offsets");
    if (ends.size() != 2 || ends[0] < 0 || ends[0] > file->stamp().size)
      facts.needs("a start and an end", "data_offsets");
    const StoredTensor tensor = stored_at(
        file, 8 + length + ends[0], {type_in_safetensors(facts), facts.tokens("shape"), {}, place});
    if (ends[0] + tensor.bytes() != ends[1]) facts.needs("the size of its shape", "data_offsets");
    tensors[entry.key()] = tensor;
  }
  return tensors;
}

StoredTensor of_floats(Shape shape, std::function<std::vector<float>()> make) {
  return {INGOT_FLOAT32, std::move(shape),
          [make = std::move(make)] { return bytes_holding(make()); }};
}

StoredTensor stacked(const std::vector<StoredTensor>& parts) {
  StoredTensor whole = parts.front();
  for (const StoredTensor& next : parts) {
    if (std::tie(next.type, next.shape, next.blocks) !=
        std::tie(whole.type, whole.shape, whole.blocks))
      unreadable(next.file, "the experts of one layer are not stored alike");
  }
  whole.shape.insert(whole.shape.begin(), std::ssize(parts));
  whole.read = [parts] {
    std::vector<std::byte> all;
    all.reserve(parts.size() * parts.front().bytes());
    for (const StoredTensor& next : parts)
      std::ranges::copy(next.read().bytes, std::back_inserter(all));
    return SharedBytes::holding(std::move(all));
  };
  return whole;
}

StoredTensor with_last_two_swapped(const StoredTensor& x) {
  StoredTensor result = x;
  std::swap(result.shape.end()[-2], result.shape.back());
  result.read = [x] {
    const int64_t height = x.shape.end()[-2];
    const int64_t width = x.shape.back();
    const SharedBytes data = x.read();
    TensorView view(x.type, data.bytes.data(), {x.elements() / (height * width), width, height});
    view.strides = {height * width, 1, width};
    const auto dense = std::make_shared<const Array>(Array::convert(view, x.type));
    return SharedBytes{dense->bytes(), dense};
  };
  return result;
}

StoredTensor with_rows_from(const StoredTensor& x, const std::function<int64_t(int64_t)>& source) {
  StoredTensor result = x;
  result.read = [x, source] {
    const int64_t size = x.bytes() / x.shape[0];
    const SharedBytes data = x.read();
    std::vector<std::byte> moved(x.bytes());
    for (int64_t row = 0; row < x.shape[0]; ++row)
      std::memcpy(&moved[row * size], &data.bytes[source(row) * size], size);
    return SharedBytes::holding(std::move(moved));
  };
  return result;
}

}  // namespace ingot::tasks
