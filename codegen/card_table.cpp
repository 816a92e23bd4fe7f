#include "codegen/card_table.h"

#include <algorithm>
#include <array>

namespace ingot::codegen {
namespace {

// From NVIDIA's specifications, with boost clocks. An architecture's typical card comes first.
constexpr auto kCardModels = std::to_array<CardModel>({
    {"rtx2070", 75, 36, 4, 448, 1.62, 512, 64},
    {"rtx2060", 75, 30, 3, 336, 1.68, 512, 64},
    {"rtx2080", 75, 46, 4, 448, 1.71, 512, 64},
    {"rtx2080ti", 75, 68, 5.5, 616, 1.545, 512, 64},
    {"a100", 80, 108, 40, 1555, 1.41, 2048, 163},
    {"rtx3070", 86, 46, 4, 448, 1.725},
    {"rtx3050", 86, 20, 2, 224, 1.777},
    {"rtx3060", 86, 28, 3, 360, 1.777},
    {"rtx3080", 86, 68, 5, 760, 1.71},
    {"rtx3090", 86, 82, 6, 936, 1.695},
    {"orin", 87, 16, 4, 205, 1.3, 2048, 163},
    {"rtx4070", 89, 46, 36, 504, 2.475},
    {"rtx4060", 89, 24, 24, 272, 2.46},
    {"rtx4080", 89, 76, 64, 717, 2.505},
    {"rtx4090", 89, 128, 72, 1008, 2.52},
    {"h100", 90, 132, 50, 3350, 1.755, 4096, 227},
    {"b200", 100, 148, 126, 7700, 1.85, 4096, 227},
    {"thor", 110, 20, 32, 273, 1.57, 4096, 227},
    {"rtx5070", 120, 48, 48, 672, 2.512},
    {"rtx5060", 120, 30, 32, 448, 2.497},
    {"rtx5080", 120, 84, 64, 960, 2.617},
    {"rtx5090", 120, 170, 96, 1792, 2.407},
    {"gb10", 121, 48, 24, 273, 2.4, 1024},
});

}  // namespace

std::span<const CardModel> card_models() { return kCardModels; }

const CardModel& typical_card(int architecture) {
  return *std::ranges::max_element(kCardModels, {}, [&](const CardModel& card) {
    return card.architecture <= architecture ? card.architecture : 0;
  });
}

}  // namespace ingot::codegen
