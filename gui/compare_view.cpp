#include <QFileInfo>
#include <numeric>

#include "gui/table.h"
#include "gui/theme.h"
#include "gui/views.h"
#include "gui/widgets.h"
#include "gui/words.h"

namespace ingot::gui {
namespace {

/// The kernels of two plans that do the work of the same source nodes.
struct Pairing {
  QStringList origins;
  std::array<QList<KernelFacts>, 2> sides;
};

/// A node that many kernels compute again would join them all, so each kernel is known by those of
/// its nodes that the fewest others have.
QList<QStringList> rarest_origins(const PlanFacts& plan) {
  QHash<QString, int> uses;
  for (const KernelFacts& kernel : plan.kernels) {
    for (const QString& name : kernel.origins) ++uses[name];
  }
  QList<QStringList> rarest;
  for (const KernelFacts& kernel : plan.kernels) {
    int fewest = INT_MAX;
    for (const QString& name : kernel.origins) fewest = std::min(fewest, uses[name]);
    rarest << kernel.origins;
    rarest.last().removeIf([&](const QString& name) { return uses[name] > fewest; });
  }
  return rarest;
}

QList<Pairing> pair_up(const PlanFacts& ours, const PlanFacts& theirs) {
  const QList<KernelFacts> kernels = ours.kernels + theirs.kernels;
  const QList<QStringList> keys = rarest_origins(ours) + rarest_origins(theirs);
  QList<int> leaders(kernels.size());
  std::iota(leaders.begin(), leaders.end(), 0);
  const auto leader = [&](int i) {
    while (leaders[i] != i) i = leaders[i] = leaders[leaders[i]];
    return i;
  };
  QHash<QString, int> first_with;
  for (int i = 0; i < kernels.size(); ++i) {
    for (const QString& name : keys[i]) {
      const int own = leader(i);
      const int other = leader(first_with.value(name, i));
      first_with[name] = leaders[std::max(own, other)] = std::min(own, other);
    }
  }
  QMap<int, Pairing> pairings;
  for (int i = 0; i < kernels.size(); ++i) {
    Pairing& pairing = pairings[leader(i)];
    pairing.origins += keys[i];
    pairing.sides[i < ours.kernels.size() ? 0 : 1] << kernels[i];
  }
  for (Pairing& pairing : pairings) pairing.origins.removeDuplicates();
  return pairings.values();
}

class CompareView : public QWidget {
 public:
  explicit CompareView(Session& session) : session_(session) {
    arrange(this,
            row({button("Compare with…", "compare_with", [this] { choose(); }), status_,
                 filter_for(table_)}),
            table_);
    status_->setText(
        "Choose another engine, model or profile. Their kernels are matched by source node.");
    session.watch(loading_);
    session.compared.listen([this](const QString& path) {
      path_ = path;
      load();
    });
    session.planned.listen([this] { load(); });
    session.profiled.listen([this] { fill(); });
    session.selected.listen([this] { follow_selection(); });
    table_->picked.listen([this](int i) { session_.select(pairings_[i].origins); });
  }

 private:
  void choose() {
    const QString path = ask_to_open(this, "Engines, models and profiles (*.ingot *.onnx *.json)");
    if (path.isEmpty()) return;
    session_.complained("");
    session_.compared(path);
  }

  void load() {
    other_ = nullptr;
    fill();
    if (path_.isEmpty()) return;
    loading_.start([this, path = path_, ours = session_.setup()] {
      const auto plan = [&] {
        const EngineFile file(path);
        Setup setup{ours.target, file.facts()->usual_shapes};
        for (auto [name, shape] : setup.shapes.asKeyValueRange())
          shape = ours.shapes.value(name, shape);
        return file.plan(setup);
      };
      return [this, other = kind_of(path) == FileKind::Profile ? read_profile(path) : plan()] {
        other_ = other;
        fill();
      };
    });
  }

  void fill() {
    const Plan own = other_ && session_.profile() && (other_->is_timed() || !session_.plan())
                         ? session_.profile()
                         : session_.plan();
    pairings_ = own && other_ ? pair_up(*own, *other_) : QList<Pairing>();
    if (pairings_.isEmpty()) return table_->set_rows({});
    const bool is_timed = own->is_timed() && other_->is_timed();
    const auto measure = is_timed ? &KernelFacts::us : &KernelFacts::bytes;
    const auto format = is_timed ? time_text : bytes_text;
    QList<Row> rows;
    double greatest = 0;
    for (const Pairing& pairing : pairings_) {
      std::array<QStringList, 2> names;
      std::array<double, 2> sums{};
      for (const int side : {0, 1}) {
        for (const KernelFacts& kernel : pairing.sides[side]) {
          names[side] << kernel.name;
          sums[side] += kernel.*measure;
        }
      }
      greatest = std::max(greatest, std::abs(sums[1] - sums[0]));
      rows << Row{pairing.origins.isEmpty() ? "(none)" : listed(pairing.origins),
                  names[0].join("; "),
                  names[1].join("; "),
                  {sums[0], format},
                  {sums[1], format},
                  {sums[1] - sums[0], format}};
    }
    for (Row& cells : rows) {
      Cell& change = cells.last();
      change.bar = greatest > 0 ? std::abs(change.value) / greatest : 0;
      change.colour = change.value > 0 ? heat(1) : colour_of("map");
      if (change.value > 0) change.text.prepend('+');
    }
    table_->set_rows(rows);
    const auto total = [&](const PlanFacts& plan) {
      return format(plan.total(measure)) + " in " + counted(plan.kernels.size(), "kernel");
    };
    status_->setText((is_timed ? "Time: " : "Bytes moved: ") + total(*own) + " here, and " +
                     total(*other_) + " in " + QFileInfo(path_).fileName() + '.');
    follow_selection();
  }

  void follow_selection() {
    table_->show_selection([&](int i) { return session_.is_selected(pairings_[i].origins); });
  }

  Session& session_;
  QString path_;
  Plan other_;
  QList<Pairing> pairings_;
  Table* table_ = new Table(
      "pairings", {"Source nodes", "Kernels here", "Kernels there", "Here", "There", "Change"}, 0);
  QLabel* status_ = paragraph("compare_status");
  Task loading_;
};

}  // namespace

QWidget* make_compare_view(Session& session) { return new CompareView(session); }

}  // namespace ingot::gui
