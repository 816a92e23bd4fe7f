#include "codegen/cuda/common/elements.h"

namespace ingot::codegen::cuda {
namespace {

std::string parameter_for(int64_t axis) { return fmt::format("at{}", axis); }

Variables as_parameters(const Loops& loops) {
  Variables variables;
  for (int64_t axis = 0; axis < std::ssize(loops); ++axis)
    variables[loops[axis].name] = Sym::index(parameter_for(axis), loops[axis].extent);
  return variables;
}

}  // namespace

Signature::Signature(const Loops& loops)
    : parameters(join(transformed(count_up(0, std::ssize(loops)),
                                  [](int64_t axis) { return "Index " + parameter_for(axis); }))),
      lanes(as_parameters(loops), 1) {}

void print_reader(Source& source, std::string_view name, const Expr& value,
                  const Signature& signature) {
  source.open("const auto {} = [=]({})", name, signature.parameters);
  Body body(source, signature.lanes);
  std::string element = body.value(value);
  if (signature.lanes.width() > 1)
    element = body.collect(register_type(value->type), "elements", element);
  body.print();
  source.line("return {};", element);
  source.close(";");
}

void print_writer(Source& source, const Signature& signature, int parts) {
  const Stores& stores = source.kernel().stores;
  const bool has_lanes = signature.lanes.width() > 1;
  const auto results = transformed(
      count_up(0, parts), [](int64_t part) { return fmt::format("const auto& result{}", part); });
  source.open("const auto epilogue = [=]({}, {})", signature.parameters, join(results));
  Body body(source, signature.lanes);
  for (const Expr& expr : post_order(roots_of(stores))) {
    if (const auto* result = expr->as<Accumulator>()) {
      body.bind(expr,
                fmt::format("{}(result{}{})", register_type(expr->type), result->part,
                            has_lanes ? ".at[lane]" : ""),
                has_lanes);
    }
  }
  for (const Store& store : stores) body.store(store);
  body.print();
  source.close(";");
}

}  // namespace ingot::codegen::cuda
