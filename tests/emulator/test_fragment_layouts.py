"""The emulator alone runs an RTX 50's instructions, so NVIDIA's layouts must bear it out."""

import subprocess
from pathlib import Path

HERE = Path(__file__).parent
DEPENDENCIES = HERE.parents[1] / ".deps"
FOLDERS = [
    "cutlass/cutlass_library/source/include",
    "cutlass/nvidia/cu13/include",
    "cutlass/nvidia/cu13/include/cccl",
    "cuda/nvidia/cu13/include",
]

# A layout takes (lane, element) to a place in a matrix whose rows are its first axis.
PROGRAM = r"""
#include <cstdio>
#include <cute/atom/mma_traits_sm120.hpp>
#include "fragment_layouts.h"

using namespace cute;
using namespace ingot::emulator;

template <class Layout, class Own>
void compare(const char* name, int lines, Own own) {
  int differences = 0;
  for (int lane = 0; lane < 32; ++lane) {
    for (int i = 0; i < size<1>(Layout()); ++i) {
      const int place = Layout()(lane, i);
      differences += !own(lane, i, place % lines, place / lines);
    }
  }
  std::printf("%s %d of %d\n", name, differences, int(size(Layout())));
}

template <class Instruction>
void compare_all(int in_word) {
  using Traits = MMA_Traits<Instruction>;
  const auto is = [](Element x, int line, int place) { return x.line == line && x.place == place; };
  compare<typename Traits::ALayout>("a", 16, [&](int lane, int i, int row, int k) {
    return is(of_first_operand(lane, i, in_word), row, k);
  });
  compare<typename Traits::BLayout>("b", 8, [&](int lane, int i, int column, int k) {
    return is(of_second_operand(lane, i, in_word), column, k);
  });
  compare<typename Traits::CLayout>("c", 16, [&](int lane, int i, int row, int column) {
    return is(of_sums(lane, i), row, column);
  });
  // CUTLASS repeats scales in the lanes that other selectors would read.
  compare<typename Traits::SFALayout>("scales_a", 16, [&](int lane, int i, int row, int k) {
    return lane_with_scales_of_row(row) == (lane & ~2) && k == i;
  });
  compare<typename Traits::SFBLayout>("scales_b", 8, [&](int lane, int i, int column, int k) {
    return lane_with_scales_of_column(column) == (lane & ~3) && k == i;
  });
}

int main() {
  using namespace SM120::BLOCKSCALED;
  compare_all<SM120_16x8x64_TN_VS<float_e2m1_t, float_e2m1_t, float, float_ue4m3_t, 16>>(8);
  compare_all<SM120_16x8x64_TN_VS<float_e2m1_t, float_e2m1_t, float, float_ue8m0_t, 32>>(8);
  compare_all<SM120_16x8x32_TN_VS<float_e4m3_t, float_e4m3_t, float, float_ue8m0_t, 32>>(4);
  compare_all<SM120_16x8x32_TN_VS<float_e5m2_t, float_e5m2_t, float, float_ue8m0_t, 32>>(4);
}
"""


def test_fragments_and_scales_lie_as_cutlass_has_them(tmp_path):
    source = tmp_path / "compare.cpp"
    source.write_text(PROGRAM)
    includes = [f"-isystem{DEPENDENCIES / folder}" for folder in FOLDERS]
    program = tmp_path / "compare"
    subprocess.run(["g++", "-std=c++17", f"-I{HERE}", *includes, source, "-o", program], check=True)
    expected = [
        f"{name} 0 of {count}"
        for depth in (64, 64, 32, 32)
        for name, count in [
            ("a", 16 * depth),
            ("b", 8 * depth),
            ("c", 128),
            ("scales_a", 32 * depth),
            ("scales_b", 32 * depth),
        ]
    ]
    assert subprocess.check_output([program], text=True).splitlines() == expected
