#include <QFileInfo>

#include "gui/charts.h"
#include "gui/table.h"
#include "gui/views.h"
#include "gui/widgets.h"
#include "gui/words.h"

namespace ingot::gui {
namespace {

class Overview : public QWidget {
 public:
  explicit Overview(Session& session) : session_(session), facts_(session.facts()) {
    auto* tables = split("overview_tables", Qt::Horizontal,
                         {{titled("Inputs and outputs", ports()), 1},
                          {titled("Metadata and profiles", properties()), 1}});
    auto* charts = new QWidget;
    auto* grid = new QGridLayout(charts);
    grid->setContentsMargins(0, 0, 0, 0);
    grid->setSpacing(10);
    grid->addWidget(titled("Nodes by kind", nodes_by_kind_), 0, 0);
    grid->addWidget(titled("Nodes by precision", nodes_by_type_), 1, 0);
    grid->addWidget(titled("Weights by the kind that reads them", weights_by_kind_), 0, 1);
    grid->addWidget(titled("Weights by precision", weights_by_type_), 1, 1);
    grid->addWidget(titled("Operations by kind of kernel", flops_by_kind_), 0, 2);
    grid->addWidget(titled("Bytes moved by kind of kernel", bytes_by_kind_), 1, 2);
    for (int column = 0; column < 3; ++column) grid->setColumnStretch(column, 1);
    grid->setRowStretch(0, 3);
    grid->setRowStretch(1, 2);
    auto* words = new QVBoxLayout;
    words->addWidget(summary_);
    words->addLayout(row({validity_, check_}));
    arrange(this, words, split("overview", Qt::Vertical, {{tables, 1}, {charts, 2}}));

    count_nodes();
    session.planned.listen([this] { count_kernels(); });
    session.watch(checking_);
    constexpr qint64 kQuickToRead = 200 << 20;
    check(QFileInfo(session.path()).size() < kQuickToRead || session.file()->is_model());
  }

 private:
  [[nodiscard]] Table* ports() const {
    QList<Row> rows;
    for (const TensorFacts& x : facts_.inputs)
      rows << Row{"input", x.name, marked(x.type), x.shape_text()};
    for (const TensorFacts& x : facts_.outputs)
      rows << Row{"output", x.name, marked(x.type), briefly(x.shape_text(), x.shape_text())};
    auto* table = new Table("ports", {"", "Name", "Type", "Shape"}, 3);
    table->set_rows(rows);
    return table;
  }

  [[nodiscard]] Table* properties() const {
    QList<Row> rows;
    for (const auto& [key, value] : facts_.properties) rows << Row{key, value};
    auto* table = new Table("properties", {"Key", "Value"}, 1);
    table->set_rows(rows);
    return table;
  }

  void count_nodes() {
    QMap<QString, double> kinds;
    QMap<QString, double> types;
    QMap<int, QString> readers;
    int count = 0;
    for (const NodeFacts& node : facts_.nodes) {
      if (node.is_constant || node.op == "input") continue;
      ++count;
      ++kinds[node.op];
      ++types[node.result.type];
      for (const int weight : facts_.weights_of(node.result.node))
        readers.insert(weight, readers.value(weight, node.op));
    }
    nodes_by_kind_->set_values(kinds);
    nodes_by_type_->set_values(types);
    kinds.clear();
    types.clear();
    double bytes = 0;
    for (int i = 0; i < facts_.weights.size(); ++i) {
      const TensorFacts& weight = facts_.weights[i];
      kinds[readers.value(i, "output")] += weight.bytes;
      types[weight.type] += weight.bytes;
      bytes += weight.bytes;
    }
    weights_by_kind_->set_values(kinds);
    weights_by_type_->set_values(types);
    contents_ = counted(count, "node") + "  ·  " + counted(facts_.weights.size(), "weight") + ", " +
                bytes_text(bytes);
    summary_->setText(contents_);
  }

  void count_kernels() {
    const Plan& plan = session_.plan();
    QMap<QString, double> flops;
    QMap<QString, double> bytes;
    for (const KernelFacts& kernel : plan ? plan->kernels : QList<KernelFacts>()) {
      flops[kernel.family] += kernel.flops;
      bytes[kernel.family] += kernel.bytes;
    }
    flops_by_kind_->set_values(flops);
    bytes_by_kind_->set_values(bytes);
    summary_->setText(!plan ? contents_
                            : contents_ + "  ·  " + counted(plan->kernels.size(), "kernel") +
                                  " on " + plan->target + ", " +
                                  count_text(plan->total(&KernelFacts::flops)) + " operations, " +
                                  bytes_text(plan->arena_bytes) + " of working memory");
  }

  [[nodiscard]] QString verdict(const EngineFile::Obstacles& found, bool has_read_weights) const {
    if (session_.file()->is_model()) return "The model builds.";
    if (!found.damage.isEmpty()) return "It is damaged: " + found.damage.join("; ") + '.';
    return (has_read_weights ? "Every byte is sound. "
                             : "The graph is sound, and the weights are unread. ") +
           (found.others.isEmpty()
                ? "It would run here."
                : "It would not run on a GPU here: " + found.others.join("; ") + '.');
  }

  void check(bool reads_weights) {
    validity_->setText("Checking…");
    check_->hide();
    checking_.start([this, file = session_.file(), reads_weights] {
      return [this, reads_weights, obstacles = file->obstacles(reads_weights)] {
        validity_->setText(verdict(obstacles, reads_weights));
        check_->setVisible(!reads_weights);
      };
    });
  }

  Session& session_;
  const EngineFacts& facts_;
  QString contents_;
  QLabel* summary_ = paragraph("summary");
  QLabel* validity_ = paragraph("validity");
  QPushButton* check_ = button("Check every byte", "check", [this] { check(true); });
  BarChart* nodes_by_kind_ = new BarChart("nodes_by_kind", count_text);
  BarChart* nodes_by_type_ = new BarChart("nodes_by_type", count_text);
  BarChart* weights_by_kind_ = new BarChart("weights_by_kind", bytes_text);
  BarChart* weights_by_type_ = new BarChart("weights_by_type", bytes_text);
  BarChart* flops_by_kind_ = new BarChart("flops_by_kind", count_text);
  BarChart* bytes_by_kind_ = new BarChart("bytes_by_kind", bytes_text);
  Task checking_;
};

}  // namespace

QWidget* make_overview(Session& session) { return new Overview(session); }

}  // namespace ingot::gui
