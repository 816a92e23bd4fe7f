// One inference's way through the tasks of a schedule. It lists the work for as long as it knows
// enough of the sizes, and where it does not, has that work started and waits for it.
#pragma once

#include "runtime/exec/collectives.h"
#include "runtime/exec/count_table.h"
#include "runtime/exec/ports.h"
#include "runtime/exec/work.h"

namespace ingot::runtime {

struct Route {
  ExecutionState& state;
  Ports& ports;
  std::deque<SubgraphRunner>& runners;
  std::optional<Collectives>& collectives;
  const CountTable& counts;
  std::function<void(const Works&)> start;
  bool is_watched;  ///< Each subgraph is then started alone, and with all its sizes known.
};

struct Walked {
  Works rest;                  ///< It has yet to be started.
  bool is_repeatable = false;  ///< That is all the work, and the same ports lead to the same again.
  ir::Bounds sizes;
  std::string why_host;  ///< The first reason for which the work is not one stretch.
};

Walked walk(const Route& route);

}  // namespace ingot::runtime
