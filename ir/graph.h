// The core graph. Nodes are immutable and made in topological order; a pass builds a new graph.
#pragma once

#include <deque>
#include <unordered_map>
#include <unordered_set>

#include "ir/op.h"

namespace ingot::ir {

class Graph;
struct Node;

/// A node's result. It may be null, and lives as long as its graph.
class Value {
 public:
  Value() = default;
  explicit Value(const Node& node) : node_(&node) {}

  const Node* operator->() const { return node_; }
  const Node& operator*() const { return *node_; }
  explicit operator bool() const { return node_ != nullptr; }
  bool operator==(const Value&) const = default;

 private:
  const Node* node_ = nullptr;
};

using Values = std::vector<Value>;
using Names = std::vector<std::string>;

struct Node {
  Op op;
  DType type = DType::Float32;
  Shape shape;
  Values inputs;

  // Set by the graph.
  Graph* graph = nullptr;
  int id = -1;
  Digest digest{};  ///< Of the whole computation, so it means the same in every graph of an engine.
  Names origins{};  ///< The names of the layers that this came from.
  Value scope{};    ///< The Branch or the Loop that it runs in. Null at the top, and for a source.

  template <class T>
  [[nodiscard]] const T* as() const {
    return std::get_if<T>(&op);
  }
  template <class... T>
  [[nodiscard]] bool is() const {
    return (std::holds_alternative<T>(op) || ...);
  }
  [[nodiscard]] bool is(Opcode opcode) const {
    return is<Elementwise>() && as<Elementwise>()->opcode == opcode;
  }
  [[nodiscard]] bool is_source() const { return is<Input, Weight, Literal, Iota>(); }
  /// Whether it is one of the operations in composite_ops.h.
  [[nodiscard]] bool is_composite() const {
    return is<Sort, Scan, Compact, Nms, Fft, Recurrence, Sample, RoiAlign, Dequantize, DecodeBlocks,
              PagedAttention>();
  }
  /// Whether it is one of the operations in flow_ops.h or rank_ops.h.
  [[nodiscard]] bool is_flow() const {
    return is<Constraint, flow::Measure, flow::Draw, flow::Branch, flow::Merge, flow::Loop,
              flow::Carried, flow::Repeat, flow::Final, flow::Trim, flow::Collective,
              flow::Shard>();
  }

  [[nodiscard]] int64_t rank() const { return std::ssize(shape); }
  /// Negative axes count from the end.
  [[nodiscard]] const Sym& dim(int64_t axis) const {
    return shape.at(axis < 0 ? axis + rank() : axis);
  }
};

/// An Attention's inputs by name. Those after `v` may be null, the last two only together.
struct AttentionInputs {
  Value q, k, v;
  Value bias{};
  Value first_place{};
  Value valid_keys{};

  static AttentionInputs of(const Values& inputs);
  [[nodiscard]] Values list() const;
};

struct Output {
  std::string name;
  Value value;
};

class Graph {
 public:
  Graph() = default;
  Graph(Graph&& other) noexcept { *this = std::move(other); }
  Graph& operator=(Graph&& other) noexcept;
  ~Graph() = default;

  /// Verifies and simplifies the node, and gives an equal one if the graph has it already.
  Value add(Node node);
  Value add_input(std::string name, DType type, Shape shape);
  void add_output(std::string name, Value value);
  void set_output(size_t index, Value value) { outputs_.at(index).value = value; }

  /// Fails at once if the condition is known to be false.
  void require(const Sym& condition, std::string message, Syms values = {});
  void require(Constraint constraint);

  /// A point in the graph's growth.
  struct Mark {
    size_t nodes;
    size_t digests;
    size_t constraints;
    Value scope;
  };
  [[nodiscard]] Mark mark() const {
    return {nodes_.size(), digests_.size(), constraints_.size(), scope_};
  }
  /// Removes the nodes and the constraints that were added since. Nothing may refer to them.
  void undo(const Mark& mark);

  /// Nodes and constraints added from now on lie in this Branch or Loop, or for null, at the top.
  void set_scope(Value scope) { scope_ = scope; }
  [[nodiscard]] Value scope() const { return scope_; }

  /// A data-dependent size, named after a node's id.
  [[nodiscard]] Sym new_size(size_t id, std::string_view suffix = "") const;
  /// For a pass that adds such sizes, so that their names are not those of an earlier graph's.
  void set_size_prefix(std::string prefix) { size_prefix_ = std::move(prefix); }

  /// Nodes and constraints added from now on come from these layers.
  void set_origins(Names origins, std::string subject = {});
  void add_origins(Value value, const Names& origins);

  [[nodiscard]] const Values& inputs() const { return inputs_; }
  [[nodiscard]] const std::vector<Output>& outputs() const { return outputs_; }
  [[nodiscard]] const std::vector<Constraint>& constraints() const { return constraints_; }

  /// The nodes that are flow, in order.
  [[nodiscard]] const Values& flow() const { return flow_; }

  /// Positions among the inputs and the outputs. Both fail for an unknown name.
  [[nodiscard]] size_t input_index(std::string_view name) const;
  [[nodiscard]] size_t output_index(std::string_view name) const;
  [[nodiscard]] Names input_names() const;
  [[nodiscard]] Names output_names() const;

  /// The inputs, the flow, and all that it and the outputs need, each after its own inputs.
  [[nodiscard]] Values live_nodes() const;
  /// More than any node's id.
  [[nodiscard]] size_t size() const { return nodes_.size(); }

 private:
  [[nodiscard]] bool is_in_sight(Value value) const;
  Value remember(const Digest& digest, Value value);

  std::deque<Node> nodes_;
  std::unordered_map<Digest, Value> by_digest_;
  std::vector<Digest> digests_;  ///< Its keys, as they were added.
  Values inputs_;
  std::map<std::string, size_t, std::less<>> input_places_;
  Values flow_;
  Value scope_;
  std::vector<Output> outputs_;
  std::vector<Constraint> constraints_;
  std::unordered_set<Digest> conditions_;
  Names origins_;
  std::string subject_;
  std::string size_prefix_;
};

/// Something about each node of a graph.
template <class T>
class NodeMap {
 public:
  explicit NodeMap(const Graph& graph) : entries_(graph.size()) {}
  T& operator[](Value value) { return entries_[value->id]; }
  const T& operator[](Value value) const { return entries_[value->id]; }

 private:
  std::deque<T> entries_;
};

/// For each node, the live nodes that read it, once for each time. An output is a null reader.
NodeMap<Values> find_users(const Graph& graph);

/// Fails if the node's attributes, inputs, type and shape do not fit together.
void verify(const Node& node);

/// Computes a node whose inputs are literals, if the result is small or uniform; else gives null.
/// Elements may depend on sizes, so this is where a model's shape arithmetic ends.
Value fold(const Node& node, Graph& graph);
/// Something simpler that equals the node, or null.
Value simplify(const Node& node, Graph& graph);

using SizePrinter = std::function<std::string(const Sym&)>;

/// The node's operation and attributes.
std::string describe(const Op& op, const SizePrinter& print_size = {});
/// Such as "float16 [1, 3, H, W]".
std::string to_string(Value value);
std::string to_string(const Graph& graph);

}  // namespace ingot::ir
