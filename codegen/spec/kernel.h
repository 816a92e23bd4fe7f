// A kernel spec: what one launch computes, with nothing said of threads, vectors or tiles.
#pragma once

#include "codegen/spec/expr.h"
#include "codegen/spec/steering.h"
#include "ir/op.h"

namespace ingot::codegen {

struct Loop {
  std::string name;
  Sym extent;

  [[nodiscard]] Sym index() const { return Sym::index(name, extent); }
};

using Loops = std::vector<Loop>;

Sym trip_count(const Loops& loops);

struct Store {
  Address address;
  Expr value;
  Exprs positions{};  ///< Those that the address uses.
  /// If there is one, it is reported when a finite value is too large for the buffer's type.
  FaultNumber overflow = 0;
};

using Stores = std::vector<Store>;

/// Loops are listed from the outermost in. A store that uses no inner loop is made once for each
/// step of the parallel ones.
struct LoopNest {
  Loops parallel;
  Loops inner{};
  bool inner_is_contiguous = false;  ///< Else memory runs along the last parallel loop.
};

/// How windows slide along one axis of an image.
struct WindowAxis {
  Loop pixel;
  Sym places = 1;
  int64_t taps = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  Sym before = 0;  ///< The margins, of zeros.
  Sym after = 0;
};

/// Says that a product is a convolution in up to three dimensions: the batch is its groups, m is
/// (image, z, y, x) of the result, and k is (tap deep, tap down, tap across, channel).
struct SlidingWindow {
  Loop image;
  WindowAxis deep;
  WindowAxis down;
  WindowAxis across;
  Loop channel;
  Address input;  ///< Of the group, the image, the three pixels and the channel.

  [[nodiscard]] int64_t taps() const { return deep.taps * down.taps * across.taps; }
};

/// Says that b is (code − zero) · scale + offset, for integers of four bits, or of five or six.
/// Each eight along k share all three and a word: the even ones from bit 0 up, and the odd from
/// bit 16. In a product of int8, b is an integer within one of that.
struct Nibbles {
  Expr word;
  Expr high;    ///< The bits above those four, laid out likewise.
  Expr zero;    ///< A float32 that a code could stand for.
  Expr scale;   ///< A float32, as is the offset. Both are first rounded to a type of 16 bits,
  Expr offset;  ///< which changes only those that are products of two scales.
  int64_t high_bits = 0;
  bool is_signed = false;
};

/// Says that each `block` of both operands along k has a scale, which tensor cores apply. Where
/// the operands have four bits, their addresses are those of words, which hold eight each.
struct BlockScales {
  DType type = DType::Float8E8M0;
  int64_t block = 0;
  Address a;
  Address b;
};

/// Says that A is one row, which is in no buffer: each block makes it for itself.
struct Prologue {
  Loop column;               ///< Its extent is a constant.
  Expr value;                ///< Its reductions are over the columns.
  FaultNumber overflow = 0;  ///< As a Store's.
};

constexpr int64_t kTotalledRows = 8;

/// Accumulator{part} is the sum over k of a * b. Two parts let a store combine two columns.
struct MatrixProduct {
  DType type = DType::Float32;  ///< Of both operands, except that uint8 is multiplied by int8.
  DType result = DType::Float32;
  Loop batch, m, n, k, part;
  Address a;  ///< Of (batch, m, k).
  Expr b;     ///< Of (batch, k, part, n). A load, or what expands packed weights.
  std::optional<SlidingWindow> window;
  std::optional<Nibbles> nibbles;
  std::optional<Prologue> prologue{};  ///< Only where tensor cores take a type of 16 bits.
  std::optional<BlockScales> scales{};
  /// If it is 4 or 8, a store's value may be a Reduction: the sum over an aligned block of so many
  /// columns, and of kTotalledRows rows.
  int64_t totalled_columns = 0;

  [[nodiscard]] int64_t element_bits() const {
    return type == DType::Float4E2M1 ? 4 : 8 * size_of(type);
  }
  [[nodiscard]] bool expands_b() const {
    return b->as<Address>() == nullptr || !b->operands.empty();
  }
};

/// An input that a kernel reads element by element, with a loop for each axis.
struct Operand {
  Loops loops;
  Expr value;
};

/// Accumulator{0} is the sum over n of softmax(scale * (q · k) + bias) * v.
struct Attention {
  DType type = DType::Float32;
  DType key_type = DType::Float32;  ///< And of the queries. It is `type`, or a float of 8 bits.
  Loop batch, m, n, d, e;
  Address q;  ///< Of (batch, m, d).
  Address k;  ///< Of (batch, n, d).
  Address v;  ///< Of (batch, n, e).
  Expr bias;  ///< Of (batch, m, n). May be null.
  double scale = 1;
  bool zero_if_masked = false;
  /// Of (batch, each kQueriesInSpan queries, one of three). See KeySpan, in attention_rows.cuh.
  std::optional<Operand> key_spans{};
};

constexpr int64_t kQueriesInSpan = 16;

/// One of ir/composite_ops.h, as jit/lower/composites.cpp leaves it. Accumulator{0} is the element
/// of its result at `loops`. An FFT makes whole numbers, whose imaginary part is Accumulator{1}.
///
/// A Sample's first operand has the result's loops, and then one along each axis that is read
/// between elements. The other operands are the places along those axes.
struct Composite {
  ir::Op op;
  DType type = DType::Float32;
  Loops loops;
  std::vector<Operand> operands;

  [[nodiscard]] const Sym& dim(size_t axis) const { return loops[axis].extent; }
};

/// The buffers are its inputs and then its result, all dense, and the one store says no more than
/// that it writes that.
struct Plugin {
  ir::Custom op;
  std::vector<ir::Shape> input_shapes;
  std::vector<DType> types;  ///< Of the buffers.
};

/// Buffers start at multiples of this many bytes, and the operands of tensor cores are read in
/// aligned pieces of this size.
constexpr int64_t kVectorBytes = 16;

struct Parameter {
  DType type = DType::Float32;
  bool is_written = false;
  bool is_constant = false;  ///< No kernel of an inference writes it.
};

struct Kernel {
  std::variant<LoopNest, MatrixProduct, Attention, Composite, Plugin, Steering, Handover> body;
  Stores stores;
  std::vector<Parameter> buffers;
  bool wide_indices = false;  ///< Some offset may pass 2³¹.
  bool is_rare = false;       ///< Its plan seldom runs, so one small program suits all its sizes.
  bool is_exact = false;      ///< It uses no tf32 and no float16 sums, whatever the target allows.
  /// It writes tokens. A few rows must then each get the same sums, whatever others come with them.
  bool keeps_rows_apart = false;
  Slots counts{};  ///< The sizes that it, or a buffer's shape, takes from the count table.

  [[nodiscard]] bool is_counted(const Sym& value) const;

  /// Null if its body is of another kind.
  template <class Body>
  [[nodiscard]] const Body* as() const {
    return std::get_if<Body>(&body);
  }
  /// Null unless its body is a Composite of this operation.
  template <class Op>
  [[nodiscard]] const Composite* composite() const {
    const auto* found = as<Composite>();
    return found != nullptr && std::holds_alternative<Op>(found->op) ? found : nullptr;
  }
};

/// "map", "reduce", "matmul", "attention", "plugin", "steer", "handover", or a composite
/// operation's name.
std::string family_of(const Kernel& kernel);
/// Its family and its loops, such as "matmul 1x128x768x3072": batch, rows, columns and depth.
std::string describe(const Kernel& kernel, const ir::SymValues& sizes);
/// The arithmetic of a product or of attention; zero for the others.
Sym operation_count(const Kernel& kernel);

/// What the stores and all that they need cost over the whole kernel, in additions. The loops in
/// `inner` are within those in `outer`, and only what varies with them is repeated.
Sym cost_of_stores(const Kernel& kernel, const Loops& outer, const Loops& inner = {});

/// A bound, which for an operand is far from tight.
Sym most_elements_touched(const Kernel& kernel, int buffer);

/// The values and positions of the stores.
Exprs roots_of(const Stores& stores);

/// The reductions of a LoopNest, in passes: those of one need only the results of earlier ones.
std::vector<Exprs> reduction_passes(const Stores& stores);
/// Whether any index under `expr` changes with the loop.
bool varies_with(const Expr& expr, const Loop& loop);
/// Whether the store is made for each step of these loops.
bool runs_within(const Store& store, const Loops& loops);

/// How many elements `offset` steps by when `variable` steps by one, but for rare jumps.
int64_t stride_along(const Sym& offset, const std::string& variable);
inline bool has_unit_stride(const Sym& offset, const std::string& variable) {
  return stride_along(offset, variable) == 1;
}
/// The least such step, other than none, of any load under `roots` or of any of `stores`.
int64_t least_stride(const Exprs& roots, const Stores& stores, const std::string& variable);

// A kernel for known sizes. It reads and writes the very same buffers as the generic one, so either
// can stand in for the other at any time.

/// Sizes that are not given stay unknown. Nothing if a loop would be empty, which the back ends
/// expect only of a size that they cannot see.
std::optional<Kernel> specialize(Kernel kernel, const ir::SymValues& sizes);

/// All that it depends on.
ir::NameSet sizes_in(const Kernel& kernel);

}  // namespace ingot::codegen
