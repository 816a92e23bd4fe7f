// An ONNX model as its file has it, and what keeps it from building.
#pragma once

#include <QJsonObject>
#include <QStringList>
#include <memory>

namespace ingot::gui {

struct ModelNode {
  QString name;
  QString op;
  QStringList inputs;  ///< Values, by name. An empty one was left out.
  QStringList outputs;
  QStringList captures;  ///< What its graphs read from around it.
  QStringList attributes;
  QStringList origins;  ///< Its own name, and those of the nodes of a function that it calls.
  int owner;            ///< The node in one of whose graphs it lies, or -1.
  QString graph;        ///< That graph's attribute.
  QStringList obstacles{};
};

struct Blocker {
  QString name;  ///< Of a node or an input. Empty if it is the model as a whole.
  QString op;
  QString message;
};

struct ModelFacts {
  explicit ModelFacts(const QJsonObject& report);

  QStringList inputs;
  QStringList outputs;
  QList<ModelNode> nodes;  ///< Each after those that it reads, and after those of its graphs.
  /// Such as "float32 [n, 3]", by name. A value behind a blocker has none.
  QHash<QString, QString> types;
  QList<Blocker> blockers;
};

using SourceModel = std::shared_ptr<const ModelFacts>;

/// Slow. It fails only if the file cannot be read.
SourceModel read_model(const QString& path);

}  // namespace ingot::gui
