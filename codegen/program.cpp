#include "codegen/program.h"

#include "codegen/cpu/generate.h"
#include "codegen/cuda/common/sharing.h"
#include "codegen/cuda/families.h"
#include "ir/passes/coordinates.h"
#include "support/error.h"
#include "support/thread_pool.h"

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
  const Sym is_shallow = non_negative(ir::kShallowestProduct - product->k.extent);
  return kernel.is_counted(is_shallow) ? 1 : is_shallow;
}

Programs print(const Kernel& kernel, const Target& target) {
  if (!target.is_gpu()) {
    const auto on_cpu = [&](const auto& body) -> Program {
      if constexpr (requires { cpu::generate(body, kernel, target); }) {
        return cpu::generate(body, kernel, target);
      }
      bug("the CPU has no kernel to {}", family_of(kernel));
    };
    return {std::visit(on_cpu, kernel.body)};
  }
  Programs programs;
  for (const cuda::Family& family : cuda::families()) {
    programs = concatenated(std::move(programs), family.programs(kernel, target));
    if (!programs.empty() && programs.back().suits == 1) return programs;
  }
  bug("no family has a kernel for this {} on {}", family_of(kernel), target);
}

Programs programs_for(const Kernel& kernel, const Target& target) {
  const Sym is_exact = needs_exactness(kernel, target);
  if (is_exact == 0) return print(kernel, target);
  Programs exact = print(kernel, target.exact());
  if (is_exact == 1) return exact;
  exact.back().suits = is_exact;
  return concatenated({exact.back()}, print(kernel, target));
}

Digest identity_of(const Program& program) {
  Hasher hasher;
  hasher.add(program.source);
  for (const Sym& scalar : program.scalars) {
    if (scalar.is_constant()) hasher.add(scalar.constant());
  }
  return hasher.digest();
}

}  // namespace

std::string Preamble::text() const {
  std::string lines;
  if (!wgmma_widths.empty())
    lines =
        fmt::format("#define INGOT_WIDTHS(form) form({})\n", fmt::join(wgmma_widths, ") form("));
  for (const std::string& name : headers) lines += fmt::format("#include \"{}\"\n", name);
  return lines;
}

std::vector<Programs> generate(const std::vector<const Kernel*>& kernels, const Target& target,
                               int threads) {
  std::vector<Programs> generated(kernels.size());
  ThreadPool(threads).for_each(std::ssize(kernels), [&](int64_t i) {
    Stage::poll();
    generated[i] = programs_for(*kernels[i], target);
    for (Program& program : generated[i]) program.identity = identity_of(program);
  });
  std::vector<Program*> all;
  for (Programs& programs : generated) {
    for (Program& program : programs) all.push_back(&program);
  }
  if (target.is_gpu()) cuda::share_code(all);
  return generated;
}

Candidates list_candidates(const Kernel& kernel, const Target& target, const ir::SymValues& sizes) {
  if (!target.is_gpu()) return {};
  const Sym is_exact = needs_exactness(kernel, target);
  const bool rounds = estimate(is_exact, kTypicalSize, sizes) == 0;
  const auto own = std::make_shared<const Target>(rounds ? target : target.exact());
  Candidates candidates;
  for (const cuda::Family& family : cuda::families()) {
    if (family.candidates != nullptr)
      candidates = concatenated(std::move(candidates), family.candidates(kernel, *own, sizes));
  }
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

double estimate_clocks(const Kernel& kernel, const Target& target, const ir::SymValues& sizes) {
  const std::optional<Kernel> special = specialize(kernel, sizes);
  if (!special) return 0;
  const Target own = needs_exactness(*special, target) == 0 ? target : target.exact();
  for (const cuda::Family& family : cuda::families()) {
    if (const double clocks = family.clocks != nullptr ? family.clocks(*special, own) : 0;
        clocks > 0)
      return clocks;
  }
  return 0;
}

bool has_kernel(const ir::Node& node, const Target& target) {
  if (!target.is_gpu()) return cpu::takes(node);
  return std::ranges::any_of(cuda::families(), [&](const cuda::Family& family) {
    return family.takes != nullptr && family.takes(node, target);
  });
}

bool uses_tensor_cores(DType type, const Target& target) {
  if (!target.has(Feature::TensorCores)) return false;
  if (type == DType::Float16 || type == DType::Int8 || type == DType::UInt8) return true;
  if (type == DType::Float8E4M3FN || type == DType::Float8E5M2) return target.has(Feature::Fp8Mma);
  if (type == DType::Float4E2M1) return target.has(Feature::BlockScaledMma);
  const bool is_tf32 = type == DType::Float32 && target.allow_tf32;
  return target.has(Feature::AmpereMath) && (is_tf32 || type == DType::BFloat16);
}

bool keeps_head_on_chip(const Sym& features, DType type, const Target& target) {
  // Up to these, a head's sums fit in registers.
  constexpr int64_t kWidestHead = 256;
  constexpr int64_t kWidestHeadBytes = 640;
  // The smallest blocking holds 16 queries, and two stages of 32 keys and values.
  const int64_t most_bytes = std::min(kWidestHeadBytes, target.shared_bytes / 144 / 128 * 128);
  const int64_t count = round_up(features.constant(), 8);
  return uses_tensor_cores(type, target) && features.is_constant() && count > 0 &&
         count <= kWidestHead && count * size_of(type) <= most_bytes;
}

}  // namespace ingot::codegen
