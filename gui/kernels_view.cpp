#include <QTabWidget>

#include "gui/code_pane.h"
#include "gui/table.h"
#include "gui/views.h"
#include "gui/widgets.h"
#include "gui/words.h"
#include "ingot/runtime.hpp"

namespace ingot::gui {
namespace {

class KernelsView : public QWidget {
 public:
  explicit KernelsView(Session& session) : session_(session) {
    auto* code = new QTabWidget;
    code->setObjectName("code");
    code->addTab(source_, "Source");
    code->addTab(ptx_, "PTX");
    arrange(this, row({filter_for(table_), status_, compile_all_}),
            split("kernels", Qt::Vertical, {{table_, 1}, {code, 1}}));
    session.planned.listen([this] { fill(); });
    session.selected.listen([this] { follow_selection(); });
    table_->picked.listen([this](int i) { session_.select(plan_->kernels[i].origins); });
    compiling_.failed.listen([this](const QString& message) {
      wants_all_ = false;
      ptx_->show_code("// " + message);
      status_->setText(message.section('\n', 0, 0));
    });
  }

 private:
  enum Column : uint8_t { kRegisters = 10, kSpills };

  void showEvent(QShowEvent* /*event*/) override { compile_next(); }

  void fill() {
    plan_ = session_.plan();
    compiling_.cancel();
    compiled_.clear();
    wants_all_ = false;
    QList<Row> rows;
    for (const KernelFacts& x : plan_ ? plan_->kernels : QList<KernelFacts>()) {
      rows << Row{static_cast<double>(rows.size()),
                  marked(x.family),
                  x.precision,
                  x.name,
                  x.tactic,
                  x.blocks,
                  x.threads,
                  {x.shared_bytes, bytes_text},
                  {x.flops, count_text},
                  {x.bytes, bytes_text},
                  {},
                  {},
                  listed(x.origins)};
    }
    table_->set_rows(rows);
    compile_all_->setEnabled(can_compile());
    follow_selection();
  }

  void follow_selection() {
    table_->show_selection([&](int i) { return session_.is_selected(plan_->kernels[i].origins); });
    source_->show_code(current_source());
    show_ptx();
    if (isVisible()) compile_next();
  }

  [[nodiscard]] QString current_source() const {
    return plan_ && !plan_->kernels.isEmpty()
               ? plan_->kernels[std::max(table_->current_row(), 0)].source
               : QString();
  }

  [[nodiscard]] bool can_compile() const {
    return plan_ && plan_->target != "cpu" &&
           (!session_.facts().has_plugins || session_.setup().trusts_plugins);
  }

  void show_ptx() {
    const char* otherwise = can_compile()
                                ? "// Compiling…"
                                : "// PTX is for a GPU, and for an engine whose plugins you trust.";
    ptx_->show_code(compiled_.value(current_source())["ptx"].toString(otherwise));
  }

  /// The kernel that is shown comes first.
  void compile_next() {
    if (!can_compile() || compiling_.is_running()) return;
    QStringList sources{current_source()};
    for (const KernelFacts& kernel : wants_all_ ? plan_->kernels : QList<KernelFacts>())
      sources << kernel.source;
    sources.removeIf(
        [&](const QString& source) { return source.isEmpty() || compiled_.contains(source); });
    sources.removeDuplicates();
    status_->setText(sources.isEmpty()
                         ? counted(plan_->kernels.size(), "kernel") + " for " + plan_->target
                         : "Compiling " + counted(sources.size(), "kernel") + "…");
    if (sources.isEmpty()) return;
    compiling_.start([this, source = sources.first(), target = plan_->target] {
      const QJsonObject report =
          parse_json(compile_kernel(source.toStdString(), {{"target", target.toStdString()}}));
      return [this, source, report] { take(source, report); };
    });
  }

  void take(const QString& source, const QJsonObject& report) {
    compiled_[source] = report;
    for (int i = 0; i < plan_->kernels.size(); ++i) {
      if (plan_->kernels[i].source != source || !report["registers"].isDouble()) continue;
      table_->set_cell(i, kRegisters, report["registers"].toDouble());
      table_->set_cell(i, kSpills, {report["spill_bytes"].toDouble(), bytes_text});
    }
    if (source == current_source()) show_ptx();
    compile_next();
  }

  Session& session_;
  Plan plan_;
  QHash<QString, QJsonObject> compiled_;  ///< By source.
  bool wants_all_ = false;
  Table* table_ = new Table("kernels",
                            {"#", "Kind", "Precision", "Kernel", "Tile", "Grid", "Threads",
                             "Shared", "Ops", "Bytes", "Registers", "Spills", "Source nodes"},
                            12);
  CodePane* source_ = new CodePane("source");
  CodePane* ptx_ = new CodePane("ptx");
  QLabel* status_ = paragraph("kernels_status");
  QPushButton* compile_all_ = button("Count all registers", "compile_all", [this] {
    wants_all_ = true;
    compile_next();
  });
  Task compiling_;
};

}  // namespace

QWidget* make_kernels_view(Session& session) { return new KernelsView(session); }

}  // namespace ingot::gui
