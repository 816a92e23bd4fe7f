#include "aot/network.h"

#include "aot/operators.h"
#include "support/lazy_file.h"

namespace ingot::aot {
namespace {

/// Ends a layer one of whose graphs holds a blocker, which has been noted.
struct Blocked : std::exception {};

/// The builder knows a constant again by its owner, so each request's gets one of its own.
void set_apart(Request& request) {
  const auto own = [](ir::Tensor& tensor) { tensor.data = with_own_owner(tensor.data); };
  if (auto* constant = std::get_if<request::Constant>(&request)) own(constant->tensor);
  if (auto* given = std::get_if<request::Layer>(&request)) {
    for (auto& [name, attribute] : given->layer.attributes) {
      if (auto* tensor = std::get_if<ir::Tensor>(&attribute)) own(*tensor);
    }
  }
}

void check_operator(const Layer& layer, const Builder& builder) {
  if (builder.plugin_for(layer) != nullptr) return;
  try {
    find_operator(layer);
  } catch (const Error& error) {
    fail(error.fault(), "{} '{}': {}", layer.op, builder.name_for(layer), error.what());
  }
}

}  // namespace

Ints Network::ids_for(const Request& request) const {
  const int64_t count =
      std::visit(Match{[](const request::Layer& x) { return x.layer.output_count; },
                       [](const request::BeginGraph& x) { return x.input_count; },
                       [](const request::Plugin&) { return int64_t{0}; },
                       [](const request::Output&) { return int64_t{0}; },
                       [](const request::Metadata&) { return int64_t{0}; },
                       [](const auto&) { return int64_t{1}; }},
                 request);
  return count_up(std::ssize(slots_), std::ssize(slots_) + count);
}

Ints Network::submit(Request request) {
  Ints ids = ids_for(request);
  slots_.resize(slots_.size() + ids.size());
  check_request(request);
  set_apart(request);
  if (std::holds_alternative<request::BeginGraph>(request)) {
    begin_graph(ids);
  } else if (const auto* end = std::get_if<request::EndGraph>(&request)) {
    end_graph(end->outputs, ids[0]);
  } else if (open_.empty()) {
    perform({std::move(request), ids});
  } else {
    keep({std::move(request), ids});
  }
  for (const Id id : ids) {
    slots_[id].scope = open_.empty() ? 0 : open_.back().scope;
    slots_[id].is_made = true;
  }
  return ids;
}

Id Network::blocked() {
  slots_.push_back({0, true});
  return std::ssize(slots_) - 1;
}

ir::Engine Network::build(const BuildOptions& options) const {
  check(open_.empty(), "a graph has been begun: end it before the build");
  return builder_.build(options);
}

void Network::check_in_sight(Id id, bool is_graph) const {
  const std::string_view kind = is_graph ? "graph" : "value";
  check(
      id >= 0 && id < std::ssize(slots_) && slots_[id].is_made && graphs_.contains(id) == is_graph,
      "a {} was not made by this builder", kind);
  const Id scope = slots_[id].scope;
  check(scope == 0 || std::ranges::count(open_, scope, &OpenGraph::scope) > 0,
        "a {} lies in a graph that has ended: only that graph's outputs leave it", kind);
}

void Network::check_request(const Request& request) const {
  const auto check_values = [&](const Ints& ids) {
    for (const Id id : ids) check_in_sight(id, false);
  };
  const auto check_at_top = [&] {
    check(open_.empty(), "a graph holds only constants, layers and graphs: end it first");
  };
  std::visit(Match{[&](const request::Layer& x) {
                     check_values(x.inputs);
                     for (const auto& [name, id] : x.graphs) {
                       check_in_sight(id, true);
                       check(graphs_.at(id).depth <= kDeepestNesting, "its graphs lie over {} deep",
                             kDeepestNesting);
                     }
                   },
                   [&](const request::BeginGraph&) {
                     check(std::ssize(open_) < kDeepestNesting, "its graphs lie over {} deep",
                           kDeepestNesting);
                   },
                   [&](const request::EndGraph& x) {
                     check(!open_.empty(), "no graph has been begun");
                     check_values(x.outputs);
                   },
                   [&](const request::Output& x) {
                     check_at_top();
                     check_values({x.value});
                   },
                   [](const request::Constant&) {}, [&](const auto&) { check_at_top(); }},
             request);
}

void Network::begin_graph(const Ints& inputs) { open_.push_back({++last_scope_, {inputs}}); }

void Network::end_graph(const Ints& outputs, Id id) {
  (graphs_[id] = std::move(open_.back().body)).outputs = outputs;
  open_.pop_back();
}

void Network::keep(Step step) {
  Body& body = open_.back().body;
  if (const auto* layer = std::get_if<request::Layer>(&step.request)) {
    for (const auto& [name, id] : layer->graphs)
      body.depth = std::max(body.depth, graphs_.at(id).depth + 1);
  }
  body.steps.push_back(std::move(step));
}

void Network::perform(const Step& step) {
  const auto give = [&](ir::Value value) { assign(step.ids, ir::Values{value}); };
  std::visit(
      Match{[&](const request::Input& x) { give(builder_.add_input(x.name, x.type)); },
            [&](const request::Constant& x) { give(builder_.add_constant(x.name, x.tensor)); },
            [&](const request::Placeholder& x) {
              give(builder_.add_placeholder(x.name, x.type, x.shape));
            },
            [&](const request::Plugin& x) { builder_.add_plugin(x.source); },
            [&](const request::Layer& x) {
              std::optional<ir::Values> outputs;
              attempt(findings_, x.layer.name, x.layer.op, [&] { outputs = add_layer(x); });
              if (outputs && layer_listener_) layer_listener_(x.layer, *outputs);
              assign(step.ids, outputs);
            },
            [&](const request::Output& x) {
              if (const auto& value = slots_[x.value].value) builder_.mark_output(x.name, *value);
            },
            [&](const request::Metadata& x) { builder_.set_metadata(x.key, x.value); },
            [](const auto&) { bug("the bounds of a graph were kept as its steps"); }},
      step.request);
}

std::optional<ir::Values> Network::add_layer(const request::Layer& request) {
  Layer layer = request.layer;
  check_operator(layer, builder_);
  std::set<Id> visited;
  for (const auto& graph : request.graphs) {
    const Body& body = graphs_.at(graph.second);
    const auto add = [&](const ir::Values& inputs) {
      visited.insert(graph.second);
      const std::optional<ir::Values> outputs = add_body(body, inputs);
      if (!outputs) throw Blocked();
      check(!contains(*outputs, ir::Value()), "an output of its {} has no name", graph.first);
      return *outputs;
    };
    layer.attributes.emplace(graph.first, Subgraph{std::ssize(body.inputs),
                                                   std::ssize(body.outputs), add, body.depth == 1});
  }
  try {
    if (std::optional<ir::Values> inputs = values_of(request.inputs)) {
      layer.inputs = *std::move(inputs);
      return builder_.add_layer(layer);
    }
  } catch (const Blocked&) {  // NOLINT(bugprone-empty-catch): it is as if an input were blocked.
  }
  // What its graphs hold is still checked, as far as that can be done without their inputs.
  for (const auto& [name, id] : request.graphs) {
    if (!visited.contains(id)) add_body(graphs_.at(id), std::nullopt);
  }
  ++findings_->unchecked;
  return std::nullopt;
}

std::optional<ir::Values> Network::add_body(const Body& body,
                                            const std::optional<ir::Values>& inputs) {
  assign(body.inputs, inputs);
  for (const Step& step : body.steps) perform(step);
  return values_of(body.outputs);
}

std::optional<ir::Values> Network::values_of(const Ints& ids) const {
  if (!std::ranges::all_of(ids, [&](Id id) { return slots_[id].value.has_value(); }))
    return std::nullopt;
  return transformed(ids, [&](Id id) { return *slots_[id].value; });
}

void Network::assign(const Ints& ids, const std::optional<ir::Values>& values) {
  for (size_t i = 0; i < ids.size(); ++i)
    slots_[ids[i]].value = values ? std::optional(values->at(i)) : std::nullopt;
}

}  // namespace ingot::aot
