#include "gui/canvas.h"

#include <QMouseEvent>
#include <QPainter>
#include <QToolTip>
#include <cmath>

#include "gui/theme.h"
#include "gui/words.h"

namespace ingot::gui {

Canvas::Canvas() {
  setObjectName("canvas");
  setFocusPolicy(Qt::StrongFocus);
  setMinimumSize(300, 200);
}

void Canvas::set_diagram(Diagram diagram, Styling styling) {
  diagram_ = std::move(diagram);
  set_styling(std::move(styling));
  look_at(diagram_.boxes.isEmpty() ? QPointF()
                                   : QPointF(diagram_.boxes.first().area.center().x(), 0));
}

void Canvas::set_styling(Styling styling) {
  styling_ = std::move(styling);
  map_ = {};
  update();
}

QRectF Canvas::map_area() const {
  constexpr double kWidth = 84;
  return {width() - kWidth, 0, kWidth, static_cast<double>(height())};
}

QRectF Canvas::stage() const { return {{}, map_area().bottomLeft()}; }

QTransform Canvas::view() const {
  return QTransform::fromTranslate(stage().center().x(), stage().center().y())
      .scale(scale_, scale_)
      .translate(-centre_.x(), -centre_.y());
}

/// Networks are long and thin, so it squeezes their length more.
QTransform Canvas::map_view() const {
  constexpr double kLargest = 0.2;
  const QRectF& whole = diagram_.bounds;
  return QTransform::fromTranslate(map_area().center().x(), 0)
      .scale(std::min(map_area().width() / whole.width(), kLargest),
             std::min(height() / whole.height(), kLargest))
      .translate(-whole.center().x(), -whole.top());
}

/// What fits stays in the middle, and the rest stays in sight.
void Canvas::look_at(const QPointF& centre) {
  const auto kept = [&](double wanted, double low, double high, double room) {
    const double half = room / scale_ / 2;
    return high - low < 2 * half ? (low + high) / 2 : std::clamp(wanted, low + half, high - half);
  };
  const QRectF& whole = diagram_.bounds;
  centre_ = {kept(centre.x(), whole.left(), whole.right(), stage().width()),
             kept(centre.y(), whole.top(), whole.bottom(), stage().height())};
  update();
}

void Canvas::reveal(int box) {
  constexpr double kReadable = 0.5;
  if (scale_ >= kReadable && stage().contains(place_of(box))) return;
  if (scale_ < kReadable) scale_ = 1;
  look_at(diagram_.boxes.at(box).area.center());
}

void Canvas::zoom(double factor, const QPointF& about) {
  const QPointF fixed = view().inverted().map(about);
  const double whole = std::min({stage().width() / diagram_.bounds.width(),
                                 stage().height() / diagram_.bounds.height(), 1.0});
  scale_ = std::clamp(scale_ * factor, whole, 4.0);
  look_at(fixed + (stage().center() - about) / scale_);
}

void Canvas::fit() { zoom(0); }

int Canvas::box_at(const QPointF& point) const {
  const QPointF at = view().inverted().map(point);
  const auto found =
      std::ranges::find_if(diagram_.boxes, [&](const Box& box) { return box.area.contains(at); });
  return stage().contains(point) && found != diagram_.boxes.end()
             ? static_cast<int>(found - diagram_.boxes.begin())
             : -1;
}

bool Canvas::event(QEvent* event) {
  if (event->type() != QEvent::ToolTip) return QWidget::event(event);
  const auto* help = static_cast<QHelpEvent*>(event);
  const Box box = diagram_.boxes.value(box_at(help->pos()));
  const QString words = box.group.scope.isEmpty() ? box.origins.join('\n')
                                                  : QString(box.group.scope).replace('\n', '/') +
                                                        "\nDouble-click to unfold";
  QToolTip::showText(help->globalPos(), words.isEmpty() ? words : as_tooltip(words), this);
  return true;
}

void Canvas::paintEvent(QPaintEvent* /*event*/) {
  QPainter painter(this);
  painter.fillRect(rect(), palette().base());
  if (!diagram_.boxes.isEmpty()) {
    painter.save();
    painter.setClipRect(stage());
    painter.setTransform(view());
    const QRectF seen = view().inverted().mapRect(stage());
    paint(painter, diagram_, styling_, seen);
    painter.restore();

    if (map_.isNull()) {
      map_ = QPixmap((map_area().size() * devicePixelRatio()).toSize());
      map_.setDevicePixelRatio(devicePixelRatio());
      map_.fill(palette().alternateBase().color());
      QPainter mapper(&map_);
      mapper.setTransform(map_view() * QTransform::fromTranslate(-map_area().left(), 0));
      paint(mapper, diagram_, styling_, diagram_.bounds);
    }
    painter.drawPixmap(map_area().topLeft(), map_);
    painter.setPen(palette().highlight().color());
    painter.setBrush(QColor(80, 140, 230, 50));
    painter.drawRect(map_view().mapRect(seen).adjusted(0, -1, 0, 1) &
                     map_area().adjusted(0, 1, -2, -2));
  }
  painter.setPen(mixed(palette().base().color(), palette().text().color(), 0.2));
  painter.setBrush(Qt::NoBrush);
  painter.drawRect(rect().adjusted(0, 0, -1, -1));
}

void Canvas::resizeEvent(QResizeEvent* event) {
  map_ = {};
  const double growth =
      event->oldSize().isValid() ? event->size().height() - event->oldSize().height() : 0;
  look_at(centre_ + QPointF(0, growth / scale_ / 2));
}

void Canvas::mousePressEvent(QMouseEvent* event) {
  grip_ = event->position();
  drag_ = map_area().contains(grip_) && !diagram_.boxes.isEmpty() ? Drag::Map : Drag::NotYet;
  mouseMoveEvent(event);
}

void Canvas::mouseMoveEvent(QMouseEvent* event) {
  constexpr double kTremor = 4;
  if (drag_ == Drag::Map) return look_at(map_view().inverted().map(event->position()));
  if (drag_ == Drag::NotYet && (event->position() - grip_).manhattanLength() < kTremor) return;
  drag_ = Drag::Stage;
  look_at(centre_ + (std::exchange(grip_, event->position()) - event->position()) / scale_);
}

void Canvas::mouseReleaseEvent(QMouseEvent* event) {
  if (drag_ == Drag::NotYet) picked(box_at(event->position()));
}

void Canvas::mouseDoubleClickEvent(QMouseEvent* event) {
  grip_ = event->position();
  drag_ = Drag::Stage;
  if (const int box = box_at(event->position()); box >= 0) opened(box);
}

void Canvas::wheelEvent(QWheelEvent* event) {
  if (event->modifiers().testFlag(Qt::ControlModifier))
    return zoom(std::pow(1.002, event->angleDelta().y()), event->position());
  const QPointF turn = event->modifiers().testFlag(Qt::ShiftModifier)
                           ? event->angleDelta().transposed()
                           : event->angleDelta();
  look_at(centre_ - turn / scale_);
}

void Canvas::keyPressEvent(QKeyEvent* event) {
  const auto move = [&](double right, double down) {
    look_at(centre_ + QPointF(right, down) / scale_);
  };
  switch (event->key()) {
    case Qt::Key_Left: return move(-60, 0);
    case Qt::Key_Right: return move(60, 0);
    case Qt::Key_Up: return move(0, -60);
    case Qt::Key_Down: return move(0, 60);
    case Qt::Key_PageUp: return move(0, -0.9 * height());
    case Qt::Key_PageDown: return move(0, 0.9 * height());
    case Qt::Key_Home: return look_at({centre_.x(), diagram_.bounds.top()});
    case Qt::Key_End: return look_at({centre_.x(), diagram_.bounds.bottom()});
    case Qt::Key_Plus:
    case Qt::Key_Equal: return zoom(1.25);
    case Qt::Key_Minus: return zoom(0.8);
    case Qt::Key_0: return zoom(1 / scale_);
    case Qt::Key_F: return fit();
    case Qt::Key_Escape: return picked(-1);
    case Qt::Key_Return:
      if (!styling_.selected.isEmpty()) opened(std::ranges::min(styling_.selected));
      return;
    default: QWidget::keyPressEvent(event);
  }
}

}  // namespace ingot::gui
