#include "codegen/program.h"

#include "codegen/cpu/generate.h"
#include "codegen/cuda/generate.h"
#include "ir/coordinates.h"

namespace ingot::codegen {
namespace {

/// For which sizes the kernel must do without the roundings that the target allows.
Sym needs_exactness(const Kernel& kernel, const Target& target) {
  if (target == target.exact() || !target.is_gpu()) return 0;
  if (kernel.is_exact) return 1;
  const auto* product = std::get_if<MatrixProduct>(&kernel.body);
  if (product == nullptr || product->type != DType::Float32 ||
      !uses_tensor_cores(product->type, target)) {
    return 0;
  }
  // A shallow product's depth has been padded by now.
  return non_negative(ir::kShallowestProduct - product->k.extent);
}

Programs print(const Kernel& kernel, const Target& target) {
  return std::visit(
      [&](const auto& body) -> Programs {
        if (target.is_gpu()) return cuda::generate(body, kernel, target);
        return {cpu::generate(body, kernel, target)};
      },
      kernel.body);
}

}  // namespace

Programs generate(const Kernel& kernel, const Target& target) {
  const Sym is_exact = needs_exactness(kernel, target);
  if (is_exact == 0) return print(kernel, target);
  Programs exact = print(kernel, target.exact());
  if (is_exact == 1) return exact;
  exact.back().suits = is_exact;
  return concatenated({exact.back()}, print(kernel, target));
}

Candidates list_candidates(const Kernel& kernel, const Target& target, const ir::SymValues& sizes) {
  if (!target.is_gpu()) return {};
  const Sym is_exact = needs_exactness(kernel, target);
  const bool rounds = estimate(is_exact, kTypicalSize, sizes) == 0;
  const auto own = std::make_shared<const Target>(rounds ? target : target.exact());
  Candidates candidates = std::visit(
      [&](const auto& body) { return cuda::candidates(body, kernel, *own, sizes); }, kernel.body);
  const Sym suits = rounds ? 1 - is_exact : 1;
  for (Candidate& candidate : candidates) {
    candidate.generate = [own, suits, generate = std::move(candidate.generate)] {
      Program program = generate();
      program.suits = suits;
      return program;
    };
  }
  return candidates;
}

bool uses_tensor_cores(DType type, const Target& target) {
  if (!target.is_gpu() || !target.has_tensor_cores) return false;
  if (type == DType::Float16 || type == DType::Int8 || type == DType::UInt8) return true;
  if (type == DType::Float8E4M3FN || type == DType::Float8E5M2) return target.has_fp8();
  const bool is_tf32 = type == DType::Float32 && target.allow_tf32;
  return target.has_ampere_features() && (is_tf32 || type == DType::BFloat16);
}

}  // namespace ingot::codegen
