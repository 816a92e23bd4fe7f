#include "gui/roofline.h"

#include <QPainter>
#include <cmath>

#include "gui/theme.h"
#include "gui/words.h"

namespace ingot::gui {
namespace {

/// In powers of ten.
QPointF rates_of(const KernelFacts& kernel) {
  constexpr double kWidest = 20;
  const auto power = [&](double x) { return std::clamp(std::log10(x), -kWidest, kWidest); };
  return {power(kernel.flops / kernel.bytes), power(kernel.flops / kernel.us * 1e6)};
}

bool has_rates(const KernelFacts& kernel) {
  return kernel.flops > 0 && kernel.bytes > 0 && kernel.us > 0;
}

}  // namespace

QList<Chart::Mark> Roofline::draw(QPainter& painter) const {
  const Plan& profile = session_.profile();
  if (!profile || std::ranges::none_of(profile->kernels, has_rates)) {
    say(painter, "Run or load a profile to see what limits each kernel");
    return {};
  }
  const bool has_roof = profile->peak_flops > 0 && profile->peak_bytes > 0;
  QPolygonF points;
  for (const KernelFacts& kernel : profile->kernels) {
    if (has_rates(kernel)) points << rates_of(kernel);
  }
  KernelFacts peak{};
  peak.flops = profile->peak_flops;
  peak.bytes = profile->peak_bytes;
  peak.us = 1e6;
  const QPointF ridge = has_roof ? rates_of(peak) : points.first();
  points << ridge;
  const QRect decades = points.boundingRect().adjusted(-0.1, -0.1, 0.1, 0.1).toAlignedRect();
  const int line = fontMetrics().height();
  const QRectF plot = rect().adjusted(4 * line, 2 * line, -2 * line, -3 * line);
  const auto place = [&](const QPointF& at) {
    return QPointF(plot.left() + (at.x() - decades.x()) / decades.width() * plot.width(),
                   plot.bottom() - (at.y() - decades.y()) / decades.height() * plot.height());
  };

  const auto rule = [&](const QPointF& from, const QPointF& to, const QRectF& box, int alignment,
                        int power) {
    painter.setPen(faint());
    painter.drawLine(from, to);
    painter.setPen(dim());
    painter.drawText(box, alignment, count_text(std::pow(10, power)));
  };
  for (int x = decades.x(); x <= decades.x() + decades.width(); ++x) {
    const QPointF foot = place(QPointF(x, decades.y()));
    rule(foot, {foot.x(), plot.top()}, QRectF(foot.x() - 40, foot.y() + 3, 80, line),
         Qt::AlignCenter, x);
  }
  for (int y = decades.y(); y <= decades.y() + decades.height(); ++y) {
    const QPointF start = place(QPointF(decades.x(), y));
    rule(start, {plot.right(), start.y()}, QRectF(0, start.y() - line / 2.0, start.x() - 6, line),
         Qt::AlignRight, y);
  }
  painter.drawText(rect().adjusted(8, 6, 0, 0), Qt::AlignTop | Qt::AlignLeft,
                   "Operations in a second");
  painter.drawText(rect().adjusted(0, 0, 0, -6), Qt::AlignBottom | Qt::AlignHCenter,
                   "Operations for each byte moved");

  painter.setRenderHint(QPainter::Antialiasing);
  if (has_roof) {
    painter.setClipRect(plot);
    painter.setPen(QPen(palette().text(), 1.5));
    painter.drawPolyline(QPolygonF(
        {place(ridge - QPointF(40, 40)), place(ridge), {plot.right(), place(ridge).y()}}));
    painter.setClipping(false);
  }
  const double longest = std::ranges::max(profile->kernels, {}, &KernelFacts::us).us;
  QList<Mark> marks;
  for (const bool is_selected : {false, true}) {
    for (int i = 0; i < profile->kernels.size(); ++i) {
      const KernelFacts& kernel = profile->kernels[i];
      if (!has_rates(kernel) || session_.is_selected(kernel.origins) != is_selected) continue;
      const double radius = 3 + 8 * std::sqrt(kernel.us / longest);
      QColor colour = colour_of(kernel.family);
      colour.setAlpha(is_selected ? 255 : 150);
      marks << Mark{
          i, {place(rates_of(kernel)) - QPointF(radius, radius), QSizeF(2 * radius, 2 * radius)}};
      painter.setPen(is_selected ? QPen(palette().text(), 2) : QPen(Qt::NoPen));
      painter.setBrush(colour);
      painter.drawEllipse(marks.last().area);
    }
  }
  return marks;
}

QString Roofline::describe(int mark) const {
  const KernelFacts kernel = session_.profile()->kernels.value(mark);
  return kernel.name + '\n' + time_text(kernel.us) + '\n' + names_text(kernel.origins);
}

}  // namespace ingot::gui
