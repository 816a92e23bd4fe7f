#include "gui/outline.h"

#include "gui/words.h"

namespace ingot::gui {
namespace {

/// No name that is shown has one.
constexpr QChar kBetweenScopes = '\n';

void enter(Item& item, const QString& name) {
  constexpr int kDeepest = 16;
  if (item.scopes.size() < kDeepest)
    item.scopes << (item.scopes.isEmpty() ? name : item.scopes.last() + kBetweenScopes + name);
}

/// Without its last part. A number belongs to the part before it, as in "layer.0".
QStringList path_of(const QString& name, QChar separator) {
  QStringList path;
  for (const QString& part : name.split(separator, Qt::SkipEmptyParts)) {
    if (separator == '.' && part[0].isDigit() && !path.isEmpty()) {
      path.last() += '.' + part;
    } else {
      path << part;
    }
  }
  return path.mid(0, std::max<qsizetype>(path.size() - 1, 0));
}

/// Some exporters name scopes only in their weights. A node without one then lies in what the nodes
/// before and after it have in common.
QHash<QString, QStringList> paths_from_weights(const EngineFacts& engine) {
  QHash<QString, QStringList> paths;
  QStringList before;
  QStringList waiting;
  for (const NodeFacts& node : engine.nodes) {
    if (node.is_constant) continue;
    QStringList own;
    for (const int weight : engine.weights_of(node.result.node)) {
      if (own.isEmpty()) own = path_of(printable(engine.weights.at(weight).name), '.');
    }
    if (own.isEmpty()) {
      waiting += node.origins;
      continue;
    }
    const QStringList common(own.cbegin(), std::ranges::mismatch(std::as_const(own), before).in1);
    for (const QString& name : std::exchange(waiting, {}))
      paths.insert(name, paths.value(name, common));
    for (const QString& name : node.origins) paths.insert(name, paths.value(name, own));
    before = own;
  }
  return paths;
}

/// `engine` may be null.
void enter_names(Outline& outline, const EngineFacts* engine) {
  const bool has_paths = std::ranges::any_of(
      outline, [](const Item& item) { return item.origins.value(0).contains('/'); });
  const QHash<QString, QStringList> guessed =
      has_paths || engine == nullptr ? QHash<QString, QStringList>() : paths_from_weights(*engine);
  for (Item& item : outline) {
    item.subgraphs = static_cast<int>(item.scopes.size());
    // What a kernel computes again comes first among its nodes.
    const QString name = item.origins.value(item.kernel >= 0 ? item.origins.size() - 1 : 0);
    for (const QString& part :
         guessed.contains(name) ? guessed[name] : path_of(name, has_paths ? '/' : '.'))
      enter(item, part);
  }
}

void enter_subgraphs(Item& item, int scope, const EngineFacts& engine) {
  if (scope < 0) return;
  const NodeFacts head = engine.nodes[scope];
  enter_subgraphs(item, head.scope, engine);
  enter(item, head.op + ' ' + QString::number(scope) + " of " + head.origins.value(0));
}

void enter_graphs(Item& item, const ModelNode& node, const ModelFacts& model) {
  if (node.owner < 0) return;
  const ModelNode& owner = model.nodes[node.owner];
  enter_graphs(item, owner, model);
  enter(item, node.graph + " of " + owner.name);
}

/// The kind of the engine's nodes that an operator is like, for its colour.
QString kind_like(const QString& op) {
  static const std::initializer_list<std::pair<QString, QStringList>> kKinds{
      {"collective", {"AllGather", "AllReduce", "AllToAll", "Broadcast", "ReduceScatter"}},
      {"attention", {"Attention"}},
      {"conv", {"Conv"}},
      {"matmul", {"MatMul", "Gemm", "Einsum"}},
      {"normalize", {"Norm", "Softmax"}},
      {"reduce", {"Reduce", "Pool"}},
      {"gather", {"Gather", "Scatter"}},
      {"recurrence", {"LSTM", "GRU", "RNN"}},
      {"loop", {"If", "Loop", "Scan"}},
      {"elementwise", {"Add", "Sub", "Mul", "Div", "elu", "Sigmoid", "Tanh", "Swish", "Clip"}}};
  for (const auto& [kind, words] : kKinds) {
    if (std::ranges::any_of(words, [&](const QString& word) { return op.contains(word); }))
      return kind;
  }
  return "other";
}

Item port_item(const char* kind, const TensorFacts& port) {
  return {.kind = kind,
          .title = printable(port.name),
          .caption = port.type + ' ' + port.shape_text(),
          .type = port.type,
          .node = port.node};
}

}  // namespace

Outline outline_of(const EngineFacts& engine) {
  Outline outline;
  QHash<int, int> places;
  const auto add = [&](Item item, const QList<int>& inputs) {
    for (const int id : inputs) {
      if (places.contains(id)) item.sources << places[id];
    }
    outline << item;
    return static_cast<int>(outline.size()) - 1;
  };
  for (const TensorFacts& input : engine.inputs)
    places[input.node] = add(port_item("input", input), {});
  for (const NodeFacts& node : engine.nodes) {
    if (node.is_constant || node.op == "input" || node.op == "branch" || node.op == "require")
      continue;
    const TensorFacts& result = node.result;
    Item item{.kind = node.op,
              .title = node.text.section('<', 0, 0),
              .caption = result.shape_text(),
              .type = result.type,
              .origins = node.origins,
              .node = result.node};
    enter_subgraphs(item, node.op == "loop" ? result.node : node.scope, engine);
    const int place = add(item, node.inputs);
    places[result.node] = place;
  }
  for (const TensorFacts& output : engine.outputs) add(port_item("output", output), {output.node});
  enter_names(outline, &engine);
  return outline;
}

Outline outline_of(const ModelFacts& model) {
  Outline outline;
  QHash<QString, int> places;
  const auto add = [&](Item item, const QStringList& read, const QStringList& made) {
    for (const QString& name : read) {
      if (!name.isEmpty() && places.contains(name)) item.sources << places[name];
    }
    for (const QString& name : made) places[name] = static_cast<int>(outline.size());
    outline << item;
  };
  const auto item_for = [&](const QString& kind, const QString& title, const QString& value) {
    const QString type = model.types.value(value);
    return Item{.kind = kind, .title = title, .caption = type, .type = type.section(' ', 0, 0)};
  };
  QSet<QString> blocked_inputs;
  for (const Blocker& blocker : model.blockers) {
    if (blocker.op.isEmpty()) blocked_inputs << blocker.name;
  }
  for (const QString& name : model.inputs) {
    const bool is_blocked = blocked_inputs.contains(name);
    Item item = item_for(is_blocked ? "blocker" : "input", name, name);
    if (is_blocked) item.origins << name;
    add(item, {}, {name});
  }
  for (int i = 0; i < model.nodes.size(); ++i) {
    const ModelNode& node = model.nodes[i];
    const bool is_blocked = !node.obstacles.isEmpty();
    if (node.op == "Constant" && !is_blocked) continue;
    Item item =
        item_for(is_blocked ? "blocker" : kind_like(node.op), node.op, node.outputs.value(0));
    if (is_blocked) item.caption = "does not build";
    item.origins = node.origins;
    item.model_node = i;
    enter_graphs(item, node, model);
    add(item, node.inputs + node.captures, node.outputs);
  }
  for (const QString& name : model.outputs) add(item_for("output", name, name), {name}, {});
  enter_names(outline, nullptr);
  return outline;
}

Outline outline_of(const PlanFacts& plan, const EngineFacts& engine) {
  Outline outline;
  // Between segments, a buffer is known by its node.
  const auto key = [&](int buffer) {
    return plan.buffers.at(buffer).tensor.node >= 0 ? ~plan.buffers[buffer].tensor.node : buffer;
  };
  QHash<int, QList<int>> writers;
  for (const TensorFacts& input : engine.inputs) {
    writers[~input.node] << static_cast<int>(outline.size());
    outline << port_item("input", input);
  }
  const auto add_collectives = [&](qsizetype after_kernels) {
    for (const CollectiveFacts& collective : plan.collectives) {
      if (collective.after_kernels != after_kernels) continue;
      const NodeFacts node = engine.nodes.value(collective.node);
      Item item{.kind = node.op,
                .title = node.text.section('<', 0, 0),
                .caption = bytes_text(collective.bytes),
                .type = node.result.type,
                .origins = node.origins,
                .node = collective.node};
      // An input is first copied, in the collective's own name.
      item.sources = writers.value(~collective.node, writers.value(~node.inputs.value(0)));
      writers[~collective.node] = {static_cast<int>(outline.size())};
      outline << item;
    }
  };
  const bool has_segments = !plan.kernels.isEmpty() && plan.kernels.last().segment > 0;
  for (int i = 0; i < plan.kernels.size(); ++i) {
    add_collectives(i);
    const KernelFacts& kernel = plan.kernels[i];
    Item item{.kind = kernel.family,
              .title = kernel.name,
              .caption = kernel.tactic.section(", ", 0, 1),
              .type = {},
              .origins = kernel.origins,
              .kernel = i};
    for (const int buffer : kernel.reads) item.sources += writers.value(key(buffer));
    for (const int buffer : kernel.writes) {
      writers[key(buffer)] << static_cast<int>(outline.size());
      item.type = plan.buffers[buffer].tensor.type;
    }
    if (has_segments) enter(item, "segment " + QString::number(kernel.segment));
    outline << item;
  }
  add_collectives(plan.kernels.size());
  for (const TensorFacts& output : engine.outputs) {
    outline << port_item("output", output);
    outline.last().sources = writers.value(~output.node);
  }
  enter_names(outline, &engine);
  return outline;
}

QString title_of(const QString& scope) { return scope.section(kBetweenScopes, -1); }

Scopes scopes_from(const Outline& outline, int depth) {
  Scopes scopes;
  for (const Item& item : outline) {
    for (const QString& scope : item.scopes.mid(depth)) scopes << scope;
  }
  return scopes;
}

Scopes usual_folds(const Outline& outline) {
  constexpr int kComfortable = 150;
  if (outline.size() <= kComfortable) return {};
  Scopes folds = scopes_from(outline, 0);
  for (int depth = 1; !folds.isEmpty(); ++depth) {
    const Scopes deeper = scopes_from(outline, depth);
    const bool hides_most = std::ranges::any_of(fold(outline, folds), [&](const Group& group) {
      return 2 * group.items.size() > outline.size();
    });
    if (!hides_most && fold(outline, deeper).size() > kComfortable) break;
    folds = deeper;
  }
  return folds;
}

QList<Group> fold(const Outline& outline, const Scopes& folded) {
  QList<Group> groups;
  QHash<QString, int> by_scope;
  QList<int> places;
  for (const Item& item : outline) {
    const auto outermost = std::ranges::find_if(
        item.scopes, [&](const QString& scope) { return folded.contains(scope); });
    const QString scope = outermost != item.scopes.end() ? *outermost : QString();
    const int place = by_scope.value(scope, static_cast<int>(groups.size()));
    if (place == groups.size())
      groups << Group{
          {},
          scope,
          item.scopes.mid(0, std::min<qsizetype>(item.subgraphs, outermost - item.scopes.begin()))};
    if (!scope.isEmpty()) by_scope[scope] = place;
    Group& group = groups[place];
    group.items << static_cast<int>(places.size());
    for (const int source : item.sources) {
      if (places[source] != place && !group.sources.contains(places[source]))
        group.sources << places[source];
    }
    places << place;
  }
  for (Group& group : groups) {
    if (group.items.size() == 1) group.scope.clear();
  }
  return groups;
}

}  // namespace ingot::gui
