// An outline that has been laid out, and its picture.
#pragma once

#include <QFont>
#include <QPainterPath>
#include <QPalette>

#include "gui/outline.h"

namespace ingot::gui {

struct Box {
  Group group;
  QString title;
  QString caption;
  QString kind;
  QString type;
  QStringList origins;
  QRectF area{};
};

struct Arrow {
  int from;
  int to;
  QPolygonF spline;  ///< Its start, and three points for each cubic piece.
  QRectF bounds;
  bool is_far;  ///< It would cross much, so only its ends show unless one is selected.
};

struct Diagram {
  QFont font;
  QList<Box> boxes;
  QList<Arrow> arrows;
  QMap<QString, QRectF> subgraphs;
  QRectF bounds;
};

/// Slow: it runs Graphviz.
Diagram lay_out(const Outline& outline, const Scopes& folded, const QFont& font);

struct Styling {
  QPalette palette;
  QList<QColor> colours;  ///< For each box.
  QSet<int> selected{};
  QSet<int> found{};
};

/// Of what lies in `area`. It leaves out the detail that cannot be seen at the painter's scale.
void paint(QPainter& painter, const Diagram& diagram, const Styling& styling, const QRectF& area);

QByteArray to_svg(const Diagram& diagram, const Styling& styling);
QByteArray to_png(const Diagram& diagram, const Styling& styling);

}  // namespace ingot::gui
