// A builder's inputs and outputs. An engine has only tensors, so a sequence is two of them, NAME
// and NAME.shapes, and an optional has NAME.present beside its content.

#include <utility>

#include "aot/branching.h"
#include "aot/builder.h"
#include "ir/vocabulary/flow.h"
#include "support/error.h"

namespace ingot::aot {
namespace {

/// A label made fit to stand in a formula.
std::string identifier(std::string label) {
  const auto is_digit = [](char c) { return c >= '0' && c <= '9'; };
  for (char& c : label) {
    const bool is_letter = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c & 0x80) != 0;
    if (!is_letter && !is_digit(c)) c = '_';
  }
  return is_digit(label.front()) ? "_" + label : label;
}

}  // namespace

Value Builder::add_input(const std::string& name, DType type, const std::vector<Dimension>& shape) {
  check(!name.empty(), "an input needs a name");
  Shape sizes;
  for (const Dimension& dimension : shape) {
    check(dimension.size >= kDynamic, "the input '{}' has a dimension of {}", name, dimension.size);
    if (dimension.size != kDynamic) {
      sizes.emplace_back(dimension.size);
      continue;
    }
    const std::string stem = identifier(
        dimension.label.empty() ? fmt::format("{}_{}", name, sizes.size()) : dimension.label);
    std::string symbol = stem;
    for (int i = 2; !symbols_.insert(symbol).second; ++i) symbol = fmt::format("{}_{}", stem, i);
    sizes.push_back(Sym::size(symbol));
  }
  graph().set_origins({});
  return graph().add_input(name, type, std::move(sizes));
}

Value Builder::add_input(const std::string& name, ValueType type) {
  if (type.element == 0)
    fail(Fault::Unsupported, "it is not a tensor, nor a sequence or an optional of tensors");
  if (std::exchange(type.is_optional, false)) {
    const Value content = add_input(name, std::move(type));
    return optional_of(add_input(name + ".present", DType::Bool, {}), content);
  }
  const DType element = dtype_from_code(type.element);
  if (!type.is_sequence) {
    if (!type.shape) fail(Fault::Unsupported, "it has no rank: give it a shape");
    return add_input(name, element, *type.shape);
  }
  const int64_t rank = type.shape ? std::ssize(*type.shape) : -1;
  const Value elements = add_input(name, element, {{}});
  const Value shapes = add_input(name + ".shapes", DType::Int64, {{}, {}});
  graph().set_origins({}, fmt::format("the input '{}'", name));
  const Sym total = measured(reduce(Opcode::Add, item_sizes(shapes), {0}));
  graph().require(equal(total, elements->dim(0)), "its shapes need {} elements, but it has {}",
                  {total, elements->dim(0)});
  return sequence_of({elements, shapes, rank});
}

void Builder::mark_output(const std::string& name, Value value) {
  check(!name.empty() && value, "an output needs a name and a value");
  if (is_optional(value)) {
    mark_output(name, value->inputs[1]);
    mark_output(name + ".present", value->inputs[0]);
  } else if (is_sequence(value)) {
    mark_output(name, packed(value).elements);
    mark_output(name + ".shapes", packed(value).shapes);
  } else {
    const auto [tensor, padding] = in_one_rank(value);
    graph().add_output(
        name, padding == 0
                  ? tensor
                  : graph().add({flow::Trim{padding}, tensor->type, tensor->shape, {tensor}}));
  }
}

}  // namespace ingot::aot
