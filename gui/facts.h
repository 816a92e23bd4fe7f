// The library's reports, as plain data.
#pragma once

#include <QJsonObject>
#include <QMap>
#include <QStringList>
#include <memory>

namespace ingot::gui {

/// Fails unless it is one object.
QJsonObject parse_json(const QByteArray& text);
inline QJsonObject parse_json(const std::string& text) {
  return parse_json(QByteArray::fromStdString(text));
}

/// Of a list of names or numbers, printable.
QStringList texts_of(const QJsonValue& list);

struct TensorFacts {
  QString name;  ///< As the library takes it, so it may not be printable.
  QString type;
  QStringList shape;  ///< Numbers, or formulas.
  int node = -1;
  double bytes = 0;

  [[nodiscard]] QString shape_text() const { return '[' + shape.join(", ") + ']'; }
};

struct NodeFacts {
  TensorFacts result;
  QString op;
  QString text;
  QList<int> inputs;
  QStringList origins;
  int scope = -1;  ///< The branch or the loop that it runs in.
  int weight = -1;
  bool is_constant = false;  ///< No input decides it.
};

struct EngineFacts {
  explicit EngineFacts(const QJsonObject& report);

  QList<TensorFacts> inputs;
  QList<TensorFacts> outputs;
  QList<TensorFacts> weights;
  QMap<int, NodeFacts> nodes;                     ///< By their ids, which rise along each edge.
  QList<std::pair<QString, QString>> properties;  ///< Its metadata, aliases, profiles and plugins.
  QMap<QString, QString> usual_shapes;            ///< For each dynamic input, such as 1x64.
  bool has_plugins;

  /// Those that the node reads, as they are or through other constants.
  [[nodiscard]] QList<int> weights_of(int node) const;
};

struct KernelFacts {
  QString family;
  QString name;
  QString tactic;
  QString source;
  QStringList origins;
  QList<int> reads;  ///< Buffers.
  QList<int> writes;
  int segment;
  double blocks;
  double threads;
  double shared_bytes;
  double flops;
  double bytes;
  double us;  ///< Zero unless it was timed, as is its floor.
  double floor_us;
  /// The types of its largest operand but for weights, and of its result, such as "int8 → float16".
  QString precision{};
};

struct BufferFacts {
  TensorFacts tensor;
  QString space;
  int segment;
  double offset;  ///< These three are for the arena.
  int first;
  int last;
};

struct CollectiveFacts {
  int node;
  int after_kernels;
  double bytes;
};

/// A plan, or a profile.
struct PlanFacts {
  explicit PlanFacts(const QJsonObject& report);

  QString target;
  QString hardware;
  QList<KernelFacts> kernels;
  QList<BufferFacts> buffers;
  QList<CollectiveFacts> collectives;
  double arena_bytes;
  double median_ms;
  double peak_flops;  ///< In a second. Zero if it is not known.
  double peak_bytes;

  /// A plan has them as the products and the reductions that they have become.
  [[nodiscard]] PlanFacts with_convolutions_of(const EngineFacts& engine) const;

  [[nodiscard]] bool is_timed() const { return median_ms > 0; }
  [[nodiscard]] double total(double KernelFacts::* measure) const;
};

using Facts = std::shared_ptr<const EngineFacts>;
using Plan = std::shared_ptr<const PlanFacts>;

/// What `ingot bench --per-kernel --json` printed.
Plan read_profile(const QString& path);

}  // namespace ingot::gui
