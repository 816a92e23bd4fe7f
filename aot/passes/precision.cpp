// Only the operands and results of products are rounded. All other arithmetic stays in float32,
// as it would in a kernel's registers anyway, so no square, sum or epsilon can leave its range.
#include "aot/passes/precision.h"

#include <ranges>

#include "ir/engine/weights.h"
#include "ir/passes/coordinates.h"
#include "ir/passes/rewrite.h"
#include "ir/vocabulary/ops.h"
#include "support/error.h"
#include "support/log.h"
#include "support/wildcard.h"

namespace ingot::aot {
namespace {

using namespace ir;  // NOLINT(google-build-using-namespace)

bool is_single(Value x) { return x->type == DType::Float32; }

/// It only picks among its inputs' elements, so it may as well pick among rounded ones.
bool selects(Value x) {
  if (const auto* op = x->as<Reduce>())
    return op->combiner == Opcode::Min || op->combiner == Opcode::Max;
  return x->is<Reshape, Broadcast, Transpose, Slice, Pad, Concat, Unfold, Gather, flow::Shard>();
}

/// The inputs that a product multiplies, or that a selection picks from. Attention's bias is not
/// one: masks hold float32's lowest number.
bool is_operand(Value x, size_t input) {
  if (x->is<ir::Attention>() && input >= 3) return false;
  return (!x->is<Recurrence>() || input == Recurrence::kWeights) && is_single(x->inputs[input]);
}

Values operands_of(Value x) {
  Values operands;
  for (size_t i = 0; i < x->inputs.size(); ++i) {
    if (is_operand(x, i)) operands.push_back(x->inputs[i]);
  }
  return operands;
}

class Narrowing {
 public:
  Narrowing(Engine& engine, const Precision& precision, const std::set<std::string>& quantized)
      : engine_(engine),
        type_(precision.type),
        nodes_(engine.graph.live_nodes()),
        facts_(engine.graph) {
    for (const Value node : nodes_named(nodes_, precision.kept))
      facts_[node].is_kept = facts_[node].is_exact = true;
    for (const Output& output : engine.graph.outputs()) facts_[output.value].is_exact = true;
    const NodeMap<bool> is_coordinate = find_coordinates(engine.graph);
    for (const Value node : nodes_) {
      if (is_coordinate[node]) facts_[node].is_kept = facts_[node].is_exact = true;
    }
    choose_products(quantized);
    find_operands();
  }

  void apply() && {
    std::set<std::string> layers;
    engine_.graph = rewrite(engine_.graph, [&](Value old, Rewriter& rewriter) {
      const Value wide = is_single(old) ? replace(old, rewriter) : Value();
      if (facts_[old].narrow) layers.insert(old->origins.begin(), old->origins.end());
      return wide;
    });
    engine_.narrowed.assign(layers.begin(), layers.end());
  }

 private:
  struct Facts {
    bool is_kept = false;      ///< Not even a product may round it.
    bool is_exact = false;     ///< Readers other than products must see all its digits.
    bool is_unfit = false;     ///< It holds a weight beyond the narrow type's range.
    bool is_narrowed = false;  ///< A product that is to run in the narrow type.
    bool is_rough = false;     ///< It follows from such a product, so has lost its last digits.
    bool is_operand = false;   ///< Such a product reads it, perhaps through selections.
    bool is_rounded = false;   ///< The new graph has it in the narrow type alone.
    Value narrow{};            ///< In the new graph.
  };

  void choose_products(const std::set<std::string>& quantized) {
    for (const Value node : nodes_) {
      Facts& facts = facts_[node];
      const bool reads_unfit = any(operands_of(node), &Facts::is_unfit);
      facts.is_unfit = node->is<Weight>() ? is_single(node) && !fits(weight(node), type_)
                                          : selects(node) && reads_unfit;
      if (is_product(node) && reads_unfit) {
        log(LogLevel::Info, "{} stays in float32: its weights are beyond the range of {}",
            join(node->origins), type_);
      }
      const bool takes_codes = node->is<Conv, MatMul>() && !node->origins.empty() &&
                               quantized.contains(node->origins.back());
      facts.is_narrowed = is_product(node) && !takes_codes && is_single(node) && !facts.is_kept &&
                          !reads_unfit && !is_shallow(node);
      facts.is_rough = facts.is_narrowed || takes_codes || any(node->inputs, &Facts::is_rough);
    }
  }

  void find_operands() {
    for (const Value node : std::views::reverse(nodes_)) {
      const Facts& facts = facts_[node];
      const bool stays_wide = is_product(node) ? !facts.is_narrowed : facts.is_kept;
      for (const Value input : operands_of(node)) {
        facts_[input].is_operand |= facts.is_narrowed || (selects(node) && facts.is_operand);
        facts_[input].is_exact |= stays_wide || (selects(node) && facts.is_exact);
      }
    }
  }

  /// What float32 readers get. Where rounding an operand costs them nothing that matters, they
  /// share the rounded one, and it is stored only once.
  Value replace(Value old, Rewriter& rewriter) {
    Facts& facts = facts_[old];
    const Values operands = operands_of(old);
    const bool picks_rounded = selects(old) && std::ranges::all_of(operands, [&](Value x) {
                                 return facts_[x].is_rounded;
                               });
    Value wide;
    const auto on_narrow_operands = [&](DType type) {
      Values inputs = old->inputs;
      for (size_t i = 0; i < inputs.size(); ++i)
        inputs[i] = is_operand(old, i) ? facts_[inputs[i]].narrow : rewriter(inputs[i]);
      return rewriter.graph().add({old->op, type, old->shape, inputs});
    };
    if (facts.is_narrowed && old->is<Recurrence>()) {  // Its states stay in float32.
      wide = on_narrow_operands(old->type);
      facts.narrow = cast(wide, type_);
    } else if (facts.is_narrowed || picks_rounded || (selects(old) && facts.is_operand)) {
      facts.narrow = on_narrow_operands(type_);
    } else if (facts.is_operand) {
      wide = rewriter.copy(old);
      facts.narrow = old->is<Weight>() ? add_rounded(old, rewriter) : cast(wide, type_);
    }
    const bool shares =
        facts.is_operand && !facts.is_exact && (facts.is_rough || old->is<Weight>());
    facts.is_rounded = (facts.is_narrowed && !wide) || picks_rounded || shares;
    return facts.is_rounded ? cast(facts.narrow, DType::Float32) : wide;
  }

  Value add_rounded(Value old, Rewriter& rewriter) {
    engine_.weight_names.push_back(engine_.weight_names[old->as<Weight>()->index]);
    engine_.weights.push_back(rounded(weight(old), type_));
    return rewriter.graph().add({Weight{std::ssize(engine_.weights) - 1}, type_, old->shape, {}});
  }

  [[nodiscard]] const Tensor& weight(Value x) const {
    return engine_.weights[x->as<Weight>()->index];
  }

  [[nodiscard]] bool any(const Values& values, bool Facts::* fact) const {
    return std::ranges::any_of(values, [&](Value x) { return facts_[x].*fact; });
  }

  Engine& engine_;
  DType type_;
  Values nodes_;
  NodeMap<Facts> facts_;
};

}  // namespace

Values nodes_named(const Values& nodes, const Names& patterns) {
  Values named;
  for (const std::string& pattern : patterns) {
    const auto matches = [&](const std::string& name) { return matches_wildcard(pattern, name); };
    const size_t before = named.size();
    std::ranges::copy_if(nodes, std::back_inserter(named),
                         [&](Value node) { return std::ranges::any_of(node->origins, matches); });
    check(named.size() > before,
          "no node named '{}' computes anything: `ingot inspect --graph` lists those that do",
          pattern);
  }
  return named;
}

void lower_precision(Engine& engine, const Precision& precision,
                     const std::set<std::string>& quantized) {
  if (is_16_bit_float(precision.type)) Narrowing(engine, precision, quantized).apply();
}

}  // namespace ingot::aot
