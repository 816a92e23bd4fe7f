// A diagram to pan, zoom and click in, with a map of the whole at its side.
#pragma once

#include <QWidget>

#include "gui/diagram.h"
#include "gui/event.h"

namespace ingot::gui {

class Canvas : public QWidget {
 public:
  Canvas();

  /// It starts at the top.
  void set_diagram(Diagram diagram, Styling styling);
  void set_styling(Styling styling);
  [[nodiscard]] const Diagram& diagram() const { return diagram_; }
  [[nodiscard]] const Styling& styling() const { return styling_; }

  /// On the screen.
  [[nodiscard]] QRectF place_of(int box) const {
    return view().mapRect(diagram_.boxes.at(box).area);
  }
  [[nodiscard]] QRectF map_area() const;
  /// It moves only if the box is out of sight, or too small to read.
  void reveal(int box);
  void zoom(double factor) { zoom(factor, stage().center()); }
  void fit();

  /// Negative for the background.
  Event<int> picked;
  Event<int> opened;

 protected:
  bool event(QEvent* event) override;
  void paintEvent(QPaintEvent* event) override;
  void resizeEvent(QResizeEvent* event) override;
  void mousePressEvent(QMouseEvent* event) override;
  void mouseMoveEvent(QMouseEvent* event) override;
  void mouseReleaseEvent(QMouseEvent* event) override;
  void mouseDoubleClickEvent(QMouseEvent* event) override;
  void wheelEvent(QWheelEvent* event) override;
  void keyPressEvent(QKeyEvent* event) override;

 private:
  enum class Drag : uint8_t { NotYet, Stage, Map };

  [[nodiscard]] QRectF stage() const;
  [[nodiscard]] QTransform view() const;
  [[nodiscard]] QTransform map_view() const;
  [[nodiscard]] int box_at(const QPointF& point) const;
  void zoom(double factor, const QPointF& about);
  void look_at(const QPointF& centre);

  Diagram diagram_;
  Styling styling_;
  QPixmap map_;  ///< Null if it is out of date.
  QPointF centre_;
  double scale_ = 1;
  QPointF grip_;
  Drag drag_ = Drag::NotYet;
};

}  // namespace ingot::gui
