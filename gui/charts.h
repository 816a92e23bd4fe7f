// Small pictures of numbers.
#pragma once

#include <QWidget>

#include "gui/event.h"

namespace ingot::gui {

/// A picture whose marks have tooltips, and can be clicked.
class Chart : public QWidget {
 public:
  explicit Chart(const char* name);

  /// Where a mark was last painted.
  [[nodiscard]] QRectF place_of(int mark) const;

  Event<int> picked;

 protected:
  struct Mark {
    int number;
    QRectF area;
  };

  /// Gives the marks, the topmost last.
  virtual QList<Mark> draw(QPainter& painter) const = 0;
  [[nodiscard]] virtual QString describe(int mark) const = 0;

  void say(QPainter& painter, const QString& words) const;
  [[nodiscard]] QColor faint() const;
  [[nodiscard]] QColor dim() const { return palette().placeholderText().color(); }

  bool event(QEvent* event) override;
  void paintEvent(QPaintEvent* event) override;
  void mousePressEvent(QMouseEvent* event) override;

 private:
  [[nodiscard]] int mark_at(const QPointF& point) const;

  QList<Mark> marks_;
};

/// The largest first, each in the colour of its kind.
class BarChart : public Chart {
 public:
  BarChart(const char* name, QString (*format)(double)) : Chart(name), format_(format) {}

  void set_values(const QMap<QString, double>& values);
  [[nodiscard]] const QList<std::pair<QString, double>>& bars() const { return bars_; }

 private:
  QList<Mark> draw(QPainter& painter) const override;
  [[nodiscard]] QString describe(int mark) const override;

  QString (*format_)(double);
  QList<std::pair<QString, double>> bars_;
};

class Histogram : public Chart {
 public:
  using Chart::Chart;

  void set_counts(QList<double> counts, double least, double most);

 private:
  QList<Mark> draw(QPainter& painter) const override;
  [[nodiscard]] QString describe(int mark) const override;

  QList<double> counts_;
  double least_ = 0;
  double most_ = 0;
};

}  // namespace ingot::gui
