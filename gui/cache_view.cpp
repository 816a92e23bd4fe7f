#include <QDateTime>
#include <QFileInfo>
#include <QJsonArray>
#include <QSpinBox>

#include "gui/table.h"
#include "gui/views.h"
#include "gui/widgets.h"
#include "gui/words.h"
#include "ingot/cache.hpp"

namespace ingot::gui {
namespace {

QSpinBox* bound_field(const char* name, const QString& suffix, const QString& none) {
  auto* field = new QSpinBox;
  field->setObjectName(name);
  field->setRange(-1, 99999);
  field->setValue(-1);
  field->setSuffix(suffix);
  field->setSpecialValueText(none);
  return field;
}

class CacheView : public QWidget {
 public:
  CacheView(Session& session, const QJsonObject& report) : session_(session) {
    auto* bars = new QVBoxLayout;
    bars->addLayout(row({status_, filter_for(table_)}));
    bars->addLayout(row({label("Keep"), limit_, label("of what was used within"), days_,
                         button("Prune", "prune", [this] { prune(); }), nullptr}));
    arrange(this, bars, table_);
    session.watch(pruning_);
    fill(report);
  }

 private:
  void fill(const QJsonObject& report) {
    QList<Row> rows;
    for (const QJsonValue entry : report["list"].toArray()) {
      const auto used =
          QDateTime::fromSecsSinceEpoch(static_cast<qint64>(entry["last_used"].toDouble()));
      rows << Row{entry["damaged"].toBool() ? "damaged" : entry["kind"].toString(),
                  entry["name"].toString(),
                  entry["target"].toString(),
                  entry["maker"].toString(),
                  {entry["bytes"].toDouble(), bytes_text},
                  used.toString("yyyy-MM-dd hh:mm")};
    }
    table_->set_rows(rows);
    const QStringList targets = report["targets"].toObject().keys();
    status_->setText(counted(report["kernels"].toInt(), "kernel") + " and " +
                     counted(report["tactics"].toInt(), "tuning result") + " in " +
                     bytes_text(report["bytes"].toDouble()) +
                     (targets.isEmpty() ? "" : ", for " + printable(targets.join(", "))) + '.');
  }

  void prune() {
    Options options;
    if (limit_->value() >= 0)
      options.emplace_back("limit", std::to_string(limit_->value() * int64_t{1000000}));
    if (days_->value() >= 0) options.emplace_back("unused_days", std::to_string(days_->value()));
    pruning_.start([this, path = session_.path(), options] {
      CacheFile(path.toStdString()).prune(options);
      return [this, report = describe_cache(path)] { fill(report); };
    });
  }

  Session& session_;
  Table* table_ =
      new Table("entries", {"Kind", "Name", "Target", "Made by", "Size", "Last used"}, 1);
  QLabel* status_ = paragraph("cache_status");
  QSpinBox* limit_ = bound_field("limit", " MB", "all");
  QSpinBox* days_ = bound_field("days", " days", "any time");
  Task pruning_;
};

}  // namespace

QJsonObject describe_cache(const QString& path) {
  if (!QFileInfo::exists(path))
    throw std::runtime_error("there is no file '" + path.toStdString() + "'");
  return parse_json(CacheFile(path.toStdString()).describe({{"list", "true"}}));
}

QWidget* make_cache_view(Session& session, const QJsonObject& report) {
  return new CacheView(session, report);
}

}  // namespace ingot::gui
