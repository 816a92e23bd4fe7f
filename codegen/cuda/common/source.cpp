#include "codegen/cuda/common/source.h"

#include <bit>
#include <charconv>
#include <cmath>
#include <utility>

#include "codegen/cuda/common/count_reader.h"

namespace ingot::codegen::cuda {
namespace {

// One of these, and when it opens, stand before each Blank until the source is whole.
constexpr char kMarkOfSize = '\1';
constexpr char kMarkOfDivisor = '\2';

void find_blanks(Program& program) {
  const std::string marked = std::exchange(program.source, {});
  for (size_t i = 0; i < marked.size(); ++i) {
    if (marked[i] != kMarkOfSize && marked[i] != kMarkOfDivisor) {
      program.source += marked[i];
      continue;
    }
    Blank& blank = program.blanks.emplace_back(
        Blank{.place = program.source.size(), .has_reciprocal = marked[i] == kMarkOfDivisor});
    blank.opens = static_cast<Blank::Opens>(marked[++i]);
    std::from_chars(&marked[i + 1], &marked.back(), blank.value);
  }
}

}  // namespace

std::string_view memory_type(DType type) {
  switch (type) {
    case DType::Float16: return "half";
    case DType::Float32: return "float";
    case DType::Float64: return "double";
    case DType::Bool: return "boolean";
    default: return to_string(is_code(type) ? DType::UInt8 : type);
  }
}

std::string_view register_type(DType type) {
  return type == DType::Bool ? "bool" : memory_type(arithmetic_type(type));
}

std::string literal(const ir::Scalar& value, DType type) {
  if (type == DType::Bool) return as_double(value) != 0 ? "true" : "false";
  if (!is_float(type)) {
    const int64_t number = std::get<int64_t>(value);
    return fmt::format(fmt::runtime(number == INT64_MIN ? "{0}(1ULL << 63)" : "{0}({1})"),
                       register_type(type), number);
  }
  const double number = as_double(value);
  const bool is_double = type == DType::Float64;
  if (std::isfinite(number)) {
    // Seventeen digits give back any double, and nine any float.
    return is_double ? fmt::format("{:#.17g}", number) : fmt::format("{:#.9g}F", number);
  }
  if (is_double) return fmt::format("real({:#x}ULL)", std::bit_cast<uint64_t>(number));
  return fmt::format("real({:#x}U)", std::bit_cast<uint32_t>(static_cast<float>(number)));
}

void Source::append(const std::string& statement) {
  body_ += std::string(statement.starts_with('#') ? 0 : 2 * depth_, ' ') + statement + '\n';
}

void Source::close(std::string_view suffix) {
  --depth_;
  line("}}{}", suffix);
}

void Source::configure(std::string_view name, int64_t value) {
  config_ += fmt::format("  static constexpr int {} = {};\n", name, value);
}

void Source::configure(std::string_view name, DType type) {
  switch (type) {
    case DType::Float8E4M3FN: return configure_type(name, "float8_e4m3");
    case DType::Float8E5M2: return configure_type(name, "float8_e5m2");
    case DType::Float8E8M0: return configure_type(name, "float8_e8m0");
    case DType::Float4E2M1: return configure_type(name, "float4_e2m1");
    default: return configure_type(name, memory_type(type));
  }
}

void Source::configure_type(std::string_view name, std::string_view type) {
  config_ += fmt::format("  using {} = {};\n", name, type);
}

std::string Source::number(int64_t value, char mark, Blank::Opens opens) {
  if (opens == Blank::Opens::Never || !std::in_range<int32_t>(value)) return std::to_string(value);
  has_blanks_ = true;
  return fmt::format("{}{}{}", mark, static_cast<char>(opens), value);
}

std::string Source::size(const Sym& value) {
  return value.is_constant() ? number(value.constant(), kMarkOfSize, blanks_open_)
                             : parameter(value);
}
std::string Source::size_in_tiles(const Sym& value, int64_t tile) {
  if (blanks_open_ == Blank::Opens::Never || value.divisor() % tile != 0) return size(value);
  return fmt::format("{} * {}", size(value / tile), tile);
}
std::string Source::stride(const Sym& value) {
  constexpr int64_t kShort = 128;
  if (!value.is_constant() || value.constant() > kShort) return size(value);
  return number(value.constant(), kMarkOfSize, std::min(blanks_open_, Blank::Opens::IfShared));
}
std::string Source::sizes(const Syms& values) {
  return join(transformed(values, [&](const Sym& value) { return size(value); }));
}
std::string Source::wide_size(const Sym& value) {
  return value.is_constant() ? to_string(value) : parameter(value, true);
}

std::string Source::divisor(const Sym& value) {
  if (kernel_.wide_indices || kernel_.is_counted(value)) return size(value);
  if (value.is_constant()) return number(value.constant(), kMarkOfDivisor, blanks_open_);
  const std::string plain = size(value);
  return with_reciprocal(plain, wide_size(reciprocal_of(value)));
}

std::string Source::map(TensorMap map) {
  maps_.push_back(std::move(map));
  return fmt::format("map{}", maps_.size() - 1);
}

std::string Source::parameter(const Sym& value, bool is_wide) {
  const std::pair wanted(value, is_wide);
  if (!contains(scalars_, wanted)) scalars_.push_back(wanted);
  return fmt::format("s{}", std::ranges::find(scalars_, wanted) - scalars_.begin());
}

/// A launch has blocks for the most that the counts can be, and those that are spare leave at once.
Source Source::with_counts_read(const Sym& blocks) const {
  if (kernel_.counts.empty() || kernel_.as<Steering>() != nullptr) return *this;
  Source whole = *this;
  whole.body_.clear();
  CountReader counts(whole);
  whole.line("wait_for_inputs();");
  for (size_t i = 0; i < scalars_.size(); ++i) {
    const auto& [value, is_wide] = scalars_[i];
    if (kernel_.is_counted(value))
      whole.line("const {} s{} = {};", is_wide ? "int64" : "Index", i, counts(value));
  }
  const std::string needed = counts(blocks);
  whole.line("if (read({} + {}) != 0 || block >= {}) return;", counts.table(), kFailedSlot, needed);
  whole.body_ += body_;
  return whole;
}

Program Source::finish(Program program, const std::vector<std::string>& includes,
                       int64_t resident_blocks) const {
  const Source whole = with_counts_read(program.blocks);
  std::vector<std::string> parameters;
  parameters.reserve(kernel_.buffers.size());
  for (const Parameter& buffer : kernel_.buffers) {
    parameters.push_back(fmt::format("{}{}* b{}", buffer.is_written ? "" : "const ",
                                     memory_type(buffer.type), parameters.size()));
  }
  parameters.emplace_back("unsigned* fault, Float4* workspace, unsigned* counters");
  for (size_t i = 0; i < whole.scalars_.size(); ++i) {
    const auto& [value, is_wide] = whole.scalars_[i];
    if (kernel_.is_counted(value)) continue;
    parameters.push_back(fmt::format("{} s{}", is_wide ? "int64" : "Index", i));
    program.scalars.push_back(value);
  }
  parameters.emplace_back(kFirstBlock);
  program.maps = maps_;
  for (size_t i = 0; i < maps_.size(); ++i)
    parameters.push_back(fmt::format("INGOT_TENSOR_MAP map{}", i));
  program.entry = "ingot_" + family_of(kernel_);
  program.preamble = {includes, wgmma_widths_};
  program.source += program.preamble.text();
  program.source += fmt::format("\nusing namespace ingot;\nusing Index = {};\n\n",
                                kernel_.wide_indices ? "int64" : "int");
  if (!config_.empty()) program.source += fmt::format("struct Config {{\n{}}};\n\n", config_);
  program.source += fmt::format(
      "INGOT_KERNEL({}, {}) {}(\n    {}) {{\n"
      "  [[maybe_unused]] const unsigned block = first_block + block_in_launch();\n{}}}\n",
      program.threads, resident_blocks, program.entry, join(parameters, ",\n    "), whole.body_);
  if (has_blanks_) find_blanks(program);
  return program;
}

}  // namespace ingot::codegen::cuda
