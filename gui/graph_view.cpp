#include <QEvent>
#include <QLineEdit>
#include <QMenu>
#include <QScopedValueRollback>
#include <ranges>

#include "gui/canvas.h"
#include "gui/details.h"
#include "gui/theme.h"
#include "gui/views.h"
#include "gui/words.h"

namespace ingot::gui {
namespace {

class GraphView : public QWidget {
 public:
  /// Given something to put beside it, it shows the model's own graph.
  GraphView(Session& session, QWidget* beside)
      : session_(session), shows_model_(beside != nullptr) {
    QPushButton* exporter = button("Export", "export", [] {});
    exporter->setMenu(new QMenu(exporter));
    exporter->menu()->addAction("&SVG…", this, [this] { export_as("svg", to_svg); });
    exporter->menu()->addAction("&PNG…", this, [this] { export_as("png", to_png); });
    search_->setObjectName("search");
    search_->setPlaceholderText("Search");
    search_->setClearButtonEnabled(true);
    search_->setFixedWidth(220);
    arrange(this,
            row({search_, level_, colouring_, status_,
                 button("Fold all", "fold_all", [this] { refold(scopes_from(outline_, 0)); }),
                 button("Unfold all", "unfold_all", [this] { refold({}); }),
                 button("Fit", "fit", [this] { canvas_->fit(); }), exporter}),
            shows_model_
                ? split("model", Qt::Horizontal,
                        {{canvas_, 3},
                         {split("beside_model", Qt::Vertical, {{beside, 1}, {details_, 1}}), 2}})
                : split("graph", Qt::Horizontal, {{canvas_, 3}, {details_, 1}}));
    level_->setHidden(shows_model_);
    setFocusProxy(canvas_);

    connect(search_, &QLineEdit::textChanged, this, [this] { search(); });
    connect(search_, &QLineEdit::returnPressed, this, [this] { go_to_next_match(); });
    canvas_->picked.listen([this](int box) { pick(box); });
    canvas_->opened.listen([this](int box) { toggle(box); });
    session.watch(laying_out_);
    session.watch(exporting_);
    session.selected.listen([this] { follow_selection(); });
    session.profiled.listen([this] { restyle(); });
    session.planned.listen([this] {
      if (shows_kernels()) reload();
    });
    reload();
  }

 private:
  [[nodiscard]] bool shows_kernels() const { return level_->currentData() == "kernels"; }
  [[nodiscard]] const QList<Box>& boxes() const { return canvas_->diagram().boxes; }

  void changeEvent(QEvent* event) override {
    if (event->type() == QEvent::PaletteChange) restyle();
  }

  void reload() {
    const Plan plan = shows_kernels() ? session_.plan() : nullptr;
    if (shows_kernels() && !plan) {
      laying_out_.cancel();
      return take({}, {}, {}, nullptr);
    }
    status_->setText("Laying out…");
    const SourceModel model = shows_model_ ? session_.model() : nullptr;
    laying_out_.start([this, model, file = session_.file(), plan, font = font()] {
      const Outline outline = model  ? outline_of(*model)
                              : plan ? outline_of(*plan, *file->facts())
                                     : outline_of(*file->facts());
      const Scopes folded = usual_folds(outline);
      return [=, this, diagram = lay_out(outline, folded, font)] {
        focus_ = -1;
        take(outline, folded, diagram, plan);
        if (shows_model_) unfold_selection();
      };
    });
  }

  void refold(const Scopes& folded) {
    if (outline_.isEmpty() || shows_kernels() != (plan_ != nullptr)) return;
    status_->setText("Laying out…");
    laying_out_.start([this, outline = outline_, folded, plan = plan_, font = font()] {
      return [=, this, diagram = lay_out(outline, folded, font)] {
        take(outline, folded, diagram, plan);
      };
    });
  }

  void take(Outline outline, Scopes folded, const Diagram& diagram, Plan plan) {
    outline_ = std::move(outline);
    folded_ = std::move(folded);
    plan_ = std::move(plan);
    canvas_->set_diagram(diagram, {palette(), QList<QColor>(diagram.boxes.size())});
    search();
    show_selection();
  }

  [[nodiscard]] int box_with(int item) const {
    const auto found = std::ranges::find_if(
        boxes(), [&](const Box& box) { return box.group.items.contains(item); });
    return found != boxes().end() ? static_cast<int>(found - boxes().begin()) : -1;
  }

  void restyle() {
    Styling styling{palette(), {}};
    const QString by = colouring_->currentData().toString();
    const Timings timings(by == "time" ? session_.profile() : nullptr);
    QList<double> times;
    for (int i = 0; i < boxes().size(); ++i) {
      const Box& box = boxes()[i];
      styling.colours << colour_of(by == "kind" || box.kind == "blocker" ? box.kind
                                   : by == "type"                        ? box.type
                                                                         : "");
      times << timings.of(box.origins);
      if (session_.is_selected(box.origins) || box.group.items.contains(focus_))
        styling.selected << i;
      if (std::ranges::any_of(box.group.items,
                              [&](int item) { return std::ranges::binary_search(matches_, item); }))
        styling.found << i;
    }
    const double longest = times.isEmpty() ? 0 : std::ranges::max(times);
    for (int i = 0; i < times.size(); ++i) {
      if (times[i] > 0) styling.colours[i] = heat(times[i] / longest);
    }
    canvas_->set_styling(styling);
    if (laying_out_.is_running()) return;
    status_->setText(!search_->text().isEmpty() ? QString("%1 found").arg(matches_.size())
                     : by == "time" && !session_.profile()
                         ? "Run or load a profile first"
                         : QString::number(boxes().size()) + " of " +
                               QString::number(outline_.size()) + " shown");
  }

  void show_selection() {
    restyle();
    const QSet<int>& selected = canvas_->styling().selected;
    if (selected.isEmpty()) return details_->show_nothing();
    const int box = focus_ >= 0 ? box_with(focus_) : std::ranges::max(selected);
    canvas_->reveal(box);
    details_->show_box(boxes()[box], outline_, plan_);
  }

  void follow_selection() {
    if (!is_selecting_) focus_ = -1;
    show_selection();
    if (!is_selecting_ && shows_model_) unfold_selection();
  }

  /// So that what was chosen beside the graph is seen as nodes.
  void unfold_selection() {
    Scopes folded = folded_;
    for (const Item& item : std::as_const(outline_)) {
      if (session_.is_selected(item.origins))
        folded -= Scopes(item.scopes.begin(), item.scopes.end());
    }
    if (isVisible() && folded != folded_) refold(folded);
  }

  void select(int item, const QStringList& origins) {
    const QScopedValueRollback selecting(is_selecting_, true);
    focus_ = item;
    session_.select(origins);
  }

  void pick(int box) {
    box < 0 ? select(-1, {}) : select(boxes()[box].group.items.first(), boxes()[box].origins);
  }

  /// Unfolds a scope, or else folds the innermost one that has more than this.
  void toggle(int box) {
    const Group group = boxes()[box].group;
    const Item item = outline_.at(group.items.first());
    const auto size_of = [&](const QString& scope) {
      return std::ranges::count_if(outline_,
                                   [&](const Item& other) { return other.scopes.contains(scope); });
    };
    Scopes folded = folded_;
    for (const QString& scope : std::views::reverse(item.scopes)) {
      if (!group.scope.isEmpty()) {
        if (size_of(scope) == group.items.size()) folded.remove(scope);
      } else if (size_of(scope) > 1) {
        folded << scope;
        break;
      }
    }
    select(group.items.first(), item.origins);
    refold(folded);
  }

  void search() {
    const QString words = search_->text();
    const auto has = [&](const QString& name) { return name.contains(words, Qt::CaseInsensitive); };
    matches_.clear();
    for (int i = 0; i < outline_.size() && !words.isEmpty(); ++i) {
      const Item& item = outline_[i];
      if (has(item.title) || std::ranges::any_of(item.origins, has) ||
          std::ranges::any_of(item.scopes, has))
        matches_ << i;
    }
    restyle();
  }

  void go_to_next_match() {
    if (matches_.isEmpty()) return;
    const auto next = std::ranges::upper_bound(matches_, focus_);
    const int item = next != matches_.end() ? *next : matches_.first();
    select(item, outline_[item].origins);
    if (!boxes()[box_with(item)].group.scope.isEmpty())
      refold(folded_ - Scopes(outline_[item].scopes.begin(), outline_[item].scopes.end()));
  }

  void export_as(const QString& suffix, QByteArray (*encode)(const Diagram&, const Styling&)) {
    const QString path = boxes().isEmpty() ? QString() : ask_to_save(this, suffix);
    if (path.isEmpty()) return;
    exporting_.start([path, encode, diagram = canvas_->diagram(), styling = canvas_->styling()] {
      save_file(path, encode(diagram, {styling.palette, styling.colours}));
      return [] {};
    });
  }

  Session& session_;
  bool shows_model_;
  Outline outline_;
  Scopes folded_;
  Plan plan_;       ///< That the outline shows.
  int focus_ = -1;  ///< The item that was chosen here.
  QList<int> matches_;
  bool is_selecting_ = false;
  Canvas* canvas_ = new Canvas;
  Details* details_ = new Details(session_);
  QLineEdit* search_ = new QLineEdit;
  QComboBox* level_ = choice("level", {{"Engine's graph", "nodes"}, {"Fused kernels", "kernels"}},
                             [this] { reload(); });
  QComboBox* colouring_ = choice(
      "colouring",
      {{"Colour by kind", "kind"}, {"Colour by precision", "type"}, {"Colour by time", "time"}},
      [this] { restyle(); });
  QLabel* status_ = paragraph("graph_status");
  Task laying_out_;
  Task exporting_;
};

}  // namespace

QWidget* make_graph_view(Session& session) { return new GraphView(session, nullptr); }

QWidget* make_model_graph(Session& session, QWidget* beside) {
  return new GraphView(session, beside);
}

}  // namespace ingot::gui
