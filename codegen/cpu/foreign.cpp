#include "codegen/cpu/foreign.h"

#include "codegen/cpu/generate.h"
#include "ir/tensor.h"
#include "support/format.h"

namespace ingot::codegen::cpu {

/// The source is no code, but tells this call from any other.
Program generate(const Foreign& foreign, const Kernel& /*kernel*/, const Target& /*target*/) {
  const ir::Custom& op = foreign.op;
  Program program{.source = text("{}; {}; {}; {}; {};", op.name, op.variables, join(op.reals),
                                 join(foreign.types), join(op.ranks)),
                  .entry = "ingot_plugin",
                  .tactic = op.name,
                  .blocks = min(op.threads, 1),
                  .plugin = std::make_shared<Foreign>(foreign)};
  for (const ir::Shape& shape : foreign.input_shapes) {
    program.source += text(" {}", shape.size());
    program.scalars = concatenated(std::move(program.scalars), shape);
  }
  program.scalars =
      concatenated(concatenated(std::move(program.scalars), op.dimensions), op.integers);
  return program;
}

ForeignCall::ForeignCall(const Foreign& foreign, std::span<const uint64_t> arguments) {
  constexpr size_t kScratchArguments = 3;
  auto scalar = arguments.begin() + foreign.types.size() + kScratchArguments;
  const auto take = [&](size_t count) {
    scalar += count;
    return Ints(scalar - count, scalar);
  };
  for (const ir::Shape& shape : foreign.input_shapes)
    inputs.push_back({foreign.types[inputs.size()], take(shape.size()), arguments[inputs.size()]});
  uint64_t address = arguments[inputs.size()];
  for (const int64_t rank : foreign.op.ranks) {
    outputs.push_back({foreign.types.back(), take(rank), address});
    address += ir::element_count(outputs.back().shape) * size_of(foreign.types.back());
  }
  const std::vector<std::string> names = split(foreign.op.variables, ',');
  auto name = names.begin() + inputs.size() + outputs.size();
  for (const int64_t integer : take(foreign.op.integers.size())) numbers[*name++] = integer;
  for (const double real : foreign.op.reals) numbers[*name++] = real;
}

}  // namespace ingot::codegen::cpu
