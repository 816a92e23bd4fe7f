#include "gui/model_facts.h"

#include <QJsonArray>

#include "gui/facts.h"
#include "gui/words.h"
#include "ingot/builder.hpp"

namespace ingot::gui {

ModelFacts::ModelFacts(const QJsonObject& report) {
  QMultiHash<QString, QString> messages;
  for (const QJsonValue json : report["blockers"].toArray()) {
    blockers << Blocker{printable(json["name"].toString()), printable(json["op"].toString()),
                        printable(json["message"].toString())};
    messages.insert(blockers.last().name, blockers.last().message);
  }
  const QJsonValue graph = report["graph"];
  inputs = texts_of(graph["inputs"]);
  outputs = texts_of(graph["outputs"]);
  for (const QJsonValue json : graph["values"].toArray())
    types[printable(json["name"].toString())] = printable(json["type"].toString());
  for (const QJsonValue json : graph["nodes"].toArray()) {
    ModelNode node{printable(json["name"].toString()), printable(json["op"].toString()),
                   texts_of(json["inputs"]),           texts_of(json["outputs"]),
                   texts_of(json["captures"]),         texts_of(json["attributes"]),
                   texts_of(json["origins"]),          json["owner"].toInt(-1),
                   printable(json["graph"].toString())};
    for (const QString& name : std::as_const(node.origins)) node.obstacles += messages.values(name);
    nodes << node;
  }
}

SourceModel read_model(const QString& path) {
  return std::make_shared<ModelFacts>(
      parse_json(check_file(path.toStdString(), {{"graph", "true"}})));
}

}  // namespace ingot::gui
