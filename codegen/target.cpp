#include "codegen/target.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "codegen/card_table.h"
#include "support/error.h"
#include "support/text.h"

namespace ingot::codegen {
namespace {

using enum Feature;

constexpr Features kTuring = set_of(TensorCores);
constexpr Features kAmpere = kTuring | set_of(CpAsync, AmpereMath);
constexpr Features kAda = kAmpere | set_of(Fp8Mma);
constexpr Features kHopper = kAda | set_of(Tma, Clusters, Pdl);
constexpr Features kBlackwell = kHopper | set_of(EagerLoads);
constexpr Features kGeForce = set_of(FastFp16Sums);

struct Architecture {
  int number;
  bool is_specific;
  Features features;
};

constexpr auto kArchitectures = std::to_array<Architecture>({
    {75, false, kTuring | kGeForce},
    {80, false, kAmpere},
    {86, false, kAmpere | kGeForce},
    {87, false, kAmpere},
    {89, false, kAda | kGeForce},
    {90, true, kHopper | set_of(Wgmma)},
    // Its mma.sync widens FP8 in registers, which is better done on the way to shared memory.
    {100, false, (kBlackwell & ~set_of(Fp8Mma)) | set_of(SpillsSooner)},
    {120, true, kBlackwell | kGeForce | set_of(BlockScaledMma)},
    {121, true, kBlackwell | set_of(BlockScaledMma)},
    {121, false, kBlackwell},
});

constexpr int kTuringNumber = kArchitectures.front().number;
constexpr Features kOfTensorCores = set_of(TensorCores, FastFp16Sums);

/// Its own row, or else the last one whose code it runs.
const Architecture& row_for(int number) {
  const auto rank = [&](const Architecture& row) {
    const bool runs = row.number == number || (row.number < number && !row.is_specific);
    return std::pair(runs, row.number);
  };
  return *std::ranges::max_element(kArchitectures, {}, rank);
}

Target modelled_on(const CardModel& card, int architecture) {
  const Architecture& row = row_for(architecture);
  return {.architecture = architecture,
          .is_specific = row.is_specific,
          .features = row.features,
          .card = card.name,
          .processors = card.processors,
          .shared_bytes = card.shared_kib << 10,
          .sm_shared_bytes = (card.shared_kib + 1) << 10,
          .cache_bytes = static_cast<int64_t>(card.cache_mib * (1 << 20)),
          .flops_per_clock = card.flops_per_clock,
          .bytes_per_clock = card.gigabytes_per_second / card.gigahertz,
          .clock_hz = 1e9 * card.gigahertz};
}

Target typical(int architecture) { return modelled_on(typical_card(architecture), architecture); }

/// Of Turing's chips, TU116 and TU117 have none. They are sold as GTX 16, as MX450 and MX550, and
/// for workstations as T400 to T2000, which leaves the RTX cards and the Tesla T4 and T10. CUDA has
/// no attribute for it.
bool lacks_tensor_cores(int architecture, std::string_view name) {
  constexpr std::array kWithout{"GTX 16", " MX",    " T400",  " T5",
                                " T600",  " T1000", " T1200", " T2000"};
  const auto is_in_name = [&](const char* part) { return name.find(part) != std::string::npos; };
  return architecture == kTuringNumber && std::ranges::any_of(kWithout, is_in_name);
}

}  // namespace

bool Target::supports(int architecture) { return architecture >= kArchitectures.front().number; }

Target Target::gpu(int architecture, std::string_view card) {
  if (!supports(architecture)) {
    fail(Fault::OldGpu, "sm_{} is too old: Ingot needs sm_75 (GeForce RTX 20) or later",
         architecture);
  }
  Target target = typical(architecture);
  if (lacks_tensor_cores(architecture, card)) target.features &= ~kOfTensorCores;
  // The same chips sum in float32 at their full rate on cards for workstations and servers.
  if (target.has(FastFp16Sums) && !card.empty() && card.find("GeForce") == std::string::npos) {
    target.features &= ~kGeForce;
    target.flops_per_clock *= 2;
  }
  return target;
}

Target Target::cpu(int vector_bytes, int vector_registers) {
  return {.vector_bytes = vector_bytes, .vector_registers = vector_registers};
}

Target Target::keeping_to(const Target& other) const {
  if (other.architecture > architecture ||
      (other.is_specific && other.architecture != architecture)) {
    fail(Fault::Device,
         "kernels for {} do not run on this GPU, which is {}: name that or an older target", other,
         *this);
  }
  Target kept = *this;
  kept.architecture = other.architecture;
  kept.is_specific = other.is_specific;
  kept.features = has(TensorCores) ? other.features : other.features & ~kOfTensorCores;
  kept.shared_bytes = std::min(shared_bytes, other.shared_bytes);
  return kept;
}

Target Target::in_common_with(const Target& other) const {
  Target common = architecture <= other.architecture ? *this : other;
  common.features = features & other.features;
  common.processors = std::min(processors, other.processors);
  common.shared_bytes = std::min(shared_bytes, other.shared_bytes);
  return common;
}

Target Target::portable() const {
  if (!is_gpu()) return *this;
  Target usual = typical(architecture);
  usual.features = has(TensorCores) ? features | (usual.features & kGeForce) : features;
  usual.allow_tf32 = allow_tf32;
  usual.allow_fp16_sums = allow_fp16_sums;
  usual.rounds_activations = rounds_activations;
  usual.longest_kernel_ms = longest_kernel_ms;
  usual.shared_bytes = std::min(usual.shared_bytes, shared_bytes);
  return usual;
}

std::vector<Target> Target::portable_kinds() const {
  std::vector<Target> kinds{portable()};
  if (architecture == kTuringNumber && has(TensorCores))
    kinds.emplace_back(portable()).features &= ~kOfTensorCores;
  if (untried() != 0) kinds.emplace_back(portable()).features &= ~untried();
  return kinds;
}

/// An H100 has run its own TMA, which feeds wgmma. It has no instruction for FP8's mma.sync.
Features Target::untried() const {
  return has(Wgmma) ? 0 : features & set_of(Tma, Fp8Mma, BlockScaledMma);
}

Target Target::exact() const {
  Target same = *this;
  same.allow_tf32 = same.allow_fp16_sums = same.rounds_activations = false;
  return same;
}

Target Target::parse(const std::string& name) {
  if (name == "gtx16") return gpu(kTuringNumber, "GTX 16");
  for (const CardModel& card : card_models()) {
    if (card.name == name) return modelled_on(card, card.architecture);
  }
  constexpr std::string_view kPrefix = "sm_";
  int architecture = 0;
  if (name.starts_with(kPrefix)) {
    const char* end = name.data() + name.size() - (name.ends_with('a') ? 1 : 0);
    if (std::from_chars(name.data() + kPrefix.size(), end, architecture).ptr != end)
      architecture = 0;
  }
  check(supports(architecture),
        "unknown target '{}': name one from sm_75 on, such as sm_86, sm_89, sm_90 or sm_120, or "
        "one of the cards {}",
        name, join(transformed(card_models(), [](const CardModel& card) { return card.name; })));
  return typical(architecture);
}

std::string to_string(const Target& target) {
  if (!target.is_gpu()) return "cpu";
  return fmt::format("sm_{}{}", target.architecture, target.is_specific ? "a" : "");
}

std::vector<std::string> feature_macros(const Target& target) {
  const auto macro = [&](std::string_view name, Feature feature) {
    return fmt::format("-DINGOT_HAS_{}={}", name, target.has(feature));
  };
  return {macro("CP_ASYNC", CpAsync), macro("AMPERE_MATH", AmpereMath), macro("FP8_MMA", Fp8Mma),
          macro("PDL", Pdl)};
}

}  // namespace ingot::codegen
