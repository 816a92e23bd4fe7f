// Which elements of a matrix each lane holds for mma.sync. A test compares them with CUTLASS's.
#pragma once

namespace ingot::emulator {

/// A row of the first operand or of the sums, or a column of the second; and a place along it.
struct Element {
  int line;
  int place;
};

/// Element `i` of a lane's words, each of which holds `in_word`, from its low bits up.
constexpr Element of_first_operand(int lane, int i, int in_word) {
  const int word = i / in_word;
  return {lane / 4 + word % 2 * 8, (word / 2 * 4 + lane % 4) * in_word + i % in_word};
}
constexpr Element of_second_operand(int lane, int i, int in_word) {
  return {lane / 4, (i / in_word * 4 + lane % 4) * in_word + i % in_word};
}
constexpr Element of_sums(int lane, int i) { return {lane / 4 + i / 2 * 8, lane % 4 * 2 + i % 2}; }

/// The lanes whose scales count, if the instruction's selectors are zero.
constexpr int lane_with_scales_of_row(int row) { return row % 8 * 4 + row / 8; }
constexpr int lane_with_scales_of_column(int column) { return 4 * column; }

}  // namespace ingot::emulator
