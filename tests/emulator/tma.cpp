#include "tests/emulator/tma.h"

#include "support/error.h"

namespace ingot::emulator {
namespace {

using codegen::TensorMap;

/// Where each row of the box starts.
std::vector<Ints> rows_of_box(const TensorMap& map, const Ints& corner) {
  std::vector<Ints> rows{corner};
  for (size_t axis = 1; axis < map.box.size(); ++axis) {
    const size_t count = rows.size();
    for (size_t i = count; i < count * map.box[axis]; ++i) {
      rows.push_back(rows[i - count]);
      ++rows.back()[axis];
    }
  }
  return rows;
}

std::vector<Ints> rows_of_windows(const TensorMap& map, Ints corner, const Box& box) {
  std::vector<Ints> rows;
  while (std::ssize(rows) < map.box[1]) {
    rows.push_back({corner[0], corner[1] + box.tap[0], corner[2] + box.tap[1], corner[3]});
    size_t axis = 1;
    for (const TensorMap::Sweep& sweep : map.sweeps) {
      corner[axis] += sweep.step;
      if (corner[axis] < map.extents[axis].constant() + sweep.past_end) break;
      corner[axis++] = sweep.start;
    }
    if (axis == 3) ++corner[3];
  }
  return rows;
}

}  // namespace

std::vector<Copy> pieces_of(const runtime::Launch& launch, const Box& box, unsigned to) {
  const TensorMap& map = launch.maps.at(box.map);
  if (to % 1024 != 0) bug("a box at {} would be swizzled out of step", to);
  const Ints corner(box.corner, box.corner + map.extents.size());
  std::vector<Copy> copies;
  for (Ints place :
       map.sweeps.empty() ? rows_of_box(map, corner) : rows_of_windows(map, corner, box)) {
    for (int piece = 0; piece < 8; ++piece, place[0] += 8, to += 16) {
      int64_t offset = map.offset.constant();
      bool is_inside = true;
      for (size_t axis = 0; axis < place.size(); ++axis) {
        offset += place[axis] * map.strides[axis].constant();
        is_inside = is_inside && place[axis] >= 0 && place[axis] < map.extents[axis].constant();
      }
      const runtime::Address source = launch.arguments[map.buffer] + 2 * offset;
      copies.push_back(
          {to ^ (to / 128 % 8 * 16), is_inside ? runtime::pointer_to(source) : nullptr});
    }
  }
  return copies;
}

}  // namespace ingot::emulator
