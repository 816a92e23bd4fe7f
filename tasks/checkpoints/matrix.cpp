#include "tasks/checkpoints/matrix.h"

#include <cstring>

namespace ingot::tasks {
namespace {

constexpr std::string_view kTakeAnother =
    "take another form of the checkpoint, or one that is not quantized";

/// Numbers of a few bits in a tensor of words, the first in the lowest bits.
class Fields {
 public:
  Fields(const StoredTensor& x, int64_t bits)
      : data_(x.read()), bits_(bits), width_(x.shape.back()) {}

  /// Field `place` of the word at (row, column).
  [[nodiscard]] uint32_t at(int64_t row, int64_t column, int64_t place) const {
    uint32_t word = 0;
    std::memcpy(&word, &data_.bytes[(row * width_ + column) * sizeof word], sizeof word);
    return word >> place * bits_ & ((1U << bits_) - 1);
  }

 private:
  SharedBytes data_;
  int64_t bits_;
  int64_t width_;
};

/// `pick(fields, row, column)` finds each number of the result in `source`.
template <class Pick>
StoredTensor repacked(const StoredTensor& source, int64_t rows, int64_t columns, int64_t bits,
                      const Pick& pick) {
  const int64_t width = ceil_div(columns * bits, 8);
  const auto read = [=] {
    constexpr int64_t kBand = 64;  // Of rows, whose sources share their lines of the cache.
    const Fields fields(source, bits);
    std::vector<uint8_t> bytes(rows * width);
    for (int64_t top = 0; top < rows; top += kBand) {
      for (int64_t column = 0; column < columns; ++column) {
        for (int64_t row = top; row < std::min(top + kBand, rows); ++row)
          bytes[row * width + column * bits / 8] |= pick(fields, row, column) << column * bits % 8;
      }
    }
    return bytes_holding(std::move(bytes));
  };
  return {INGOT_UINT8, {rows, width}, read, source.file};
}

/// Floats of four bits, with a byte of scale for each `group`, as GGUF's blocks of `elements`.
/// There the scales come first, and a group's halves share its bytes.
StoredTensor as_float4_blocks(const StoredTensor& codes, const StoredTensor& scales,
                              const Shape& shape, const std::string& format, int64_t group,
                              int64_t elements) {
  if (shape.back() % elements != 0)
    fail(Fault::Unsupported,
         "{} has rows of {} floats of four bits, and not of a multiple of {}: {}", codes.file,
         shape.back(), elements, kTakeAnother);
  const auto read = [=] {
    const SharedBytes nibbles = codes.read();
    const SharedBytes factors = scales.read();
    const auto code = [&](int64_t i) { return nibbles.bytes[i / 2] >> i % 2 * 4 & std::byte{15}; };
    std::vector<std::byte> blocks;
    for (int64_t start = 0; start < 2 * std::ssize(nibbles.bytes); start += group) {
      if (start % elements == 0)
        std::ranges::copy(factors.bytes.subspan(start / group, elements / group),
                          std::back_inserter(blocks));
      for (int64_t i = start; i < start + group / 2; ++i)
        blocks.push_back(code(i) | code(i + group / 2) << 4);
    }
    return SharedBytes::holding(std::move(blocks));
  };
  return {INGOT_UINT8, shape, read, codes.file, format, shape.back() / 2 + shape.back() / group};
}

class MatrixReader {
 public:
  MatrixReader(Checkpoint& checkpoint, const std::string& layer, const Shape& shape)
      : checkpoint_(checkpoint),
        settings_(checkpoint.config.section("quantization_config")),
        layer_(layer),
        shape_(shape),
        rows_(shape.end()[-2]),
        columns_(shape.back()) {}

  Matrix read() {
    if (has("_blocks")) return as_mxfp4();
    if (shape_.size() == 2 && has(".qweight"))
      return settings_["quant_method"] == "awq" ? as_awq() : as_gptq();
    const std::string name = has(".weight_packed") ? ".weight_packed" : ".weight";
    const ingot_type type = checkpoint_.take(layer_ + name).type;
    if (shape_.size() == 2 && has(".weight_scale") && type == INGOT_UINT8) return as_nvfp4(name);
    if (shape_.size() == 2 && has(".weight_scale") && type == INGOT_INT32)
      return as_packed_integers();
    const StoredTensor codes = checkpoint_.take(layer_ + name, shape_);
    if (codes.is_real() || !codes.blocks.empty())
      return {codes.is_real() ? Matrix::Kind::Plain : Matrix::Kind::Blocks, codes};
    if ((type == INGOT_FLOAT8E4M3FN || type == INGOT_FLOAT8E5M2) &&
        (has(".weight_scale") || has(".weight_scale_inv")) && shape_.size() == 2)
      return as_float8(codes);
    fail(Fault::Unsupported, "the weight '{}{}' is {}, with no scales that Ingot knows: {}", layer_,
         name, ingot_type_name(type), kTakeAnother);
  }

 private:
  [[nodiscard]] bool has(const std::string& ending) const {
    return checkpoint_.has(layer_ + ending);
  }

  /// With a type of zero, any real one will do.
  StoredTensor part(const std::string& ending, ingot_type type,
                    const std::optional<Shape>& shape = {}) {
    StoredTensor tensor = checkpoint_.take(layer_ + ending, shape);
    if (type != 0 ? tensor.type != type : !tensor.is_real())
      fail(Fault::Unsupported, "the weight '{}{}' is {}: {}", layer_, ending,
           ingot_type_name(tensor.type), kTakeAnother);
    return tensor;
  }

  /// The size of a group, given how many a row has.
  [[nodiscard]] int64_t group_of(const StoredTensor& scales, size_t axis) const {
    const int64_t count = scales.shape.size() == 2 ? scales.shape[axis] : 0;
    if (count <= 0 || scales.shape[1 - axis] != rows_ || columns_ % count != 0 ||
        columns_ % 8 != 0 || rows_ % 8 != 0)
      unreadable(scales.file, fmt::format("the scales of '{}' are not for whole groups", layer_));
    return columns_ / count;
  }

  /// A word has eight outputs, the even ones first.
  Matrix as_awq() {
    const StoredTensor scales = part(".scales", 0);
    const int64_t group = group_of(scales, 0);
    const auto pick = [](const Fields& x, int64_t row, int64_t column) {
      return x.at(column, row / 8, row % 8 / 2 + row % 2 * 4);
    };
    return {
        Matrix::Kind::Integers,
        repacked(part(".qweight", INGOT_INT32, {{columns_, rows_ / 8}}), rows_, columns_, 4, pick),
        with_last_two_swapped(scales),
        repacked(part(".qzeros", INGOT_INT32, {{columns_ / group, rows_ / 8}}), rows_,
                 columns_ / group, 4, pick),
        group,
        4};
  }

  /// A word has adjacent inputs. With `desc_act`, those of a group lie anywhere, and are gathered.
  Matrix as_gptq() {
    const int64_t bits = settings_.choice("bits", {4, 8, 2}, kTakeAnother);
    const int64_t share = 32 / bits;
    const StoredTensor scales = part(".scales", 0);
    const int64_t group = group_of(scales, 0);
    Ints order = count_up(0, columns_);
    if (has(".g_idx")) {
      const std::vector<float> groups = part(".g_idx", INGOT_INT32, {{columns_}}).floats();
      std::ranges::stable_sort(order, {}, [&](int64_t i) { return groups[i]; });
      for (int64_t i = 0; i < columns_; ++i) {
        if (static_cast<int64_t>(groups[order[i]]) != i / group)
          unreadable(scales.file, fmt::format("the groups of '{}' are uneven", layer_));
      }
    }
    const std::string key = settings_.has("checkpoint_format") ? "checkpoint_format" : "format";
    const uint32_t lowered_by =
        settings_.choice(key, {"gptq", "gptq_v2"}, kTakeAnother) == "gptq" ? 1 : 0;
    const auto code = [=](const Fields& x, int64_t row, int64_t column) {
      return x.at(order[column] / share, row, order[column] % share);
    };
    const auto zero = [=](const Fields& x, int64_t row, int64_t column) {
      return (x.at(column, row / share, row % share) + lowered_by) % (1U << bits);
    };
    return {Matrix::Kind::Integers,
            repacked(part(".qweight", INGOT_INT32, {{ceil_div(columns_, share), rows_}}), rows_,
                     columns_, bits, code),
            with_last_two_swapped(scales),
            repacked(part(".qzeros", INGOT_INT32, {{columns_ / group, ceil_div(rows_, share)}}),
                     rows_, columns_ / group, bits, zero),
            group,
            bits,
            std::ranges::is_sorted(order) ? Ints() : order};
  }

  /// As compressed-tensors writes them.
  Matrix as_packed_integers() {
    const StoredTensor scales = part(".weight_scale", 0);
    const int64_t group = group_of(scales, 1);
    const int64_t bits =
        part(".weight_packed", INGOT_INT32).shape == Shape{rows_, columns_ / 4} ? 8 : 4;
    const int64_t share = 32 / bits;
    StoredTensor codes = part(".weight_packed", INGOT_INT32, {{rows_, columns_ / share}});
    codes.type = INGOT_UINT8;
    codes.shape.back() *= 4;
    Matrix matrix{Matrix::Kind::Integers, codes, scales, {}, group, bits};
    if (has(".weight_zero_point")) {
      matrix.zeros = repacked(
          part(".weight_zero_point", INGOT_INT32, {{rows_ / share, columns_ / group}}), rows_,
          columns_ / group, bits, [=](const Fields& x, int64_t row, int64_t column) {
            return x.at(row / share, column, row % share);
          });
    }
    return matrix;
  }

  /// A scale is for the whole matrix, for a row or for a tile. Each row gets its own.
  Matrix as_float8(const StoredTensor& codes) {
    const StoredTensor scales =
        part(has(".weight_scale") ? ".weight_scale" : ".weight_scale_inv", 0);
    const Shape grid = scales.shape.size() == 2 ? scales.shape : Shape{scales.elements(), 1};
    const bool is_tiled =
        std::ranges::min(grid) > 0 && (grid[1] > 1 || (grid[0] != 1 && grid[0] != rows_));
    Ints tile{grid[0] == rows_ ? 1 : rows_, columns_};
    if (is_tiled)
      tile = settings_.has("weight_block_size") ? settings_.tokens("weight_block_size")
                                                : Ints{rows_ / grid[0], columns_ / grid[1]};
    if (tile.size() != 2 || std::ranges::min(tile) <= 0 || std::ranges::max(tile) > INT32_MAX ||
        grid != Shape{ceil_div(rows_, tile[0]), ceil_div(columns_, tile[1])})
      unreadable(scales.file, fmt::format("the scales of '{}' are not for whole tiles", layer_));
    const auto for_each_row = [=, rows = rows_] {
      const std::vector<float> given = scales.floats();
      return transformed(count_up(0, rows * grid[1]), [&](int64_t i) {
        return given[i / grid[1] / tile[0] * grid[1] + i % grid[1]];
      });
    };
    return {Matrix::Kind::Float8, codes, of_floats({rows_, grid[1]}, for_each_row), {}, tile[1]};
  }

  /// ModelOpt multiplies by the scale of the whole matrix, and compressed-tensors divides.
  Matrix as_nvfp4(const std::string& name) {
    const bool divides = has(".weight_global_scale");
    const StoredTensor whole = part(divides ? ".weight_global_scale" : ".weight_scale_2", 0);
    if (whole.elements() != 1)
      unreadable(whole.file, fmt::format("'{}' has several scales for all of it", layer_));
    const float scale = whole.floats()[0];
    return {Matrix::Kind::Blocks,
            as_float4_blocks(part(name, INGOT_UINT8, {{rows_, columns_ / 2}}),
                             part(".weight_scale", INGOT_FLOAT8E4M3FN, {{rows_, columns_ / 16}}),
                             shape_, "gguf:nvfp4", 16, 64),
            of_floats({1, 1}, [=] { return std::vector{divides ? 1 / scale : scale}; })};
  }

  Matrix as_mxfp4() {
    Shape grid = shape_;
    grid.back() /= 32;
    return {Matrix::Kind::Blocks,
            as_float4_blocks(part("_blocks", INGOT_UINT8, concatenated(grid, {16})),
                             part("_scales", INGOT_UINT8, grid), shape_, "gguf:mxfp4", 32, 32)};
  }

  Checkpoint& checkpoint_;
  Settings settings_;
  const std::string& layer_;
  const Shape& shape_;
  int64_t rows_;
  int64_t columns_;
};

}  // namespace

void expect_known_quantization(const Settings& config) {
  for (const char* key : {"compression_config", "quantization"}) config.refuse(key, kTakeAnother);
  const Settings settings = config.section("quantization_config");
  const Document method = settings.choice(
      "quant_method", {"modelopt", "awq", "compressed-tensors", "fp8", "gptq", "mxfp4"},
      kTakeAnother);
  for (const char* key : {"transform_config", "sparsity_config", "dynamic", "rotation"})
    settings.refuse(key, kTakeAnother);
  if (method != "awq") return;
  settings.choice("bits", {4}, kTakeAnother);
  for (const char* key : {"version", "format"})
    settings.choice(key, {"gemm", "GEMM"}, kTakeAnother);
}

bool has_matrix(const Checkpoint& checkpoint, const std::string& layer) {
  return std::ranges::any_of(std::array{".weight", ".qweight", ".weight_packed", "_blocks"},
                             [&](const char* ending) { return checkpoint.has(layer + ending); });
}

Matrix take_matrix(Checkpoint& checkpoint, const std::string& layer, const Shape& shape) {
  return MatrixReader(checkpoint, layer, shape).read();
}

Matrix stacked(const std::vector<Matrix>& experts) {
  Matrix whole = experts.front();
  for (const Matrix& x : experts) {
    if (!x.inputs.empty())
      fail(Fault::Unsupported, "{} has experts that were quantized with desc_act: {}", x.codes.file,
           kTakeAnother);
    if (x.kind != whole.kind || x.block != whole.block ||
        x.zeros.has_value() != whole.zeros.has_value() ||
        x.scales.has_value() != whole.scales.has_value())
      unreadable(x.codes.file, "the experts of one layer are not stored alike");
  }
  whole.codes = stacked(transformed(experts, [](const Matrix& x) { return x.codes; }));
  if (whole.scales)
    whole.scales = stacked(transformed(experts, [](const Matrix& x) { return *x.scales; }));
  if (whole.zeros)
    whole.zeros = stacked(transformed(experts, [](const Matrix& x) { return *x.zeros; }));
  return whole;
}

}  // namespace ingot::tasks
