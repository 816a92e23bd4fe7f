#include "codegen/target.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "support/error.h"

namespace ingot::codegen {
namespace {

struct Card {
  int architecture;
  int64_t processors;
  int64_t shared_kib;
  double flops_per_clock;
  double bytes_per_clock;
};

// From NVIDIA's data sheets.
constexpr auto kCards = std::to_array<Card>({
    {75, 36, 64, 512, 275},       // RTX 2070
    {80, 108, 163, 2048, 1100},   // A100
    {86, 46, 99, 512, 260},       // RTX 3070
    {89, 46, 99, 512, 205},       // RTX 4070
    {90, 132, 227, 4096, 1700},   // H100
    {100, 148, 227, 4096, 4000},  // B200
    {120, 48, 99, 512, 270},      // RTX 5070
});
static_assert(kCards.front().architecture == Target::kOldest);

}  // namespace

Target Target::gpu(int architecture) {
  if (architecture < kOldest) {
    fail(Fault::OldGpu, "sm_{} is too old: Ingot needs sm_75 (GeForce RTX 20) or later",
         architecture);
  }
  const Card& card = std::ranges::upper_bound(kCards, architecture, {}, &Card::architecture)[-1];
  return {.architecture = architecture,
          .processors = card.processors,
          .shared_bytes = card.shared_kib * 1024,
          .flops_per_clock = card.flops_per_clock,
          .bytes_per_clock = card.bytes_per_clock};
}

Target Target::cpu(int vector_bytes) {
  return {.vector_bytes = vector_bytes, .vector_registers = vector_bytes == 64 ? 32 : 16};
}

Target Target::portable() const {
  if (!is_gpu()) return *this;
  Target usual = gpu(architecture);
  usual.has_tensor_cores = has_tensor_cores;
  usual.allow_tf32 = allow_tf32;
  usual.allow_fp16_sums = allow_fp16_sums;
  usual.shared_bytes = std::min(usual.shared_bytes, shared_bytes);
  return usual;
}

Target Target::exact() const {
  Target same = *this;
  same.allow_tf32 = same.allow_fp16_sums = false;
  return same;
}

Target Target::parse(const std::string& name) {
  if (name == "gtx16") {
    Target card = gpu(kOldest);
    card.has_tensor_cores = false;
    return card;
  }
  constexpr std::string_view kPrefix = "sm_";
  int architecture = 0;
  if (name.starts_with(kPrefix)) {
    const char* end = name.data() + name.size() - (name.ends_with('a') ? 1 : 0);
    if (std::from_chars(name.data() + kPrefix.size(), end, architecture).ptr != end)
      architecture = 0;
  }
  check(architecture >= kOldest,
        "unknown target '{}': name one from sm_75 on, such as sm_86, sm_89, sm_90 or sm_120", name);
  return gpu(architecture);
}

// Of Turing's chips, TU116 and TU117 have none. They are sold as GTX 16, as MX450 and MX550, and
// for workstations as T400 to T2000, which leaves the RTX cards and the Tesla T4 and T10.
bool has_tensor_cores(std::string_view name, int architecture) {
  constexpr std::array kWithout{"GTX 16", " MX",    " T400",  " T5",
                                " T600",  " T1000", " T1200", " T2000"};
  const auto is_in_name = [&](const char* part) { return name.find(part) != std::string::npos; };
  return architecture != Target::kOldest || std::ranges::none_of(kWithout, is_in_name);
}

std::string to_string(const Target& target) {
  if (!target.is_gpu()) return "cpu";
  return text("sm_{}{}", target.architecture, target.has_warpgroups() ? "a" : "");
}

}  // namespace ingot::codegen
