#include "gui/engine_file.h"

#include <QFile>
#include <QFileInfo>
#include <QJsonArray>
#include <cmath>

#include "ingot/builder.hpp"
#include "ingot/runtime.hpp"

namespace ingot::gui {
namespace {

/// A model that does not build gets all of its reasons.
Engine build_model(const std::string& path) {
  try {
    return Builder::from_onnx(path).build();
  } catch (const Exception& error) {
    if (error.status() == INGOT_ERROR_CANCELLED) throw;
    const QJsonArray blockers = parse_json(check_file(path))["blockers"].toArray();
    if (blockers.size() < 2) throw;
    std::string all = "cannot use the model '" + path + "':";
    for (const QJsonValue blocker : blockers)
      all += "\n" + blocker["message"].toString().toStdString();
    throw std::runtime_error(all);
  }
}

Shape shape_for(const Port& input, const Setup& setup) {
  const QString name = QString::fromStdString(input.name);
  if (!setup.shapes.contains(name)) return input.shape;
  Shape shape;
  for (const QString& size : setup.shapes[name].split('x')) {
    bool is_number = false;
    shape.push_back(size.toUInt(&is_number));
    if (!is_number)
      throw std::runtime_error("the shape of '" + input.name + "' must have the form 1x3x224x224");
  }
  return shape;
}

/// One is a valid index, length and mask.
Array made_up_input(const Port& input, const Shape& shape) {
  constexpr double kMostElements = 1 << 30;
  double count = 1;
  for (const int64_t size : shape) count *= static_cast<double>(size);
  if (count > kMostElements)
    throw std::runtime_error("the input '" + input.name +
                             "' is too large to make up: choose a smaller shape");
  std::vector<float> values(static_cast<size_t>(count), 1);
  if (std::string_view(ingot_type_name(input.type)).find("float") != std::string_view::npos) {
    for (size_t i = 0; i < values.size(); ++i) values[i] = std::sin(static_cast<float>(i % 1009));
  }
  return Array::convert({values, shape}, input.type);
}

}  // namespace

FileKind kind_of(const QString& path) {
  if (QFileInfo(path).isDir() || path.endsWith(".jsonl")) return FileKind::Trace;
  QFile file(path);
  const QByteArray start =
      QFileInfo(path).isFile() && file.open(QFile::ReadOnly) ? file.read(16) : QByteArray();
  if (start.startsWith("\x89INGOT")) return FileKind::Engine;
  if (start.startsWith("SQLite") || path.endsWith(".sqlite")) return FileKind::Cache;
  if (start.startsWith('{') || path.endsWith(".json")) return FileKind::Profile;
  return start.startsWith('\x08') || path.endsWith(".onnx") ? FileKind::Model : FileKind::Engine;
}

EngineFile::EngineFile(const QString& path)
    : path_(path.toStdString()),
      is_model_(kind_of(path) == FileKind::Model),
      outline_(is_model_ ? build_model(path_) : Engine::open(path_, {{"load_weights", "false"}})),
      facts_(std::make_shared<EngineFacts>(parse_json(outline_.describe()))) {}

Plan EngineFile::plan(const Setup& setup) const {
  Options options{{"target", setup.target.toStdString()}, {"source", "true"}};
  for (const auto& [name, shape] : setup.shapes.asKeyValueRange())
    options.emplace_back("shape", (name + '=' + shape).toStdString());
  return std::make_shared<PlanFacts>(
      PlanFacts(parse_json(ingot::plan(outline_, options))).with_convolutions_of(*facts_));
}

Plan EngineFile::profile(const Setup& setup, const QString& device) const {
  const Engine engine = is_model_ ? outline_ : Engine::open(path_);
  const Runtime runtime{{"device", device.toStdString()}};
  Context context(runtime.load(engine, {{"random_weights", "true"},
                                        {"allow_code", setup.trusts_plugins ? "true" : "false"}}));
  context.configure({{"specialize", "eager"}});
  for (const Port& input : engine.inputs())
    context.set_input(input.name, made_up_input(input, shape_for(input, setup)));
  return std::make_shared<PlanFacts>(parse_json(context.bench({{"per_kernel", "true"}})));
}

Array EngineFile::weight(int index) const {
  const std::string name = facts_->weights.at(index).name.toStdString();
  return (is_model_ ? outline_
                    : Engine::open(path_, {{"load_weights", "false"}, {"keep_weight", name}}))
      .weight(name);
}

EngineFile::Obstacles EngineFile::obstacles(bool reads_weights) const {
  const Options options{{"full", reads_weights ? "true" : "false"}};
  Obstacles found;
  if (is_model_) return found;
  for (const QJsonValue obstacle : parse_json(validate(path_, options))["obstacles"].toArray())
    (obstacle["kind"] == "damage" ? found.damage : found.others) << obstacle["message"].toString();
  return found;
}

}  // namespace ingot::gui
