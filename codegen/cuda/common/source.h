// The text of one CUDA kernel as it is written, and the sizes that it turns out to need.
#pragma once

#include <set>

#include "codegen/program.h"
#include "support/text.h"

namespace ingot::codegen::cuda {

/// The names that types.cuh gives a type in memory, and in registers.
std::string_view memory_type(DType type);
std::string_view register_type(DType type);

/// Exact, and the same in every locale.
std::string literal(const ir::Scalar& value, DType type);

/// A Divisor, of math.cuh.
inline Sym reciprocal_of(const Sym& divisor) { return ceil_div(Sym(int64_t{1} << 62), divisor); }
inline std::string with_reciprocal(std::string_view divisor, std::string_view reciprocal) {
  return fmt::format("Divisor{{{}, {}}}", divisor, reciprocal);
}

/// The parameter that follows the scalars.
constexpr std::string_view kFirstBlock = "unsigned first_block";

class Source {
 public:
  explicit Source(const Kernel& kernel) : kernel_(kernel) {}

  template <class... Arguments>
  void line(fmt::format_string<const Arguments&...> pattern, const Arguments&... arguments) {
    append(fmt::format(pattern, arguments...));
  }
  /// Writes a line that ends in an opening brace.
  template <class... Arguments>
  void open(fmt::format_string<const Arguments&...> pattern, const Arguments&... arguments) {
    append(fmt::format(pattern, arguments...) + " {");
    ++depth_;
  }
  void close(std::string_view suffix = "");

  /// Adds a member to `struct Config`.
  void configure(std::string_view name, int64_t value);
  void configure(std::string_view name, DType type);
  void configure_type(std::string_view name, std::string_view type);

  /// Names the widths of its `wgmma` instructions, in columns.
  void use_wgmma(std::set<int64_t> widths) { wgmma_widths_ = std::move(widths); }

  /// Makes Blanks of the numbers that `size` and `divisor` give from here on. Those that a loop is
  /// unrolled by, or with, had better be none.
  void leave_blanks(Blank::Opens opens) { blanks_open_ = opens; }

  /// A number, or a parameter that the host works out, or else the kernel as it starts.
  std::string size(const Sym& value);
  /// A Blank stays a multiple, so that the compiler still knows that no tile has a ragged edge.
  std::string size_in_tiles(const Sym& value, int64_t tile);
  /// A short one steps within a tile, where a constant becomes part of the instruction. So it opens
  /// only to be shared.
  std::string stride(const Sym& value);
  /// Several, with commas between them.
  std::string sizes(const Syms& values);
  /// The same as an int64, for a size that is data rather than part of an address.
  std::string wide_size(const Sym& value);
  /// Always a parameter, so that kernels that differ in this alone share their code.
  std::string parameter(const Sym& value, bool is_wide = false);
  /// A positive size, in the form that `quotient` and `modulo` take soonest.
  std::string divisor(const Sym& value);
  /// A parameter that the driver fills in.
  std::string map(TensorMap map);

  [[nodiscard]] const Kernel& kernel() const { return kernel_; }

  /// Fills in the source, the entry, the scalars and the maps.
  [[nodiscard]] Program finish(Program program, const std::vector<std::string>& includes,
                               int64_t resident_blocks = 1) const;

 private:
  void append(const std::string& statement);
  std::string number(int64_t value, char mark, Blank::Opens opens);
  [[nodiscard]] Source with_counts_read(const Sym& blocks) const;

  const Kernel& kernel_;
  std::set<int64_t> wgmma_widths_;
  std::string config_;
  std::string body_;
  size_t depth_ = 1;
  Blank::Opens blanks_open_ = Blank::Opens::Never;
  bool has_blanks_ = false;
  std::vector<std::pair<Sym, bool>> scalars_;
  TensorMaps maps_;
};

}  // namespace ingot::codegen::cuda
