// A graph that is not straight, cut where the host must step in. Each segment between two cuts is
// a straight graph, and is planned like any other.
#pragma once

#include "ir/graph.h"

namespace ingot::jit {

struct Segment {
  ir::Graph graph;
  // The nodes of the whole graph that its inputs and its outputs stand for.
  ir::Values imports;
  ir::Values exports;

  ir::Names shaping;   ///< The sizes that decide its programs and its memory.
  ir::Names shifting;  ///< The others that it reads, such as a loop's trip: mere arguments.
};

struct Task {
  ir::Value flow;  ///< Null if it runs a segment.
  size_t segment = 0;
  /// Where to go on, for a Branch or a Loop that is left and for a Repeat that is taken.
  size_t jump = 0;
  ir::Values arithmetic{};  ///< Of a Measure that the host can work out alone.
  ir::Values releases{};    ///< What neither this nor any later task reads.
};

struct Script {
  std::deque<Segment> segments;
  std::vector<Task> tasks;
};

/// Nodes are computed as late as their scope allows, which keeps segments large. Views and what
/// follows from weights are not passed between segments: each has its own.
Script write_script(const ir::Graph& graph);

}  // namespace ingot::jit
