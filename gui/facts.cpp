#include "gui/facts.h"

#include <QFile>
#include <QJsonArray>
#include <QJsonDocument>
#include <QSet>
#include <stdexcept>

#include "gui/words.h"

namespace ingot::gui {
namespace {

QList<int> integers_of(const QJsonValue& list) {
  QList<int> integers;
  for (const QJsonValue item : list.toArray()) integers << item.toInt();
  return integers;
}

TensorFacts tensor_of(const QJsonValue& json) {
  return {json["name"].toString(), printable(json["type"].toString()), texts_of(json["shape"]),
          json["node"].toInt(-1), json["bytes"].toDouble()};
}

QList<TensorFacts> tensors_of(const QJsonValue& list) {
  QList<TensorFacts> tensors;
  for (const QJsonValue item : list.toArray()) tensors << tensor_of(item);
  return tensors;
}

/// A batch of one, and a modest size for the rest. Empty if nothing is dynamic.
QString guess_shape(QStringList shape) {
  bool is_dynamic = false;
  for (int i = 0; i < shape.size(); ++i) {
    bool is_number = false;
    shape[i].toLongLong(&is_number);
    if (!is_number) shape[i] = i == 0 && shape.size() > 1 ? "1" : "64";
    is_dynamic = is_dynamic || !is_number;
  }
  return is_dynamic ? shape.join('x') : QString();
}

KernelFacts kernel_of(const QJsonValue& json) {
  const auto number = [&](const char* key) { return std::max(json[key].toDouble(), 0.0); };
  const auto words = [&](const char* key) { return printable(json[key].toString()); };
  return {words("family"),
          words("name"),
          words("tactic"),
          json["source"].toString(),
          texts_of(json["origins"]),
          integers_of(json["reads"]),
          integers_of(json["writes"]),
          json["segment"].toInt(),
          number("blocks"),
          number("threads"),
          number("shared_bytes"),
          number("flops"),
          number("bytes"),
          number("us"),
          number("floor_us")};
}

QString precision_of(const KernelFacts& kernel, const QList<BufferFacts>& buffers) {
  const auto type_of_largest = [&](const QList<int>& used) {
    const BufferFacts* largest = nullptr;
    const auto rank = [](const BufferFacts& x) {
      return std::pair(x.space != "weight" && x.space != "prepared", x.tensor.bytes);
    };
    for (const int i : used) {
      if (i < 0 || i >= buffers.size()) continue;
      if (largest == nullptr || rank(buffers[i]) > rank(*largest)) largest = &buffers[i];
    }
    return largest != nullptr ? largest->tensor.type : QString();
  };
  QStringList types{type_of_largest(kernel.reads), type_of_largest(kernel.writes)};
  types.removeAll(QString());
  types.removeDuplicates();
  return types.join(" → ");
}

}  // namespace

QJsonObject parse_json(const QByteArray& text) {
  QJsonParseError error{};
  const QJsonDocument document = QJsonDocument::fromJson(text, &error);
  if (!document.isObject())
    throw std::runtime_error("it is not a JSON object: " + error.errorString().toStdString());
  return document.object();
}

QStringList texts_of(const QJsonValue& list) {
  QStringList texts;
  for (const QJsonValue item : list.toArray())
    texts << (item.isDouble() ? QString::number(item.toInteger()) : printable(item.toString()));
  return texts;
}

EngineFacts::EngineFacts(const QJsonObject& report)
    : inputs(tensors_of(report["inputs"])),
      outputs(tensors_of(report["outputs"])),
      weights(tensors_of(report["weights"])),
      has_plugins(!report["plugins"].toArray().isEmpty()) {
  for (const QJsonValue json : report["nodes"].toArray()) {
    NodeFacts node{tensor_of(json),
                   json["op"].toString(),
                   printable(json["text"].toString()),
                   integers_of(json["inputs"]),
                   texts_of(json["origins"]),
                   json["scope"].toInt(-1),
                   json["weight"].toInt(-1)};
    node.result.node = json["id"].toInt();
    node.is_constant =
        node.inputs.isEmpty()
            ? QStringList{"weight", "literal", "iota"}.contains(node.op)
            : !json["flow"].toBool() &&
                  std::ranges::all_of(node.inputs, [&](int id) { return nodes[id].is_constant; });
    nodes[node.result.node] = node;
  }
  const auto add_all = [&](const char* key, const QString& prefix) {
    const QJsonObject entries = report[key].toObject();
    for (const QString& name : entries.keys())
      properties.emplace_back(prefix + name, entries[name].toString());
  };
  add_all("metadata", "");
  add_all("aliases", "Alias of ");
  if (report["ranks"].toInt() > 1)
    properties.emplace_back("Ranks", QString::number(report["ranks"].toInt()));
  for (const QString& plugin : texts_of(report["plugins"]))
    properties.emplace_back("Plugin", plugin);
  for (const TensorFacts& input : inputs) {
    if (const QString shape = guess_shape(input.shape); !shape.isEmpty())
      usual_shapes[input.name] = shape;
  }
  const QJsonArray profiles = report["profiles"].toArray();
  for (int i = 0; i < profiles.size(); ++i) {
    const QJsonObject ranges = profiles[i].toObject();
    for (const QString& name : ranges.keys()) {
      const auto shape = [&](const char* which) { return texts_of(ranges[name][which]).join('x'); };
      properties.emplace_back(
          QString("Profile %1, ").arg(i) + name,
          shape("least") + " to " + shape("most") + ", usually " + shape("usual"));
      if (i == 0 && usual_shapes.contains(name)) usual_shapes[name] = shape("usual");
    }
  }
}

QList<int> EngineFacts::weights_of(int node) const {
  QList<int> found;
  QList<int> waiting = nodes[node].inputs;
  QSet<int> seen;
  while (!waiting.isEmpty()) {
    const NodeFacts next = nodes[waiting.takeFirst()];
    if (!next.is_constant || seen.contains(next.result.node)) continue;
    seen << next.result.node;
    waiting += next.inputs;
    if (next.weight >= 0) found << next.weight;
  }
  return found;
}

PlanFacts::PlanFacts(const QJsonObject& report)
    : target(printable(report["target"].toString())),
      hardware(printable(report["hardware"].toString())),
      arena_bytes(report["arena_bytes"].toDouble()),
      median_ms(report["median_ms"].toDouble()),
      peak_flops(report["peak_flops"].toDouble()),
      peak_bytes(report["peak_bytes"].toDouble()) {
  for (const QJsonValue step : report["steps"].toArray()) kernels << kernel_of(step);
  for (const QJsonValue json : report["buffers"].toArray()) {
    buffers << BufferFacts{tensor_of(json),         json["space"].toString(),
                           json["segment"].toInt(), json["offset"].toDouble(),
                           json["first"].toInt(),   json["last"].toInt()};
  }
  for (KernelFacts& kernel : kernels) kernel.precision = precision_of(kernel, buffers);
  for (const QJsonValue json : report["collectives"].toArray())
    collectives << CollectiveFacts{json["node"].toInt(), json["after_steps"].toInt(),
                                   json["bytes"].toDouble()};
}

PlanFacts PlanFacts::with_convolutions_of(const EngineFacts& engine) const {
  QHash<QString, QSet<QString>> operations;  // By source node.
  for (const NodeFacts& node : engine.nodes) {
    if (node.is_constant) continue;
    for (const QString& name : node.origins) operations[name] << node.op;
  }
  PlanFacts plan = *this;
  for (KernelFacts& kernel : plan.kernels) {
    QSet<QString> own;
    for (const QString& name : std::as_const(kernel.origins)) own += operations.value(name);
    // Another kernel may have a convolution among its nodes, if it adds that one's bias.
    const bool is_other = own.contains("matmul") ||
                          (kernel.family == "reduce" && own.intersects({"reduce", "normalize"}));
    if (!own.contains("conv") || is_other) continue;
    if (kernel.family != "matmul" && kernel.family != "reduce") continue;
    kernel.name.replace(0, kernel.family.size(), "conv");
    kernel.family = "conv";
  }
  return plan;
}

double PlanFacts::total(double KernelFacts::* measure) const {
  double sum = 0;
  for (const KernelFacts& kernel : kernels) sum += kernel.*measure;
  return sum;
}

Plan read_profile(const QString& path) {
  try {
    QFile file(path);
    if (!file.open(QFile::ReadOnly)) throw std::runtime_error(file.errorString().toStdString());
    const QJsonObject report = parse_json(file.readAll());
    if (report["median_ms"].toDouble() <= 0 || !report["steps"].isArray())
      throw std::runtime_error("it has no kernels' times");
    return std::make_shared<PlanFacts>(report);
  } catch (const std::runtime_error& error) {
    throw std::runtime_error("cannot use the profile '" + path.toStdString() + "': " +
                             error.what() + ". Make one with `ingot bench --per-kernel --json`");
  }
}

}  // namespace ingot::gui
