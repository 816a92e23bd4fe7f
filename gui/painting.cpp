#include <QBuffer>
#include <QPainter>
#include <QSvgGenerator>
#include <cmath>

#include "gui/diagram.h"
#include "gui/theme.h"

namespace ingot::gui {
namespace {

constexpr double kLegibleScale = 0.3;

void paint_arrow(QPainter& painter, const Arrow& arrow, const QColor& colour, bool is_selected) {
  const QPolygonF& points = arrow.spline;
  QPainterPath path(points.first());
  if (arrow.is_far && !is_selected) {
    path.lineTo(points.first() + QPointF(14, 14));
    path.moveTo(points.last() + QPointF(14, -14));
    path.lineTo(points.last());
  } else {
    for (int i = 1; i + 2 < points.size(); i += 3)
      path.cubicTo(points[i], points[i + 1], points[i + 2]);
  }
  painter.strokePath(path, QPen(colour, is_selected ? 1.8 : 1.1));
  QLineF shaft(points.last(), points.value(points.size() - 2, points.first()));
  shaft.setLength(7);
  const QPointF across(shaft.dy() * 0.45, -shaft.dx() * 0.45);
  painter.setPen(Qt::NoPen);
  painter.setBrush(colour);
  painter.drawPolygon(QPolygonF({shaft.p1(), shaft.p2() + across, shaft.p2() - across}));
}

void paint_box(QPainter& painter, const Diagram& diagram, int i, const Styling& styling) {
  const Box& box = diagram.boxes[i];
  const QColor& colour = styling.colours[i];
  const QPalette& palette = styling.palette;
  const double radius = box.kind == "input" || box.kind == "output" ? 16 : 5;
  if (styling.found.contains(i)) {
    painter.setPen(Qt::NoPen);
    painter.setBrush(QColor(255, 200, 0, 150));
    painter.drawRoundedRect(box.area.adjusted(-6, -6, 6, 6), radius + 4, radius + 4);
  }
  painter.setBrush(mixed(palette.base().color(), colour, box.kind == "blocker" ? 0.6 : 0.22));
  painter.setPen(QPen(colour, 1.1));
  if (!box.group.scope.isEmpty())
    painter.drawRoundedRect(box.area.translated(4, 4), radius, radius);
  if (styling.selected.contains(i)) painter.setPen(QPen(palette.text(), 2.4));
  painter.drawRoundedRect(box.area, radius, radius);

  QFont font = diagram.font;
  const QRectF inside = box.area.adjusted(0, 5, 0, -5);
  painter.setFont(font);
  painter.setPen(mixed(palette.text().color(), palette.base().color(), 0.3));
  painter.drawText(inside, Qt::AlignHCenter | Qt::AlignBottom | Qt::TextDontClip, box.caption);
  font.setBold(true);
  painter.setFont(font);
  painter.setPen(palette.text().color());
  painter.drawText(inside, Qt::AlignHCenter | Qt::AlignTop | Qt::TextDontClip, box.title);
}

void paint_from_afar(QPainter& painter, const Diagram& diagram, const Styling& styling,
                     const QRectF& area) {
  const QTransform view = painter.transform();
  painter.resetTransform();
  QList<QLineF> lines;
  for (const Arrow& arrow : diagram.arrows) {
    if (!arrow.is_far && arrow.bounds.intersects(area))
      lines << view.map(QLineF(arrow.spline.first(), arrow.spline.last()));
  }
  painter.setPen(mixed(styling.palette.base().color(), styling.palette.text().color(), 0.25));
  painter.drawLines(lines);
  const auto fill = [&](int i, const QColor& colour, double margin) {
    if (!diagram.boxes[i].area.intersects(area)) return;
    painter.fillRect(view.mapRect(diagram.boxes[i].area)
                         .adjusted(-margin, -margin, margin, margin)
                         .toAlignedRect(),
                     colour);
  };
  for (int i = 0; i < diagram.boxes.size(); ++i) fill(i, styling.colours[i], 0);
  for (const int i : styling.found) fill(i, QColor(255, 200, 0), 1);
  for (const int i : styling.selected) fill(i, styling.palette.text().color(), 1);
}

void paint_whole(QPaintDevice& device, const Diagram& diagram, const Styling& styling,
                 double scale) {
  QPainter painter(&device);
  painter.scale(scale, scale);
  painter.translate(-diagram.bounds.topLeft());
  painter.fillRect(diagram.bounds, styling.palette.base());
  paint(painter, diagram, styling, diagram.bounds);
}

}  // namespace

void paint(QPainter& painter, const Diagram& diagram, const Styling& styling, const QRectF& area) {
  if (std::min(painter.transform().m11(), painter.transform().m22()) < kLegibleScale)
    return paint_from_afar(painter, diagram, styling, area);
  const QColor text = styling.palette.text().color();
  const QColor grey = mixed(text, styling.palette.base().color(), 0.5);
  painter.setRenderHint(QPainter::Antialiasing);
  painter.setFont(diagram.font);
  for (const auto& [scope, frame] : diagram.subgraphs.asKeyValueRange()) {
    painter.setPen(QPen(grey, 1, Qt::DashLine));
    painter.setBrush(QColor(128, 128, 128, 18));
    painter.drawRoundedRect(frame, 8, 8);
    painter.drawText(frame.adjusted(8, 4, 0, 0), Qt::TextDontClip,
                     painter.fontMetrics().elidedText(title_of(scope), Qt::ElideRight,
                                                      static_cast<int>(frame.width()) - 12));
  }
  for (const Arrow& arrow : diagram.arrows) {
    const bool is_selected =
        styling.selected.contains(arrow.from) || styling.selected.contains(arrow.to);
    if (arrow.bounds.intersects(area))
      paint_arrow(painter, arrow, is_selected ? text : grey, is_selected);
  }
  for (int i = 0; i < diagram.boxes.size(); ++i) {
    if (diagram.boxes[i].area.intersects(area.adjusted(-8, -8, 8, 8)))
      paint_box(painter, diagram, i, styling);
  }
}

QByteArray to_svg(const Diagram& diagram, const Styling& styling) {
  QBuffer file;
  QSvgGenerator svg;
  svg.setOutputDevice(&file);
  svg.setTitle("Graph");
  svg.setDescription({});
  svg.setSize(diagram.bounds.size().toSize());
  svg.setViewBox(QRectF({}, diagram.bounds.size()));
  paint_whole(svg, diagram, styling, 1);
  return file.data();
}

QByteArray to_png(const Diagram& diagram, const Styling& styling) {
  constexpr double kLongestSide = 32000;
  constexpr double kMostPixels = 6e7;
  const QSizeF size = diagram.bounds.size();
  const double scale = std::min({2.0, kLongestSide / std::max(size.width(), size.height()),
                                 std::sqrt(kMostPixels / size.width() / size.height())});
  QImage image((size * scale).toSize().expandedTo({1, 1}), QImage::Format_RGB32);
  image.fill(styling.palette.base().color());
  paint_whole(image, diagram, styling, scale);
  QBuffer file;
  image.save(&file, "PNG");
  return file.data();
}

}  // namespace ingot::gui
