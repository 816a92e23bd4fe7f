#include "codegen/cuda/plugin/plugin.h"
#include "codegen/cuda/common/source.h"

namespace ingot::codegen::cuda::plugin {

namespace {

Programs programs(const Kernel& kernel, const Target& /*target*/) {
  if (kernel.as<Plugin>() == nullptr) return {};
  const Plugin& plugin = *kernel.as<Plugin>();
  constexpr int kThreads = 256;
  const ir::Custom& op = plugin.op;
  Source source(kernel);
  std::vector<std::string> values;
  values.reserve(plugin.input_shapes.size());
  for (size_t i = 0; i < plugin.input_shapes.size(); ++i)
    values.push_back(fmt::format("exposed(b{})", i));
  Sym start;
  for (const ir::Shape& shape : op.output_shapes()) {
    values.push_back(
        fmt::format("exposed(b{}) + {}", plugin.input_shapes.size(), source.wide_size(start)));
    start = start + product(shape);
  }
  for (const Sym& integer : op.integers)
    values.push_back(fmt::format("int64({})", source.wide_size(integer)));
  for (const double real : op.reals) values.push_back(literal(real, DType::Float32));

  // As a lambda's parameters, the plugin's names can hide none of ours.
  source.line("const int64 place = int64(block) * {} + thread_index();", kThreads);
  source.line("wait_for_inputs();");
  source.open("const auto body = [](const int64 i, const auto {})",
              join(split(op.variables, ','), ", const auto "));
  source.line("#line 1 \"{}\"\n{}", op.name, op.body);
  source.close(";");
  source.line("if (place < {}) body(place, {});", source.wide_size(op.threads), join(values));
  return {source.finish({.source = {},
                         .entry = {},
                         .tactic = op.name,
                         .blocks = ceil_div(op.threads, Sym(kThreads)),
                         .threads = kThreads,
                         .plugin = std::make_shared<Plugin>(plugin)},
                        {"plugin.cuh", "team.cuh"})};
}

}  // namespace

Family family() { return {programs}; }

}  // namespace ingot::codegen::cuda::plugin
