// Wraps a plugin's body in a kernel.
#include "codegen/cuda/generate.h"
#include "codegen/cuda/source.h"

namespace ingot::codegen::cuda {

Programs generate(const Foreign& foreign, const Kernel& kernel, const Target& /*target*/) {
  constexpr int kThreads = 256;
  const ir::Custom& op = foreign.op;
  Source source(kernel);
  std::vector<std::string> values;
  values.reserve(foreign.input_shapes.size());
  for (size_t i = 0; i < foreign.input_shapes.size(); ++i)
    values.push_back(text("exposed(b{})", i));
  Sym start;
  for (const ir::Shape& shape : op.output_shapes()) {
    values.push_back(
        text("exposed(b{}) + {}", foreign.input_shapes.size(), source.wide_size(start)));
    start = start + product(shape);
  }
  for (const Sym& integer : op.integers)
    values.push_back(text("int64({})", source.wide_size(integer)));
  for (const double real : op.reals) values.push_back(literal(real, DType::Float32));

  // As a lambda's parameters, the plugin's names can hide none of ours.
  source.line("const int64 place = int64(block_index()) * {} + thread_index();", kThreads);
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
                         .plugin = std::make_shared<Foreign>(foreign)},
                        {"plugin.cuh", "team.cuh"})};
}

Candidates candidates(const Foreign& /*foreign*/, const Kernel& /*kernel*/,
                      const Target& /*target*/, const ir::SymValues& /*sizes*/) {
  return {};
}

}  // namespace ingot::codegen::cuda
