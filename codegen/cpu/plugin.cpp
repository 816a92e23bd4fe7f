#include "codegen/cpu/generate.h"

#include "ir/tensor.h"
#include "support/text.h"

namespace ingot::codegen::cpu {

/// The source is no code, but tells this call from any other.
Program generate(const Plugin& plugin, const Kernel& /*kernel*/, const Target& /*target*/) {
  const ir::Custom& op = plugin.op;
  Program program{.source = fmt::format("{}; {}; {}; {}; {};", op.name, op.variables,
                                        join(op.reals), join(plugin.types), join(op.ranks)),
                  .entry = "ingot_plugin",
                  .tactic = op.name,
                  .blocks = min(op.threads, 1),
                  .plugin = std::make_shared<Plugin>(plugin)};
  for (const ir::Shape& shape : plugin.input_shapes) {
    program.source += fmt::format(" {}", shape.size());
    program.scalars = concatenated(std::move(program.scalars), shape);
  }
  program.scalars =
      concatenated(concatenated(std::move(program.scalars), op.dimensions), op.integers);
  return program;
}

PluginCall::PluginCall(const Plugin& plugin, std::span<const uint64_t> arguments) {
  constexpr size_t kScratchArguments = 3;
  auto scalar = arguments.begin() + plugin.types.size() + kScratchArguments;
  const auto take = [&](size_t count) {
    scalar += count;
    return Ints(scalar - count, scalar);
  };
  for (const ir::Shape& shape : plugin.input_shapes)
    inputs.push_back({plugin.types[inputs.size()], take(shape.size()), arguments[inputs.size()]});
  uint64_t address = arguments[inputs.size()];
  for (const int64_t rank : plugin.op.ranks) {
    outputs.push_back({plugin.types.back(), take(rank), address});
    address += ir::element_count(outputs.back().shape) * size_of(plugin.types.back());
  }
  const std::vector<std::string> names = split(plugin.op.variables, ',');
  auto name = names.begin() + inputs.size() + outputs.size();
  for (const int64_t integer : take(plugin.op.integers.size())) numbers[*name++] = integer;
  for (const double real : plugin.op.reals) numbers[*name++] = real;
}

}  // namespace ingot::codegen::cpu
