// The user's own graph, beside the kernels that it becomes, or else beside what is in their way.
#include "gui/table.h"
#include "gui/views.h"
#include "gui/widgets.h"
#include "gui/words.h"

namespace ingot::gui {
namespace {

QWidget* kernels_beside(Session& session) {
  auto* table = new Table("model_kernels", {"#", "Kind", "Precision", "Kernel"}, 3);
  const auto follow_selection = [&session, table] {
    table->show_selection(
        [&](int i) { return session.is_selected(session.plan()->kernels[i].origins); });
  };
  session.planned.listen([&session, table, follow_selection] {
    QList<Row> rows;
    for (const KernelFacts& x : session.plan() ? session.plan()->kernels : QList<KernelFacts>())
      rows << Row{static_cast<double>(rows.size()), marked(x.family), x.precision, x.name};
    table->set_rows(rows);
    follow_selection();
  });
  session.selected.listen(follow_selection);
  table->picked.listen([&session](int i) { session.select(session.plan()->kernels[i].origins); });
  return titled("Kernels", table);
}

QWidget* blockers_beside(Session& session) {
  const QList<Blocker>& blockers = session.model()->blockers;
  QList<Row> rows;
  for (const Blocker& blocker : blockers) rows << Row{blocker.op, blocker.message};
  auto* table = new Table("blockers", {"Operator", "Why"}, 1);
  table->set_rows(rows);
  session.selected.listen([&session, &blockers, table] {
    table->show_selection([&](int i) { return session.is_selected({blockers[i].name}); });
  });
  table->picked.listen([&session, &blockers](int i) { session.select({blockers[i].name}); });
  return titled("Blockers", table);
}

}  // namespace

QWidget* make_model_view(Session& session) {
  return make_model_graph(session,
                          session.file() ? kernels_beside(session) : blockers_beside(session));
}

}  // namespace ingot::gui
