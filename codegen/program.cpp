#include "codegen/program.h"

#include "codegen/cpu/generate.h"
#include "codegen/cuda/generate.h"

namespace ingot::codegen {

Programs generate(const Kernel& kernel, const Target& target) {
  return std::visit(
      [&](const auto& body) -> Programs {
        if (target.is_gpu()) return cuda::generate(body, kernel, target);
        return {cpu::generate(body, kernel, target)};
      },
      kernel.body);
}

Candidates list_candidates(const Kernel& kernel, const Target& target, const ir::SymValues& sizes) {
  if (!target.is_gpu()) return {};
  return std::visit([&](const auto& body) { return cuda::candidates(body, kernel, target, sizes); },
                    kernel.body);
}

bool uses_tensor_cores(DType type, const Target& target) {
  if (type == DType::Float16 || type == DType::Int8 || type == DType::UInt8) return target.is_gpu();
  if (type == DType::Float8E4M3FN || type == DType::Float8E5M2) return target.has_fp8();
  const bool is_tf32 = type == DType::Float32 && target.allow_tf32;
  return target.has_ampere_features() && (is_tf32 || type == DType::BFloat16);
}

}  // namespace ingot::codegen
