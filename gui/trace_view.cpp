// A replay may crash, so the command line does all that touches a trace.
#include <QCoreApplication>
#include <QFileInfo>
#include <QJsonArray>
#include <QJsonDocument>

#include "gui/code_pane.h"
#include "gui/table.h"
#include "gui/theme.h"
#include "gui/views.h"
#include "gui/widgets.h"
#include "gui/words.h"

namespace ingot::gui {
namespace {

ProgramResult run_replay(const QString& path, const QStringList& flags) {
  const QString beside = QCoreApplication::applicationDirPath() + "/ingot";
  const QFileInfo trace(path);
  return run_program(
      QFileInfo::exists(beside) ? beside : "ingot",
      QStringList{"replay", trace.isDir() ? trace.absoluteFilePath() : trace.absolutePath()} +
          flags);
}

QString place_of(const QJsonValue& call) {
  return QString("%1:%2").arg(call["process"].toInteger()).arg(call["call"].toInteger());
}

class TraceView : public QWidget {
 public:
  TraceView(Session& session, const QJsonObject& listing)
      : session_(session), calls_(listing["calls"].toArray()) {
    auto* panes =
        split("trace_panes", Qt::Vertical,
              {{titled("Arguments and result", arguments_), 3}, {titled("Replay", outcome_), 1}});
    arrange(this,
            row({filter_for(table_), next_failure_, status_, device_,
                 button("Replay up to this call", "replay", [this] { replay(); })}),
            split("trace", Qt::Horizontal, {{table_, 2}, {panes, 1}}));
    outcome_->setObjectName("outcome");
    outcome_->setReadOnly(true);
    QList<Row> rows;
    for (const QJsonValue call : calls_) {
      Cell place(static_cast<double>(rows.size()));
      place.text = place_of(call);
      Cell status(call["status"].toString());
      if (status.text != "ok") {
        status.colour = heat(1);
        failures_ << static_cast<int>(rows.size());
      }
      rows << Row{place, call["thread"].toDouble(), call["function"].toString(),
                  call["subject"].toString(), status};
    }
    table_->set_rows(rows);
    table_->picked.listen([this](int i) { show_call(i); });
    status_->setText(counted(rows.size(), "call") + ", " + counted(failures_.size(), "failure"));
    next_failure_->setEnabled(!failures_.isEmpty());
    session.watch(replaying_);
    // A call that holds others fails because one of them did, and comes before it.
    if (!rows.isEmpty())
      go_to(failures_.isEmpty() ? static_cast<int>(rows.size()) - 1 : failures_.last());
  }

 private:
  void showEvent(QShowEvent* /*event*/) override {
    table_->scrollTo(table_->currentIndex(), Table::PositionAtCenter);
  }

  void go_to(int call) {
    table_->show_selection([&](int i) { return i == call; });
    show_call(call);
  }

  void show_call(int i) {
    const auto laid_out = [&](const char* key) {
      return QJsonDocument::fromJson(calls_.at(i)[key].toString().toUtf8()).toJson();
    };
    arguments_->show_code(laid_out("result") + laid_out("arguments"));
    const QString error = calls_.at(i)["error"].toString();
    outcome_->setPlainText(error.isEmpty() ? "" : "It was recorded with this error: " + error);
  }

  void replay() {
    if (table_->current_row() < 0) return;
    QStringList flags{"--stop", place_of(calls_.at(table_->current_row()))};
    if (const QString device = device_->currentData().toString(); !device.isEmpty())
      flags << "--device" << device;
    outcome_->setPlainText("Replaying…");
    replaying_.start([this, path = session_.path(), flags] {
      return [this, result = run_replay(path, flags)] {
        outcome_->setPlainText(result.errors + QString::fromUtf8(result.output) +
                               (result.has_crashed ? "The replay crashed." : ""));
      };
    });
  }

  Session& session_;
  QJsonArray calls_;
  QList<int> failures_;
  Table* table_ = new Table("calls", {"Call", "Thread", "Function", "On", "Result"}, 3);
  CodePane* arguments_ = new CodePane("arguments");
  QPlainTextEdit* outcome_ = new QPlainTextEdit;
  QLabel* status_ = paragraph("trace_status");
  QComboBox* device_ =
      choice("device", {{"As recorded", ""}, {"On the GPU", "cuda"}, {"On the CPU", "cpu"}});
  QPushButton* next_failure_ = button("Next failure", "next_failure", [this] {
    const auto next = std::ranges::upper_bound(failures_, table_->current_row());
    go_to(next != failures_.end() ? *next : failures_.first());
  });
  Task replaying_;
};

}  // namespace

QJsonObject list_trace(const QString& path) {
  ProgramResult result = run_replay(path, {"--list", "--json"});
  if (result.has_crashed || result.code != 0)
    throw std::runtime_error(result.errors.remove("error: ").trimmed().toStdString());
  return parse_json(result.output);
}

QWidget* make_trace_view(Session& session, const QJsonObject& listing) {
  return new TraceView(session, listing);
}

}  // namespace ingot::gui
