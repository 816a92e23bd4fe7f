// The JSON that the API gives. docs/api.md lists the keys: add to them, and never take away.
#pragma once

#include "ir/engine/engine.h"

namespace ingot::codegen {
struct Target;
}
namespace ingot::runtime {
class Context;
class Runtime;

struct Verdict;
struct VerifyOptions;
}  // namespace ingot::runtime

namespace ingot::api {

std::string describe_engine(const ir::Engine& engine);
std::string describe_plan(const std::shared_ptr<const ir::Engine>& engine,
                          const codegen::Target& target, const ir::SymValues& sizes,
                          bool with_source);
std::string describe_kernel(const std::string& source, const codegen::Target& target);
std::string describe_runtime(runtime::Runtime& runtime);
std::string describe_context(runtime::Context& context);
std::string bench(runtime::Context& context, int rounds, bool per_kernel);
std::string describe_verdict(runtime::Context& context, const runtime::VerifyOptions& options,
                             const runtime::Verdict& verdict);

}  // namespace ingot::api
