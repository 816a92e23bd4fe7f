// Which flow the device does by itself, and which of the sizes that data decides stay there.
//
// A size that the device works out has a slot in the count table, and an upper bound. It is a
// **count** if kernels read it there. Otherwise some tensor could be of any size, and the host
// waits for it.
#pragma once

#include "codegen/spec/steering.h"
#include "ir/engine/engine.h"

namespace ingot::jit {

struct Counts {
  struct Size {
    int64_t slot = 0;
    ir::Sym bound;      ///< Made of earlier sizes.
    ir::Value decider;  ///< The flow node that gives it its value.
    bool is_awaited = false;
  };

  /// With none, the host does all the flow.
  Counts() = default;
  Counts(const ir::Graph& graph, const ir::Frames& frames);

  std::map<std::string, Size> table;
  std::set<int> device_flow;  ///< By id.

  [[nodiscard]] bool is_on_device(ir::Value flow) const { return device_flow.contains(flow->id); }
  [[nodiscard]] bool is_count(const std::string& name) const {
    return table.contains(name) && !table.at(name).is_awaited;
  }
  /// Of the counts among these.
  [[nodiscard]] codegen::Slots slots_of(const ir::NameSet& names) const;
  [[nodiscard]] int64_t table_words() const { return codegen::kFirstSizeSlot + std::ssize(table); }
};

/// The sizes that a flow node gives their values.
ir::Syms sizes_decided_by(ir::Value flow);

/// What the loop of this Final stacks in it. Null if it is a slot's.
ir::Value stacked_item(ir::Value final);

}  // namespace ingot::jit
