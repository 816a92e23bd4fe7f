#include "tasks/checkpoints/gguf.h"

#include <cstring>

namespace ingot::tasks {
namespace {

constexpr std::string_view kGgufMagic = "GGUF";

struct GgmlType {
  uint32_t number;
  std::string_view name;
  ingot_type plain = 0;
  int64_t elements = 0;  ///< Of a block. Zero if Ingot has no such blocks.
  int64_t bytes = 0;
};

constexpr auto kGgmlTypes = std::to_array<GgmlType>({
    {0, "f32", INGOT_FLOAT32},
    {1, "f16", INGOT_FLOAT16},
    {30, "bf16", INGOT_BFLOAT16},
    {2, "q4_0", 0, 32, 18},
    {3, "q4_1", 0, 32, 20},
    {6, "q5_0", 0, 32, 22},
    {7, "q5_1", 0, 32, 24},
    {8, "q8_0", 0, 32, 34},
    {10, "q2_k", 0, 256, 84},
    {11, "q3_k", 0, 256, 110},
    {12, "q4_k", 0, 256, 144},
    {13, "q5_k", 0, 256, 176},
    {14, "q6_k", 0, 256, 210},
    {20, "iq4_nl", 0, 32, 18},
    {23, "iq4_xs", 0, 256, 136},
    {39, "mxfp4", 0, 32, 17},
    {40, "nvfp4", 0, 64, 36},
    {16, "iq2_xxs"},
    {17, "iq2_xs"},
    {18, "iq3_xxs"},
    {19, "iq1_s"},
    {21, "iq3_s"},
    {22, "iq2_s"},
    {29, "iq1_m"},
    {34, "tq1_0"},
    {35, "tq2_0"},
});

class GgufReader {
 public:
  explicit GgufReader(const std::string& path)
      : place_(fmt::format("'{}'", path)), file_(std::make_shared<const os::InputFile>(path)) {}

  Gguf read() && {
    constexpr uint64_t kMostEntries = 1 << 16;
    if (take(kGgufMagic.size()) != kGgufMagic) unreadable(place_, "it is no GGUF file");
    if (const auto version = number<uint32_t>(); version != 2 && version != 3)
      fail(Fault::Unsupported,
           "{} has version {} of GGUF, or is big-endian: convert the model again", place_, version);
    const auto tensor_count = number<uint64_t>();
    const auto key_count = number<uint64_t>();
    if (std::max(tensor_count, key_count) > kMostEntries)
      unreadable(place_, "it claims too many entries");
    Document values = Document::object();
    for (uint64_t i = 0; i < key_count; ++i) {
      const std::string key = string();
      if (!values.emplace(key, value(number<uint32_t>(), false)).second)
        unreadable(place_, fmt::format("it has the key '{}' twice", key));
    }
    Gguf gguf{Settings(std::move(values), place_), {}, {}};
    std::map<std::string, int64_t> offsets;
    for (uint64_t i = 0; i < tensor_count; ++i) {
      const std::string name = string();
      if (!gguf.tensors.emplace(name, outline(name)).second)
        unreadable(place_, fmt::format("it has the tensor '{}' twice", name));
      offsets[name] = static_cast<int64_t>(std::min<uint64_t>(number<uint64_t>(), INT64_MAX / 2));
    }
    const int64_t start = round_up(position_, gguf.settings.size("general.alignment", 32));
    int64_t total = 0;
    for (auto& [name, tensor] : gguf.tensors) {
      tensor = stored_at(file_, start + offsets[name], tensor);
      total += tensor.bytes();
      if (total > file_->stamp().size) unreadable(place_, "its tensors overlap");
    }
    return gguf;
  }

 private:
  /// Valid until the next call.
  std::string_view take(uint64_t count) {
    constexpr int64_t kLongestHeader = 128 << 20;
    constexpr int64_t kPieceBytes = 1 << 20;
    const int64_t size = file_->stamp().size;
    if (count > static_cast<uint64_t>(std::min(size, kLongestHeader) - position_))
      unreadable(place_, "its header is cut off, or far too long");
    const auto wanted = static_cast<int64_t>(count);
    if (position_ + wanted > piece_start_ + std::ssize(piece_.bytes)) {
      piece_ = file_->read(position_, std::min(std::max(wanted, kPieceBytes), size - position_));
      piece_start_ = position_;
    }
    return text_of(piece_.bytes)
        .substr(std::exchange(position_, position_ + wanted) - piece_start_, count);
  }

  template <class T>
  T number() {
    T x{};
    std::memcpy(&x, take(sizeof x).begin(), sizeof x);
    return x;
  }

  std::string string() { return std::string(take(number<uint64_t>())); }

  Document value(uint32_t type, bool is_item) {
    if (--values_left_ < 0) unreadable(place_, "it has far more values than any model needs");
    switch (type) {
      case 0: return number<uint8_t>();
      case 1: return number<int8_t>();
      case 2: return number<uint16_t>();
      case 3: return number<int16_t>();
      case 4: return number<uint32_t>();
      case 5: return number<int32_t>();
      case 6: return number<float>();
      case 7: return number<uint8_t>() != 0;
      case 8: return string();
      case 10: return number<uint64_t>();
      case 11: return number<int64_t>();
      case 12: return number<double>();
      default: break;
    }
    if (type != 9 || is_item) unreadable(place_, "a value is of an unknown type");
    const auto item_type = number<uint32_t>();
    Document items = Document::array();
    for (auto left = number<uint64_t>(); left > 0; --left) items.push_back(value(item_type, true));
    return items;
  }

  /// The file lists dimensions from the fastest.
  StoredTensor outline(const std::string& name) {
    const auto rank = number<uint32_t>();
    if (rank == 0 || rank > 4)
      unreadable(place_, fmt::format("'{}' has {} dimensions", name, rank));
    StoredTensor tensor{INGOT_UINT8, Shape(rank), {}, place_};
    for (size_t axis = rank; axis-- > 0;) tensor.shape[axis] = number<int64_t>();
    if (std::ranges::min(tensor.shape) <= 0 || std::ranges::max(tensor.shape) > INT32_MAX)
      unreadable(place_, fmt::format("'{}' has the shape [{}]", name, join(tensor.shape)));
    const auto code = number<uint32_t>();
    const auto* type = std::ranges::find(kGgmlTypes, code, &GgmlType::number);
    if (type == kGgmlTypes.end() || (type->plain == 0 && type->elements == 0)) {
      fail(Fault::Unsupported,
           "'{:.100}' in {} is of the type {}, which Ingot lacks: take a file of a K type, such as "
           "Q4_K_M",
           name, place_, type == kGgmlTypes.end() ? std::to_string(code) : std::string(type->name));
    }
    if (type->plain != 0) {
      tensor.type = type->plain;
      return tensor;
    }
    if (tensor.shape.back() % type->elements != 0)
      unreadable(place_, fmt::format("the rows of '{}' are not whole blocks", name));
    tensor.blocks = fmt::format("gguf:{}", type->name);
    tensor.row_bytes = tensor.shape.back() / type->elements * type->bytes;
    return tensor;
  }

  std::string place_;
  std::shared_ptr<const os::InputFile> file_;
  int64_t position_ = 0;
  SharedBytes piece_;
  int64_t piece_start_ = 0;
  int64_t values_left_ = 3'000'000;
};

}  // namespace

bool looks_like_gguf(const std::string& path) {
  const os::InputFile file(path);
  return path.ends_with(".gguf") ||
         text_of(file.read(0, std::min<int64_t>(file.stamp().size, 4)).bytes) == kGgufMagic;
}

Gguf read_gguf(const std::string& path) {
  Gguf given = GgufReader(path).read();
  given.paths = {path};
  const int64_t count =
      given.settings["split.count"] == 0 ? 1 : given.settings.size("split.count", 1);
  if (count == 1) return given;
  const auto ending = [&](int64_t part) {
    return fmt::format("-{:05}-of-{:05}.gguf", part + 1, count);
  };
  const Ints own = given.settings.tokens("split.no");
  if (own.size() != 1 || own[0] < 0 || own[0] >= count || !path.ends_with(ending(own[0]))) {
    fail(Fault::File,
         "'{}' is one of {} parts, which are found by their names: let those end as in '{}'", path,
         count, ending(0));
  }
  Gguf whole;
  for (int64_t part = 0; part < count; ++part) {
    const std::string name = path.substr(0, path.size() - ending(own[0]).size()) + ending(part);
    if (!os::exists(name)) fail(Fault::File, "the model's part '{}' is missing: download it", name);
    Gguf next = part == own[0] ? given : GgufReader(name).read();
    if (part == 0) whole.settings = next.settings;
    whole.tensors.merge(next.tensors);
    if (!next.tensors.empty())
      unreadable(next.settings.place(), "it has a tensor that an earlier part has");
    whole.paths.push_back(name);
  }
  return whole;
}

}  // namespace ingot::tasks
