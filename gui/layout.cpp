// Graphviz takes much more than linear time, so a large graph goes to it in pieces, which are then
// stacked. It sees only numbers: no name can steer it.
#include <QFontMetricsF>
#include <QTextStream>
#include <ranges>

#include "gui/diagram.h"
#include "gui/task.h"
#include "gui/words.h"

namespace ingot::gui {
namespace {

constexpr double kPointsInInch = 72;
constexpr double kGapBetweenPieces = 44;
constexpr int kLargestPiece = 120;
constexpr int kFar = 50;  // In boxes.

/// The kind that most likely takes its time, unless something is in its way.
int heaviest(const Group& group, const Outline& outline) {
  const QStringList kinds{"elementwise", "map",  "reduce",    "normalize", "norm",
                          "matmul",      "conv", "attention", "blocker"};
  return std::ranges::max(group.items, {}, [&](int i) { return kinds.indexOf(outline[i].kind); });
}

Box box_for(const Group& group, const Outline& outline, const QFontMetricsF& metrics) {
  constexpr double kWidest = 250;
  const Item& item = outline[heaviest(group, outline)];
  const bool is_scope = !group.scope.isEmpty();
  const auto fitted = [&](const QString& words) {
    return metrics.elidedText(words.left(200), Qt::ElideRight, kWidest);
  };
  Box box{group,
          fitted(is_scope ? title_of(group.scope) : item.title),
          fitted(is_scope ? counted(group.items.size(), item.kernel >= 0 ? "kernel" : "node")
                          : item.caption),
          item.kind,
          item.type,
          {}};
  for (const int i : group.items) box.origins += outline[i].origins;
  box.origins.removeDuplicates();
  const double width =
      std::max(1.17 * metrics.horizontalAdvance(box.title), metrics.horizontalAdvance(box.caption));
  box.area.setSize({std::max(width + 26, 80.0), 2 * metrics.height() + 12});
  return box;
}

/// Where each piece starts, and the end. A cut crosses as few arrows as it can, and no subgraph.
QList<int> find_cuts(const QList<Box>& boxes) {
  const int count = static_cast<int>(boxes.size());
  QList<int> costs(count);
  for (int to = 0; to < count; ++to) {
    if (!boxes[to].group.within.isEmpty()) costs[to] += kLargestPiece;
    for (const int from : boxes[to].group.sources) {
      if (std::abs(to - from) > kFar) continue;
      for (int i = std::min(from, to) + 1; i <= std::max(from, to); ++i) ++costs[i];
    }
  }
  QList<int> cuts{0};
  while (count - cuts.last() > 3 * kLargestPiece / 2) {
    const auto start = costs.cbegin() + cuts.last();
    cuts << static_cast<int>(std::min_element(start + kLargestPiece / 2, start + kLargestPiece) -
                             costs.cbegin());
  }
  return cuts << count;
}

class Layout {
 public:
  explicit Layout(Diagram& diagram)
      : diagram_(diagram), boxes_(diagram.boxes), cuts_(find_cuts(boxes_)) {}

  void run() {
    QString graphs;
    QTextStream out(&graphs);
    for (int i = 0; i + 1 < cuts_.size(); ++i) write_piece(out, cuts_[i], cuts_[i + 1]);
    const ProgramResult result = run_program("dot", {"-Tplain", "-y"}, graphs.toLatin1());
    const QStringList pieces =
        QString::fromLatin1(result.output).remove("\\\n").split("stop\n", Qt::SkipEmptyParts);
    if (pieces.size() + 1 != cuts_.size())
      throw std::runtime_error("Graphviz could not lay out the graph: " +
                               result.errors.toStdString());
    for (int i = 0; i < pieces.size(); ++i) read_piece(pieces[i], cuts_[i], cuts_[i + 1]);
    join_pieces();
    enclose_subgraphs();
  }

 private:
  [[nodiscard]] bool is_near(int from, int to) const {
    return std::abs(to - from) <= kFar || cuts_.size() == 2;
  }

  void write_piece(QTextStream& out, int first, int end) const {
    out << "digraph { nslimit=3; mclimit=0.5; ranksep=0.36; nodesep=0.25; newrank=true;\n"
           "node [shape=box, fixedsize=true, label=\"\"]; edge [arrowhead=none];\n";
    QHash<QString, qsizetype> clusters;
    for (int i = first; i < end; ++i) {
      const QStringList& within = boxes_[i].group.within;
      for (const QString& scope : within) {
        clusters.insert(scope, clusters.value(scope, clusters.size()));
        out << "subgraph cluster" << clusters[scope] << " { margin=14; label=\" \"; ";
      }
      out << i << " [width=" << boxes_[i].area.width() / kPointsInInch
          << ", height=" << boxes_[i].area.height() / kPointsInInch << "]"
          << QString(within.size(), '}') << '\n';
    }
    for (int to = first; to < end; ++to) {
      for (const int from : boxes_[to].group.sources) {
        if (from >= first && from < end && is_near(from, to)) out << from << " -> " << to << '\n';
      }
    }
    out << "}\n";
  }

  void read_piece(const QString& plain, int first, int end) {
    const qsizetype first_arrow = diagram_.arrows.size();
    double height = 0;
    for (const QString& line : plain.split('\n', Qt::SkipEmptyParts)) {
      const QStringList words = line.split(' ');
      const auto point = [&](int at) {
        return kPointsInInch * QPointF(words.value(at).toDouble(), words.value(at + 1).toDouble());
      };
      if (words[0] == "graph") height = point(2).y();
      if (words[0] == "node") boxes_[words[1].toInt()].area.moveCenter(point(2));
      if (words[0] != "edge") continue;
      Arrow arrow{words[1].toInt(), words[2].toInt(), {}, {}, false};
      for (int i = 0; i < words[3].toInt(); ++i) arrow.spline << point(4 + 2 * i);
      if (!arrow.spline.isEmpty()) diagram_.arrows << arrow;
    }
    const QPointF shift(alignment(first, end), bottom_);
    for (int i = first; i < end; ++i) boxes_[i].area.translate(shift);
    for (qsizetype i = first_arrow; i < diagram_.arrows.size(); ++i)
      diagram_.arrows[i].spline.translate(shift);
    bottom_ += height + kGapBetweenPieces;
  }

  /// So that the arrows from the piece before run straight down, on average.
  [[nodiscard]] double alignment(int first, int end) const {
    double sum = 0;
    int count = 0;
    for (int to = first; to < end; ++to) {
      for (const int from : boxes_[to].group.sources) {
        if (from >= first || !is_near(from, to)) continue;
        sum += boxes_[from].area.center().x() - boxes_[to].area.center().x();
        ++count;
      }
    }
    return count > 0 ? sum / count : 0;
  }

  void join_pieces() {
    QSet<std::pair<int, int>> drawn;
    for (const Arrow& arrow : diagram_.arrows) drawn.insert({arrow.from, arrow.to});
    for (int to = 0; to < boxes_.size(); ++to) {
      for (const int from : boxes_[to].group.sources) {
        if (drawn.contains({from, to})) continue;
        const bool is_far = !is_near(from, to);
        const auto side = [&](const QRectF& area) {
          return is_far ? area.right() - 12 : area.center().x();
        };
        const QPointF start(side(boxes_[from].area), boxes_[from].area.bottom());
        const QPointF finish(side(boxes_[to].area), boxes_[to].area.top());
        const double bow = is_far ? 160 : 0;
        const double drop = std::min(std::abs(finish.y() - start.y()) / 2, 160.0);
        diagram_.arrows << Arrow{
            from,
            to,
            QPolygonF({start, start + QPointF(bow, drop), finish + QPointF(bow, -drop), finish}),
            {},
            is_far};
      }
    }
    for (Arrow& arrow : diagram_.arrows)
      arrow.bounds = arrow.spline.boundingRect().adjusted(-20, -20, 20, 20);
  }

  void enclose_subgraphs() {
    for (const Box& box : boxes_) {
      QRectF area = box.area;
      for (const QString& scope : std::views::reverse(box.group.within))
        diagram_.subgraphs[scope] |= area = area.adjusted(-12, -24, 12, 10);
      diagram_.bounds |= area;
    }
    for (const Arrow& arrow : diagram_.arrows) {
      if (!arrow.is_far) diagram_.bounds |= arrow.spline.boundingRect();
    }
    diagram_.bounds.adjust(-30, -30, 30, 30);
  }

  Diagram& diagram_;
  QList<Box>& boxes_;
  QList<int> cuts_;
  double bottom_ = 0;
};

}  // namespace

Diagram lay_out(const Outline& outline, const Scopes& folded, const QFont& font) {
  Diagram diagram{font, {}, {}, {}, {}};
  diagram.font.setPixelSize(12);
  diagram.font.setHintingPreference(QFont::PreferNoHinting);
  const QFontMetricsF metrics(diagram.font);
  for (const Group& group : fold(outline, folded))
    diagram.boxes << box_for(group, outline, metrics);
  Layout(diagram).run();
  return diagram;
}

}  // namespace ingot::gui
