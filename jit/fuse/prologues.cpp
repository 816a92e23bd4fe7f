#include "codegen/program.h"
#include "jit/fuse/fusion.h"

namespace ingot::jit {
namespace {

constexpr int64_t kLongestRow = 8 << 10;
/// With more, the blocks' work on the row comes to more than a launch.
constexpr int64_t kMostColumns = 32 << 10;

/// Whether the group normalizes one row, and leaves its elements in their order.
bool normalizes_one_row(const Group& group) {
  const Value norm = group.anchor();
  const auto keeps_order = [&](const Member& member) {
    return member.value == norm || member.value->is<Elementwise, Reshape>();
  };
  return norm->is<Normalize>() && norm->as<Normalize>()->axes == Ints{last_axis(norm)} &&
         product(norm->shape) == norm->dim(-1) && norm->dim(-1).is_constant() &&
         norm->dim(-1).constant() <= kLongestRow && std::ranges::all_of(group.members, keeps_order);
}

/// One for each use, from outside, of a member. An output's is null.
Values readers_of(const Group& group, const NodeMap<Values>& users) {
  const Values members = transformed(group.members, [](const Member& x) { return x.value; });
  Values readers;
  for (const Value member : members) readers = concatenated(std::move(readers), users[member]);
  std::erase_if(readers, [&](Value reader) { return contains(members, reader); });
  return readers;
}

bool takes_prologue(Value x, const Layouts& layouts, const codegen::Target& target) {
  return x && x->is<MatMul>() && x->rank() == 2 && x->dim(0) == 1 &&
         x->dim(1).range().high <= kMostColumns && is_16_bit_float(x->inputs[0]->type) &&
         codegen::uses_tensor_cores(x->inputs[0]->type, target) &&
         layouts.is_expanded_in_registers(base_of(x->inputs[1]));
}

}  // namespace

NodeMap<const Group*> find_prologues(const Lowered& lowered, const std::vector<Group>& groups,
                                     const NodeMap<Variance>& variance,
                                     const codegen::Target& target) {
  const NodeMap<Values> users = find_users(lowered.graph);
  NodeMap<const Group*> prologues(lowered.graph);
  for (const Group& norm : groups) {
    if (!normalizes_one_row(norm) || variance[norm.anchor()] != Variance::Varies) continue;
    const Values readers = readers_of(norm, users);
    if (readers.size() != 1 || !takes_prologue(readers[0], lowered.layouts, target) ||
        readers[0]->inputs[0] != norm.members.back().value) {
      continue;
    }
    prologues[readers[0]] = &norm;
    prologues[norm.anchor()] = &norm;
  }
  return prologues;
}

}  // namespace ingot::jit
