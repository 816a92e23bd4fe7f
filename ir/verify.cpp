// What each operation asks of its inputs. Sizes that may or may not be equal pass: whoever makes
// the node records a constraint for them.
#include "ir/graph.h"
#include "ir/vocabulary/conversions.h"
#include "support/error.h"

namespace ingot::ir {
namespace {

constexpr int64_t kMaxRank = 32;
constexpr int64_t kDeepestScope = 128;

class Verifier {
 public:
  explicit Verifier(const Node& node) : node_(node) {}

  void operator()(const Input& /*op*/) const { takes(0); }
  void operator()(const Weight& op) const {
    takes(0);
    expect(op.index >= 0 && std::ranges::all_of(node_.shape, &Sym::is_constant));
  }
  void operator()(const Literal& op) const {
    takes(0);
    expect(op.elements.size() == 1 || product(node_.shape) == std::ssize(op.elements));
    for (const Element& element : op.elements) {
      expect(std::holds_alternative<double>(element) == is_float(node_.type));
    }
  }
  void operator()(const Iota& op) const {
    takes(0);
    expect(is_axis(op.axis) && node_.type == DType::Int64);
  }

  void operator()(const Reshape& /*op*/) const {
    takes(1);
    expect(in(0).type == node_.type && fits(product(in(0).shape), product(node_.shape)));
  }
  void operator()(const Broadcast& /*op*/) const {
    takes_alike(1);
    for (int64_t i = 0; i < node_.rank(); ++i) {
      expect(fits(in(0).dim(i), 1) || fits(in(0).dim(i), node_.dim(i)));
    }
  }
  void operator()(const Transpose& op) const {
    takes_alike(1);
    expect(std::ranges::is_permutation(op.order, count_up(0, node_.rank())));
    expect(node_.shape == permuted(in(0).shape, op.order));
  }
  void operator()(const Slice& op) const {
    takes_alike(1);
    expect(op.starts.size() == node_.shape.size() && op.steps.size() == node_.shape.size());
    for (int64_t i = 0; i < node_.rank(); ++i) {
      if (node_.dim(i).range().low <= 0) continue;
      expect_inside(op.starts[i], in(0).dim(i));
      expect_inside(op.starts[i] + (node_.dim(i) - 1) * op.steps[i], in(0).dim(i));
    }
  }
  void operator()(const Pad& op) const {
    takes(2);
    expect(is_alike(in(0)) && op.before.size() == node_.shape.size());
    expect(in(1).type == node_.type && in(1).rank() == 0);
  }
  void operator()(const Concat& op) const {
    expect(!node_.inputs.empty() && is_axis(op.axis));
    takes_alike(node_.inputs.size());
    Syms sizes;
    for (const Value input : node_.inputs) {
      sizes.push_back(input->dim(op.axis));
      for (int64_t i = 0; i < node_.rank(); ++i) {
        expect(i == op.axis || fits(input->dim(i), node_.dim(i)));
      }
    }
    expect(fits(sum_of(sizes), node_.dim(op.axis)));
  }
  void operator()(const Unfold& op) const {
    takes(1);
    const int64_t count = std::ssize(op.strides);
    const int64_t leading = in(0).rank() - count;
    expect(in(0).type == node_.type && leading >= 0 && node_.rank() == leading + 2 * count);
    expect_same_leading(in(0), leading);
    expect_windows(op.strides, op.dilations, part(node_.shape, leading + count, node_.rank()));
  }

  void operator()(const Elementwise& op) const {
    const OpcodeInfo& opcode = info(op.opcode);
    takes(opcode.arity);
    const DType type = node_.inputs.back()->type;
    for (int i = 0; i < opcode.arity; ++i) {
      const DType wanted = op.opcode == Opcode::Select && i == 0 ? DType::Bool : type;
      check(in(i).type == wanted, "the operands are {} and {}: cast one of them", in(i).type,
            wanted);
      expect(in(i).shape == node_.shape);
    }
    check(is_in(opcode.domain, type), "{} does not take {}", opcode.name, type);
    if (op.opcode == Opcode::Bitcast) return expect(size_of(type) == size_of(node_.type));
    check(!(is_code(type) || is_code(node_.type)) ||
              (type == node_.type &&
               contains(std::array{Opcode::Copy, Opcode::Cast, Opcode::Select}, op.opcode)),
          "{} does not take {}: cast it first", opcode.name, type);
    expect(op.opcode == Opcode::Cast ||
           node_.type == (is_comparison(op.opcode) ? DType::Bool : type));
  }
  void operator()(const Gather& /*op*/) const { expect_positions(1, node_.shape); }
  void operator()(const Scatter& /*op*/) const {
    expect(node_.inputs.size() >= 2 && in(0).shape == node_.shape && in(1).type == node_.type);
    expect_positions(2, in(1).shape);
  }
  void operator()(const Reduce& op) const {
    takes_alike(1);
    expect_axes(op.axes);
    expect(contains(std::array{Opcode::Add, Opcode::Mul, Opcode::Min, Opcode::Max}, op.combiner));
    check(node_.type != DType::Bool && !is_code(node_.type), "cannot reduce {}", node_.type);
    for (int64_t i = 0; i < node_.rank(); ++i) {
      expect(node_.dim(i) == (contains(op.axes, i) ? 1 : in(0).dim(i)));
    }
  }
  void operator()(const Normalize& op) const {
    takes_alike(1);
    expect_axes(op.axes);
    expect_float();
    expect(op.norm <= Norm::LogSoftmax && in(0).shape == node_.shape);
  }
  /// In a plan, but in no engine, the operands of products may be narrower than their sums.
  void operator()(const MatMul& /*op*/) const {
    takes(2);
    expect(is_factor(in(0)) && is_factor(in(1)));
    expect(node_.rank() >= 2 && node_.type != DType::Bool && !is_code(node_.type));
    expect_same_leading(in(0), node_.rank() - 1);
    expect_same_leading(in(1), node_.rank() - 2);
    expect(fits(in(0).dim(-1), in(1).dim(-2)) && fits(in(1).dim(-1), node_.dim(-1)));
  }
  void operator()(const Conv& op) const {
    takes_alike(2);
    if (node_.type != DType::Int32) expect_float();
    expect(node_.rank() > 2 && op.groups > 0 && node_.rank() == std::ssize(op.strides) + 2);
    expect(fits(in(0).dim(0), node_.dim(0)) && fits(in(1).dim(0), node_.dim(1)));
    expect(fits(in(0).dim(1), in(1).dim(1) * op.groups) && fits(node_.dim(1) % op.groups, 0));
    expect_windows(op.strides, op.dilations, part(in(1).shape, 2, node_.rank()));
  }
  void operator()(const Attention& op) const {
    expect(node_.rank() >= 2 && node_.inputs.size() >= 3 && node_.inputs.size() <= 6);
    expect_float();
    const auto [q, k, v, bias, first_place, valid_keys] = AttentionInputs::of(node_.inputs);
    expect(is_factor(*q) && is_factor(*k) && is_alike(*v));
    expect_same_leading(*q, node_.rank() - 1);
    for (const Value x : {k, v}) {
      expect_same_leading(*x, node_.rank() - 3);
      expect(node_.rank() == 2 || fits(x->dim(-3), node_.dim(-3)) ||
             (x->dim(-3).range().low > 0 && node_.dim(-3) % x->dim(-3) == 0));
    }
    expect(fits(q->dim(-1), k->dim(-1)) && fits(k->dim(-2), v->dim(-2)));
    expect(fits(v->dim(-1), node_.dim(-1)));
    if (bias) {
      expect(is_float(bias->type) && bias->rank() == node_.rank() &&
             fits(bias->dim(-1), k->dim(-2)));
      expect_same_leading(*bias, node_.rank() - 1);
    }
    expect(std::min(op.keys_before, op.keys_after) >= Attention::kUnbounded);
    if (!first_place)
      return expect(std::max(op.keys_before, op.keys_after) == Attention::kUnbounded);
    for (const Value x : {first_place, valid_keys})
      expect_tensor(*x, DType::Int64, concatenated(part(node_.shape, 0, node_.rank() - 2), {1, 1}));
  }

  void operator()(const Sort& /*op*/) const {
    takes(1);
    expect(node_.type == DType::Int64 && node_.rank() == 2 &&
           (in(0).rank() == 2 || in(0).rank() == 3));
    expect(fits(in(0).dim(0), node_.dim(0)) && non_negative(in(0).dim(1) - node_.dim(1)) != 0);
    check(!is_code(in(0).type), "cannot sort {}: cast it first", in(0).type);
  }
  void operator()(const Scan& op) const {
    takes_alike(1);
    expect(op.kind <= Scan::Kind::LogSumExp && node_.rank() > 0 && in(0).shape == node_.shape);
    check(node_.type != DType::Bool && !is_code(node_.type), "cannot accumulate {}", node_.type);
    if (op.kind == Scan::Kind::LogSumExp) expect_float();
  }
  void operator()(const Compact& /*op*/) const {
    takes(1);
    expect(in(0).type == DType::Bool && in(0).rank() == 1);
    expect(node_.type == DType::Int64 && node_.rank() == 1);
  }
  void operator()(const Nms& /*op*/) const {
    takes(5);
    const Node& scores = in(2);
    expect(is_float(scores.type) && scores.rank() == 3);
    for (const size_t i : {0, 1})
      expect_tensor(in(i), scores.type, {scores.dim(0), scores.dim(2), 2});
    expect_tensor(in(3), DType::Bool, scores.shape);
    expect_tensor(in(4), scores.type, {});
    expect(node_.type == DType::Int64 && node_.rank() == 3);
    expect_same_leading(scores, 2);
  }
  void operator()(const Fft& /*op*/) const {
    takes_alike(node_.inputs.size() > 1 ? 2 : 1);
    expect_float();
    expect(node_.rank() == 3 && node_.dim(2) == 2 && in(0).shape == node_.shape);
    if (node_.inputs.size() > 1) expect_tensor(in(1), node_.type, {1, node_.dim(1), 2});
  }
  void operator()(const Recurrence& op) const {
    using enum Recurrence::Operand;
    takes(kStates + op.state_count());
    expect_float();
    expect(op.cell <= Recurrence::Cell::Lstm && node_.rank() == 4);
    const Sym& directions = node_.dim(1);
    const Sym& batch = node_.dim(2);
    const Sym& hidden = node_.dim(3);
    const Sym width = hidden * op.gate_count();
    expect(directions == 1 || (directions == 2 && op.ends_backward));
    expect(directions * op.activation_count() == std::ssize(op.activations) &&
           op.alphas.size() == op.activations.size() && op.betas.size() == op.activations.size());
    expect(std::ranges::max(op.activations) <= Activation::ScaledTanh &&
           is_float(in(kWeights).type));
    expect_tensor(in(kGates), node_.type,
                  {directions, node_.dim(0) - op.state_count(), batch, width});
    expect_tensor(in(kWeights), in(kWeights).type, {directions, hidden, width});
    expect_tensor(in(kBias), node_.type, {directions, 1, width});
    expect_tensor(in(kPeepholes), node_.type, {directions, 1, hidden * 3});
    expect_tensor(in(kLengths), DType::Int64, {batch});
    for (size_t i = kStates; i < node_.inputs.size(); ++i)
      expect_tensor(in(i), node_.type, {directions, batch, hidden});
  }
  void operator()(const Sample& op) const {
    constexpr int64_t kMostReals = 4;  // Each multiplies the number of elements that are read.
    expect(!node_.inputs.empty() && in(0).type == node_.type);
    takes(1 + in(0).shape.size());
    expect_float();
    expect(op.filter <= Sample::Filter::Cubic && op.border <= Sample::Border::MirrorPastEdge);
    int64_t reals = 0;
    for (const Value position : std::span(node_.inputs).subspan(1)) {
      reals += is_float(position->type) ? 1 : 0;
      expect(position->shape == node_.shape && reals <= kMostReals);
      expect(is_float(position->type) || (position->type == DType::Int64 && reals == 0));
    }
  }
  void operator()(const RoiAlign& op) const {
    takes(3);
    expect_float();
    expect(op.samples >= 0 && op.samples <= RoiAlign::kMostSamples);
    expect(node_.rank() == 4 && in(0).rank() == 4 && in(0).type == node_.type &&
           in(0).dim(1) == node_.dim(1));
    expect_tensor(in(1), DType::Int64, {node_.dim(0)});
    expect_tensor(in(2), arithmetic_type(node_.type), {node_.dim(0), 4});
  }
  void operator()(const Dequantize& op) const {
    takes(node_.inputs.size() > 2 ? 3 : 2);
    expect_float();
    expect(is_axis(op.axis) && op.block > 0 && op.block <= kLargestSize &&
           in(0).shape == node_.shape);
    Shape blocks = node_.shape;
    blocks[op.axis] = ceil_div(blocks[op.axis], Sym(op.block));
    for (size_t i = 1; i < node_.inputs.size(); ++i) {
      if (in(i).rank() > 0) expect_tensor(in(i), in(i).type, blocks);
    }
  }
  void operator()(const DecodeBlocks& op) const {
    takes(1);
    const BlockFormat& format = block_format(op.format);
    expect(node_.type == DType::Float32 && node_.rank() == 2 && node_.dim(1) == format.elements);
    expect_tensor(in(0), DType::UInt8, {node_.dim(0), format.bytes});
  }

  void operator()(const PagedAttention& op) const {
    using enum PagedAttention::Operand;
    takes(6);
    expect_float();
    expect(op.page > 0 && op.page <= INT16_MAX && op.window >= 0 && op.window <= INT32_MAX &&
           op.scale > 0);
    expect(node_.rank() == 4 && in(kKeys).rank() == 3 && in(kPages).rank() == 2);
    const Sym& heads = in(kKeys).dim(1);
    expect(node_.dim(2).is_constant() && heads.is_constant() && heads.constant() > 0 &&
           node_.dim(2) % heads == 0);
    expect_tensor(in(kQueries), node_.type, node_.shape);
    for (const size_t i : {kKeys, kValues})
      expect_tensor(in(i), node_.type, {in(kKeys).dim(0), heads, node_.dim(3)});
    expect_tensor(in(kPages), DType::Int64, {node_.dim(0), in(kPages).dim(1)});
    expect_tensor(in(kStarts), DType::Int64, {node_.dim(0)});
    expect_tensor(in(kSinks), DType::Float32, {node_.dim(2)});
  }

  void operator()(const Custom& op) const {
    Sym count;
    for (const Shape& shape : op.output_shapes()) count = count + product(shape);
    expect(!node_.inputs.empty() && node_.rank() == 1 && fits(count, node_.dim(0)));
    expect(split(op.variables, ',').size() ==
           node_.inputs.size() + op.ranks.size() + op.integers.size() + op.reals.size());
  }

  void operator()(const Compound& /*op*/) const {}
  void operator()(const Constraint& /*op*/) const { takes(0); }
  void operator()(const flow::Draw& /*op*/) const { takes(0); }
  void operator()(const flow::Branch& /*op*/) const { takes(0); }
  void operator()(const flow::Loop& /*op*/) const {}
  void operator()(const flow::Trim& /*op*/) const { takes_alike(1); }

  void operator()(const flow::Collective& op) const {
    using Op = flow::Collective;
    takes_alike(1);
    expect(op.kind <= Op::Kind::AllToAll && op.reduction <= Op::Reduction::Mean);
    expect(op.ranks <= flow::kMostRanks && op.root >= 0 && op.root < op.ranks && node_.rank() > 0);
    const bool is_number = is_float(node_.type) || size_of(node_.type) > 2 ||
                           node_.type == DType::Int8 || node_.type == DType::UInt8;
    check(!op.reduces() || is_number, "NCCL cannot reduce {}: cast it first", node_.type);
    if (op.reduces() && op.reduction == Op::Reduction::Mean) expect_float();
    Shape shape = in(0).shape;
    shape[0] = op.joins() ? shape[0] * op.ranks : op.divides() ? shape[0] / op.ranks : shape[0];
    expect(node_.shape == shape);
  }

  void operator()(const flow::Shard& op) const {
    takes_alike(1);
    expect(is_axis(op.axis) && op.ranks > 0 && op.ranks <= flow::kMostRanks);
    Shape shape = in(0).shape;
    shape[op.axis] = shape[op.axis] / op.ranks;
    expect(node_.shape == shape);
  }

  void operator()(const flow::Measure& /*op*/) const {
    takes(1);
    expect(in(0).type == DType::Int64 && in(0).rank() == 0);
  }

  void operator()(const flow::Merge& /*op*/) const { takes_alike(node_.inputs.size() > 1 ? 2 : 1); }

  void operator()(const flow::Carried& op) const {
    takes(1);
    expect(reads_own_loop() && op.slot >= 0 && op.slot < std::ssize(in(0).inputs));
    expect(is_alike(*in(0).inputs[op.slot]));
  }

  void operator()(const flow::Repeat& /*op*/) const {
    expect(reads_own_loop() && node_.inputs.size() > in(0).inputs.size());
    for (size_t i = 0; i < in(0).inputs.size(); ++i) {
      const Node& first = *in(0).inputs[i];
      check(in(i + 1).type == first.type && in(i + 1).rank() == first.rank(),
            "a value that the loop carries starts as {}, but becomes {}: keep its type and rank",
            Value(first), node_.inputs[i + 1]);
    }
  }

  void operator()(const flow::Final& op) const {
    takes(1);
    expect(in(0).is<flow::Repeat>() && op.slot >= 0 && op.slot + 1 < std::ssize(in(0).inputs));
    const Node& item = *in(0).inputs[op.slot + 1];
    const bool is_stack = op.slot >= std::ssize(in(0).inputs[0]->inputs);
    expect(node_.type == item.type && node_.rank() == item.rank() + (is_stack ? 1 : 0));
  }

 private:
  [[nodiscard]] bool is_factor(const Node& x) const {
    return is_alike(x) || (x.rank() == node_.rank() && size_of(x.type) < size_of(node_.type));
  }
  [[nodiscard]] bool reads_own_loop() const {
    return !node_.inputs.empty() && in(0).is<flow::Loop>() && node_.inputs[0] == node_.scope;
  }

  static bool fits(const Sym& a, const Sym& b) { return a == b || equal(a, b) != 0; }

  static bool is_in(Domain domain, DType type) {
    if (domain == Domain::Floats) return is_float(type);
    if (domain == Domain::Integers && is_float(type)) return false;
    return domain == Domain::Any || (domain == Domain::Bools) == (type == DType::Bool);
  }

  [[nodiscard]] const Node& in(size_t i) const { return *node_.inputs[i]; }
  [[nodiscard]] bool is_axis(int64_t axis) const { return axis >= 0 && axis < node_.rank(); }
  [[nodiscard]] bool is_alike(const Node& input) const {
    return input.type == node_.type && input.rank() == node_.rank();
  }

  void expect(bool condition) const {
    if (condition) return;
    fail(Fault::Argument, "{} cannot make {} {} from ({})", describe(node_.op), node_.type,
         node_.shape, join(node_.inputs));
  }
  void expect_float() const {
    check(is_float(node_.type), "{} takes floating-point input, not {}", name_of(node_.op),
          node_.type);
  }
  void takes(size_t count) const { expect(node_.inputs.size() == count); }
  void takes_alike(size_t count) const {
    takes(count);
    for (const Value input : node_.inputs) expect(is_alike(*input));
  }
  void expect_tensor(const Node& input, DType type, const Shape& shape) const {
    expect(input.type == type && std::ranges::equal(input.shape, shape, fits));
  }
  void expect_inside(const Sym& index, const Sym& size) const {
    expect(index.range().high >= 0 && index.range().low < size.range().high);
  }
  void expect_same_leading(const Node& input, int64_t count) const {
    for (int64_t i = 0; i < count; ++i) expect(fits(input.dim(i), node_.dim(i)));
  }
  void expect_axes(const Ints& axes) const {
    expect(std::ranges::adjacent_find(axes, std::greater_equal()) == axes.end());
    for (const int64_t axis : axes) expect(is_axis(axis));
  }
  void expect_positions(size_t first, const Shape& shape) const {
    expect(!node_.inputs.empty() && in(0).type == node_.type);
    takes(first + in(0).shape.size());
    for (size_t i = first; i < node_.inputs.size(); ++i) {
      expect(in(i).type == DType::Int64 && in(i).shape == shape);
    }
  }
  void expect_windows(const Ints& strides, const Ints& dilations, const Shape& window) const {
    expect(dilations.size() == strides.size());
    const int64_t leading = in(0).rank() - std::ssize(strides);
    for (int64_t i = 0; i < std::ssize(strides); ++i) {
      const Sym& places = node_.dim(leading + i);
      expect(strides[i] > 0 && dilations[i] > 0);
      if (places == 0) continue;
      const Sym last = (places - 1) * strides[i] + (window[i] - 1) * dilations[i];
      expect(last.range().low < in(0).dim(leading + i).range().high);
    }
  }

  const Node& node_;
};

}  // namespace

void verify(const Node& node) {
  if (node.rank() > kMaxRank) {
    fail(Fault::Unsupported, "a tensor has {} dimensions, and the limit is {}", node.rank(),
         kMaxRank);
  }
  for (const Sym& size : node.shape) {
    if (size.range().high < 0) fail(Fault::Argument, "the shape {} is negative", node.shape);
  }
  int64_t depth = 0;
  for (Value scope = node.scope; scope; scope = scope->scope) {
    check(scope->is<flow::Branch, flow::Loop>() && ++depth <= kDeepestScope,
          "branches and loops lie over {} deep", kDeepestScope);
  }
  std::visit(Verifier(node), node.op);
}

}  // namespace ingot::ir
