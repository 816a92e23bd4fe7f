#include "aot/passes/quantize.h"

#include "aot/ops/blocks.h"
#include "aot/passes/precision.h"
#include "ir/engine/weights.h"
#include "ir/passes/coordinates.h"
#include "ir/passes/rewrite.h"
#include "ir/vocabulary/conversions.h"
#include "ir/vocabulary/idioms.h"
#include "support/progress.h"

namespace ingot::aot {
namespace {

using namespace ir;  // NOLINT(google-build-using-namespace)

/// In shorter rows the scales would take back much of what the codes save.
constexpr int64_t kShortestRow = 32;

/// Where `axis` of the reshaped `x` is in its input, if it is there whole.
std::optional<int64_t> axis_before_reshape(Value x, int64_t axis) {
  const Shape& from = x->inputs[0]->shape;
  for (int64_t i = 0; i < std::ssize(from); ++i) {
    if (from[i] == x->dim(axis) && product(part(from, 0, i)) == product(part(x->shape, 0, axis)))
      return i;
  }
  return std::nullopt;
}

struct Use {
  int64_t index;
  Quantized format;
};

/// The weight behind a product's second operand, and the axes of it that the product sums over.
std::optional<Use> use_in(Value product, int64_t bits) {
  if (!product->is<MatMul, Conv, Recurrence>()) return std::nullopt;
  Value x = product->inputs[1];
  const bool is_filter = product->is<Conv>();
  std::optional<int64_t> axis = x->rank() - 2;
  for (; axis && !x->is<Weight>(); x = x->inputs[0]) {
    if (x->is(Opcode::Cast)) continue;
    if (is_filter || !x->is<Reshape, Broadcast, Transpose, Slice, flow::Shard>())
      return std::nullopt;
    if (x->is<Reshape>()) axis = axis_before_reshape(x, *axis);
    if (const auto* op = x->as<Transpose>()) axis = op->order[*axis];
  }
  if (!axis || !is_float(x->type) || x->type == DType::Float64) return std::nullopt;
  const Ints shape = transformed(x->shape, [](const Sym& size) { return size.constant(); });
  const Quantized format = is_filter ? Quantized{8, x->type, shape, 1, x->rank()}
                                     : Quantized{bits, x->type, shape, *axis, *axis + 1};
  const Rows rows(format);
  return rows.length >= kShortestRow && rows.count() > 0
             ? std::optional(Use{x->as<Weight>()->index, format})
             : std::nullopt;
}

Value rows_of(const Quantized& format, const Values& parts) {
  const auto real = [](Value x) { return converted(x, DType::Float32); };
  if (format.bits == 8) return cast(real(parts[0]) * parts[1], format.type);
  const Rows rows(format);
  const IntegerBlocks blocks(format.bits, kBlockOfFourBits);
  const Value codes = blocks.unpacked(parts[0], {rows.count(), rows.length});
  if (!format.is_nvfp4)
    return blocks.dequantized(codes, parts[1], blocks.unpacked(parts[2], parts[1]->shape), 1);
  const Value scales = slice(repeat_each(parts[1], 1, kBlockOfNvfp4), 1, 0, rows.length);
  const Value floats = bitcast(bitcast(codes, DType::UInt8), DType::Float4E2M1);
  return cast(real(floats) * (real(scales) * parts[2]), format.type);
}

/// The weight, from its parts.
Value expanded(const Quantized& format, const Values& parts) {
  const Rows rows(format);
  const Value y = rows_of(format, parts);
  return reshape(transposed(reshape(y, {rows.outer, rows.inner, rows.length})),
                 {format.shape.begin(), format.shape.end()});
}

/// A table that a product reads too is a language model's head, where errors cost the most: in
/// four bits, GPT-2's alone makes its perplexity six times as large, and in fp8, nearly twice.
std::set<int64_t> looked_up_weights(const Values& nodes) {
  std::set<int64_t> tables;
  for (const Value node : nodes) {
    if (!node->is<Gather>()) continue;
    Value x = node->inputs[0];
    while (x->is(Opcode::Cast) || x->is<Reshape, Transpose, flow::Shard>()) x = x->inputs[0];
    if (const auto* weight = x->as<Weight>()) tables.insert(weight->index);
  }
  return tables;
}

/// By the weight's index. One that products read in several ways suits the first.
std::map<int64_t, Quantized> choose_formats(const Graph& graph, int64_t bits, const Names& kept,
                                            const std::set<std::string>& only) {
  const auto is_listed = [&](const std::string& layer) { return only.contains(layer); };
  std::map<int64_t, Quantized> formats;
  for (const Value product : products_to_quantize(graph, kept)) {
    const std::optional<Use> use = use_in(product, bits);
    if (use && (only.empty() || std::ranges::any_of(product->origins, is_listed)))
      formats.emplace(use->index, use->format);
  }
  return formats;
}

}  // namespace

Values products_to_quantize(const Graph& graph, const Names& kept) {
  Values nodes = graph.live_nodes();
  const NodeMap<bool> is_coordinate = find_coordinates(graph);
  Values exact = nodes_named(nodes, kept);
  std::ranges::copy_if(nodes, std::back_inserter(exact), [&](Value x) { return is_coordinate[x]; });
  std::set<int64_t> exact_weights;
  for (const Value node : exact) {
    if (const std::optional<Use> use = use_in(node, 8)) exact_weights.insert(use->index);
  }
  std::erase_if(nodes, [&](Value node) {
    const std::optional<Use> use = use_in(node, 8);
    return !use || exact_weights.contains(use->index);
  });
  return nodes;
}

void quantize_weights(Engine& engine, DType codes, const Names& kept,
                      const std::set<std::string>& only) {
  std::map<int64_t, Quantized> formats =
      choose_formats(engine.graph, code_bits(codes) == 4 ? 4 : 8, kept, only);
  check(
      !formats.empty(),
      "there is nothing to quantize: no product has floating-point weights with rows of {} or more",
      kShortestRow);
  const std::set<int64_t> tables = looked_up_weights(engine.graph.live_nodes());
  for (auto& [index, format] : formats) format.bits = tables.contains(index) ? 8 : format.bits;
  const std::set<std::string> taken(engine.weight_names.begin(), engine.weight_names.end());
  Stage stage("quantize", std::ssize(formats));
  engine.graph = rewrite(engine.graph, [&](Value old, Rewriter& rewriter) -> Value {
    const auto* weight = old->as<Weight>();
    if (weight == nullptr || !formats.contains(weight->index)) return {};
    const std::string name = engine.weight_names[weight->index];
    if (engine.quantized.contains(name)) return {};
    Quantized& format = engine.quantized[name] = formats[weight->index];
    format.is_nvfp4 = format.bits == 4 && codes == DType::Float4E2M1;
    const Names names = format.parts(name);
    const DType own_codes = tables.contains(weight->index) ? DType::Int8 : codes;
    Values parts;
    for (const Tensor& part :
         round_to_codes(engine.weights[weight->index], name, own_codes, format)) {
      const std::string& own = names[parts.size()];
      check(!taken.contains(own), "quantizing needs the name '{}': rename the weight that has it",
            own);
      parts.push_back(rewriter.graph().add({Weight{std::ssize(engine.weights)},
                                            part.type,
                                            {part.shape.begin(), part.shape.end()},
                                            {}}));
      engine.weights.push_back(part);
      engine.weight_names.push_back(own);
    }
    stage.advance();
    return expanded(format, parts);
  });
}

}  // namespace ingot::aot
