// The cards that a target may be named after.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace ingot::codegen {

struct CardModel {
  std::string_view name;
  int architecture;
  int64_t processors;
  double cache_mib;  ///< L2.
  double gigabytes_per_second;
  double gigahertz;
  double flops_per_clock = 512;  ///< As a Target's.
  int64_t shared_kib = 99;
};

std::span<const CardModel> card_models();

/// One from the middle of the range of this architecture, or else of the last before it.
const CardModel& typical_card(int architecture);

}  // namespace ingot::codegen
