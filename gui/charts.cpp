#include "gui/charts.h"

#include <QMouseEvent>
#include <QPainter>
#include <QToolTip>

#include "gui/theme.h"
#include "gui/words.h"

namespace ingot::gui {

Chart::Chart(const char* name) {
  setObjectName(name);
  setMinimumSize(150, 110);
}

QRectF Chart::place_of(int mark) const {
  const auto found = std::ranges::find(marks_, mark, &Mark::number);
  return found != marks_.end() ? found->area : QRectF();
}

int Chart::mark_at(const QPointF& point) const {
  const auto found = std::ranges::find_if(
      marks_.rbegin(), marks_.rend(), [&](const Mark& mark) { return mark.area.contains(point); });
  return found != marks_.rend() ? found->number : -1;
}

void Chart::say(QPainter& painter, const QString& words) const {
  painter.setPen(dim());
  painter.drawText(rect().adjusted(12, 0, -12, 0), Qt::AlignCenter | Qt::TextWordWrap, words);
}

QColor Chart::faint() const {
  return mixed(palette().base().color(), palette().text().color(), 0.14);
}

bool Chart::event(QEvent* event) {
  if (event->type() != QEvent::ToolTip) return QWidget::event(event);
  const auto* help = static_cast<QHelpEvent*>(event);
  const int mark = mark_at(help->pos());
  QToolTip::showText(help->globalPos(), mark < 0 ? QString() : as_tooltip(describe(mark)), this);
  return true;
}

void Chart::paintEvent(QPaintEvent* /*event*/) {
  QPainter painter(this);
  painter.setPen(faint());
  painter.setBrush(palette().base());
  painter.drawRect(rect().adjusted(0, 0, -1, -1));
  marks_ = draw(painter);
}

void Chart::mousePressEvent(QMouseEvent* event) {
  if (const int mark = mark_at(event->position()); mark >= 0) picked(mark);
}

void BarChart::set_values(const QMap<QString, double>& values) {
  bars_ = {values.keyValueBegin(), values.keyValueEnd()};
  bars_.removeIf([](const auto& bar) { return bar.second <= 0; });
  std::ranges::stable_sort(bars_, std::greater(), &std::pair<QString, double>::second);
  repaint();
}

QList<Chart::Mark> BarChart::draw(QPainter& painter) const {
  constexpr int kMargin = 10;
  if (bars_.isEmpty()) say(painter, "None");
  const int pitch = fontMetrics().height() + 7;
  const auto shown = std::min<qsizetype>(bars_.size(), (height() - kMargin) / pitch);
  const double label_width = fontMetrics().horizontalAdvance("elementwise") + kMargin;
  const double room =
      width() - label_width - fontMetrics().horizontalAdvance("888.8 MB") - 2 * kMargin;
  QList<Mark> marks;
  for (int i = 0; i < shown; ++i) {
    auto [name, value] = bars_[i];
    if (i == shown - 1 && shown < bars_.size()) {
      name = QString("%1 others").arg(bars_.size() - i);
      for (int j = i + 1; j < bars_.size(); ++j) value += bars_[j].second;
    }
    const QRectF line(kMargin, kMargin - 2 + i * pitch, width() - 2 * kMargin, pitch);
    const QRectF bar(kMargin + label_width, line.top() + 4,
                     std::clamp(room * value / bars_[0].second, 1.0, std::max(room, 1.0)),
                     pitch - 8);
    painter.fillRect(bar, colour_of(name));
    painter.setPen(palette().text().color());
    painter.drawText(line, Qt::AlignVCenter, name);
    painter.setPen(dim());
    painter.drawText(line.adjusted(label_width + bar.width() + 6, 0, kMargin, 0), Qt::AlignVCenter,
                     format_(value));
    marks << Mark{i, line};
  }
  return marks;
}

QString BarChart::describe(int mark) const {
  double total = 0;
  for (const auto& bar : bars_) total += bar.second;
  const auto [name, value] = bars_.value(mark);
  return name + QString(": %1%").arg(100 * value / total, 0, 'f', 1);
}

void Histogram::set_counts(QList<double> counts, double least, double most) {
  counts_ = std::move(counts);
  least_ = least;
  most_ = most;
  repaint();
}

QList<Chart::Mark> Histogram::draw(QPainter& painter) const {
  if (counts_.isEmpty()) return {};
  const QRectF all = rect().adjusted(8, 8, -8, -4);
  const QRectF plot = all.adjusted(0, 0, 0, -fontMetrics().height() - 2);
  const double pitch = plot.width() / static_cast<double>(counts_.size());
  const double tallest = std::ranges::max(counts_);
  QList<Mark> marks;
  for (int i = 0; i < counts_.size(); ++i) {
    const QRectF column(plot.left() + i * pitch, plot.top(), pitch, plot.height());
    const double tall = counts_[i] > 0 ? std::max(plot.height() * counts_[i] / tallest, 1.0) : 0;
    painter.fillRect(column.adjusted(0, plot.height() - tall, 0, 0), palette().highlight());
    marks << Mark{i, column};
  }
  painter.setPen(dim());
  painter.drawText(all, Qt::AlignBottom | Qt::AlignLeft, QString::number(least_, 'g', 3));
  painter.drawText(all, Qt::AlignBottom | Qt::AlignRight, QString::number(most_, 'g', 3));
  return marks;
}

QString Histogram::describe(int mark) const {
  const double step = (most_ - least_) / static_cast<double>(counts_.size());
  return QString("%1 from %2 to %3")
      .arg(counts_.value(mark), 0, 'f', 0)
      .arg(least_ + mark * step)
      .arg(least_ + (mark + 1) * step);
}

}  // namespace ingot::gui
