#include "integrations/onnxruntime/partition.h"

#include "integrations/onnxruntime/context_node.h"
#include "integrations/onnxruntime/translator.h"
#include "support/json.h"

namespace ingot::ort {
namespace {

/// Whether the names of its operator, and of all those in its graphs, are ones that Ingot may take.
bool is_known(Ort::ConstNode node, const Settings& settings) {
  static const auto kOperators = [] {
    std::set<std::string> names;
    const Json report = Json::parse(operators());
    for (const Json& op : report["operators"]) names.insert(op["name"].get<std::string>());
    return names;
  }();
  const std::string op = node.GetOperatorType();
  const auto is_known_graph = [&](const Ort::AttrNameSubgraph& attribute) {
    return std::ranges::all_of(attribute.sub_graph.GetNodes(),
                               [&](Ort::ConstNode inner) { return is_known(inner, settings); });
  };
  return (kOperators.contains(op) || kOperators.contains(node.GetDomain() + "." + op)) &&
         !settings.excluded_operators.contains(op) &&
         std::ranges::all_of(node.GetSubgraphs(), is_known_graph);
}

/// Nodes run in stages. The even ones are Ingot's, the odd ones are the other providers', and a
/// node runs in the first of its own kind that has all its inputs.
class Partitioner {
 public:
  Partitioner(Ort::ConstGraph graph, const Settings& settings, const Ort::Logger& logger)
      : graph_(graph),
        nodes_(graph.GetNodes()),
        settings_(settings),
        logger_(logger),
        is_left_(nodes_.size()) {
    for (size_t i = 0; i < nodes_.size(); ++i) {
      for (const Ort::ConstValueInfo& output : nodes_[i].GetOutputs()) {
        if (output != nullptr) producers_[output.GetName()] = i;
      }
      is_left_[i] = !nodes_[i].GetEpName().empty() || holds_an_engine(nodes_[i]);
      if (!is_left_[i] && !is_known(nodes_[i], settings))
        leave(i, "Ingot lacks an operator of it, or was told to exclude one");
    }
  }

  /// A node that is left spoils the builder that tried it, so the parts come from a round that
  /// leaves none.
  std::vector<Part> run() && {
    for (;;) {
      is_spoiled_ = false;
      stages_.clear();
      stage_of_.assign(nodes_.size(), 0);
      for (size_t i = 0; i < nodes_.size(); ++i) place(i);
      for (const Ort::ConstValueInfo& output : graph_.GetOutputs()) hand_over(output, std::nullopt);
      if (is_spoiled_) continue;
      std::vector<Part> parts = build();
      if (!is_spoiled_) return parts;
    }
  }

 private:
  struct Stage {
    explicit Stage(Ort::ConstGraph graph) : translator(graph) {}

    Translator translator;
    std::vector<size_t> nodes;
    std::set<std::string> outputs;
  };

  [[nodiscard]] std::optional<size_t> producer_of(Ort::ConstValueInfo value) const {
    const auto found = producers_.find(value.GetName());
    return found != producers_.end() ? std::optional(found->second) : std::nullopt;
  }

  void leave(size_t node, std::string_view reason) {
    is_left_[node] = is_spoiled_ = true;
    log(logger_, ORT_LOGGING_LEVEL_INFO,
        fmt::format("{} '{}' is left to another provider: {}", nodes_[node].GetOperatorType(),
                    nodes_[node].GetName(), reason));
  }

  void place(size_t node) {
    const std::vector<Ort::ConstValueInfo> read = values_read_by(nodes_[node]);
    int64_t earliest = 0;
    for (const Ort::ConstValueInfo& value : read) {
      if (const auto producer = producer_of(value))
        earliest = std::max(earliest, stage_of_[*producer]);
    }
    if (!is_left_[node]) try_in(round_up(earliest, 2), node);
    stage_of_[node] = is_left_[node] ? earliest | 1 : round_up(earliest, 2);
    for (const Ort::ConstValueInfo& value : read) hand_over(value, stage_of_[node]);
  }

  void try_in(int64_t number, size_t node) try {
    Stage& stage = stages_.try_emplace(number, graph_).first->second;
    stage.translator.add(nodes_[node]);
    stage.nodes.push_back(node);
  } catch (const std::exception& error) {
    leave(node, error.what());
  }

  /// To a later stage, or else out of the graph.
  void hand_over(Ort::ConstValueInfo value, std::optional<int64_t> reader) {
    const std::optional<size_t> producer = producer_of(value);
    if (!producer || is_left_[*producer] || stage_of_[*producer] == reader) return;
    if (!is_tensor(value)) return leave_makers_of(value);
    stages_.at(stage_of_[*producer]).outputs.insert(value.GetName());
  }

  void leave_makers_of(Ort::ConstValueInfo sequence) {
    for (std::vector waiting{sequence}; !waiting.empty();) {
      const std::optional<size_t> maker =
          is_tensor(waiting.back()) ? std::nullopt : producer_of(waiting.back());
      waiting.pop_back();
      if (!maker || is_left_[*maker]) continue;
      leave(*maker, "only tensors can pass between providers, and not its sequence or optional");
      waiting = concatenated(std::move(waiting), values_read_by(nodes_[*maker]));
    }
  }

  std::vector<Part> build() {
    std::vector<Part> parts;
    for (auto& [number, stage] : stages_) {
      if (stage.outputs.empty()) continue;
      try {
        for (const std::string& name : stage.outputs) stage.translator.mark_output(name);
        parts.push_back(
            {transformed(stage.nodes, [&](size_t i) -> const OrtNode* { return nodes_[i]; }),
             stage.translator.build(settings_)});
      } catch (const Exception& error) {
        log(logger_, ORT_LOGGING_LEVEL_WARNING,
            fmt::format("Ingot cannot build {} nodes: {}", stage.nodes.size(), error.what()));
        for (const size_t node : stage.nodes) leave(node, "its part does not build");
      }
    }
    return parts;
  }

  Ort::ConstGraph graph_;
  std::vector<Ort::ConstNode> nodes_;  ///< Each after those that it reads.
  const Settings& settings_;
  const Ort::Logger& logger_;
  std::map<std::string, size_t> producers_;
  std::vector<bool> is_left_;

  bool is_spoiled_ = false;
  Ints stage_of_;
  std::map<int64_t, Stage> stages_;
};

}  // namespace

std::vector<Part> partition(Ort::ConstGraph graph, const Settings& settings,
                            const Ort::Logger& logger) {
  // ONNX Runtime offers a branch or a body before the node that has it, which is better taken
  // whole.
  if (const Ort::ConstNode owner = graph.GetParentNode();
      owner != nullptr && is_known(owner, settings))
    return {};
  return Partitioner(graph, settings, logger).run();
}

}  // namespace ingot::ort
