#include "capture_replay/secrecy.h"

#include <set>

#include "capture_replay/call.h"
#include "ir/engine/weights.h"
#include "ir/vocabulary/ops.h"

namespace ingot::capture {
namespace {

using ir::DType;

bool is_secret_literal(Secrecy secrecy, ir::Value node) {
  const auto* literal = node->as<ir::Literal>();
  if (literal == nullptr) return false;
  const auto is_number = [](const ir::Element& x) { return ir::to_scalar(x).has_value(); };
  const Ints shape = node->rank() > 1 ? Ints{1, std::ssize(literal->elements)}
                                      : Ints{std::ssize(literal->elements)};
  return std::ranges::any_of(literal->elements, is_number) && is_secret(secrecy, node->type, shape);
}

/// Its size is not stored, so it is taken for the largest literal of its type.
bool is_secret_baked(Secrecy secrecy, DType type) {
  return is_secret(secrecy, type, {is_float(type) ? 1 : ir::kLargestLiteral});
}

}  // namespace

bool is_secret(Secrecy secrecy, DType type, const Ints& shape) {
  const int64_t count = ir::element_count(shape);
  if (secrecy == Secrecy::None || count == 0) return false;
  if (secrecy == Secrecy::Constants)
    return count > kFewElements ||
           !contains(std::array{DType::Int64, DType::Int32, DType::Bool}, type);
  const bool may_be_sizes = type == DType::Int64 && shape.size() == 1;
  return count > (may_be_sizes ? ir::kLargestLiteral : kFewElements);
}

Json redacted(const ir::Engine& engine, Call& call) {
  const Secrecy secrecy = call.secrecy();
  bool has_stand_ins = false;
  const auto hide = [&](ir::Value old, ir::Rewriter& rewriter) -> ir::Value {
    if (!is_secret_literal(secrecy, old)) return {};
    has_stand_ins = true;
    return filled(rewriter.graph(), old->type, old->shape, int64_t{1});
  };
  ir::Engine result = ir::rewritten(engine, hide);
  std::vector<Json> omitted;
  std::set<std::string> hidden;
  for (size_t i = 0; i < result.weights.size(); ++i) {
    ir::Tensor& weight = result.weights[i];
    const std::string& name = result.weight_names[i];
    // Unlike a builder's constant, an engine's weight never stands for sizes.
    const Ints shape{1, ir::element_count(weight.shape)};
    if (!weight.has_data() || !(is_secret(secrecy, weight.type, shape) || engine.is_part(name)))
      continue;
    omitted.push_back(named(name, outline(weight.type, weight.shape)));
    hidden.insert(name);
    weight.data = {};
  }
  // A checksum gives a scalar away, and would refuse what stands in for it.
  for (const auto& [name, baked] : engine.baked) {
    if (!hidden.contains(name) && !is_secret_baked(secrecy, baked.type)) continue;
    result.baked.erase(name);
    result.unused.push_back(name);
  }
  Json file = call.blob(engine_file(result));
  file["omitted"] = omitted;
  if (has_stand_ins) file["stand_ins"] = true;
  return file;
}

}  // namespace ingot::capture
