#include "gui/theme.h"

#include <QApplication>
#include <QStyle>
#include <QWidget>

namespace ingot::gui {
namespace {

QPalette make_palette(const QColor& window, const QColor& base, const QColor& text) {
  QPalette palette(window, window);
  palette.setColor(QPalette::Base, base);
  palette.setColor(QPalette::AlternateBase, mixed(base, window, 0.55));
  for (const auto role : {QPalette::Text, QPalette::WindowText, QPalette::ButtonText}) {
    palette.setColor(role, text);
    palette.setColor(QPalette::Disabled, role, mixed(text, window, 0.6));
  }
  palette.setColor(QPalette::PlaceholderText, mixed(text, base, 0.45));
  palette.setColor(QPalette::Highlight, QColor(0x2f6fd0));
  palette.setColor(QPalette::HighlightedText, Qt::white);
  return palette;
}

}  // namespace

void apply_theme(const QString& name) {
  static const bool kIsSystemDark = is_dark(QApplication::palette());
  if (QApplication::style()->name() != "fusion") QApplication::setStyle("fusion");
  const QPalette palette = name == "dark" || (name != "light" && kIsSystemDark)
                               ? make_palette(QColor(0x2a2d33), QColor(0x1d1f24), QColor(0xe3e5e9))
                               : make_palette(QColor(0xf1f2f5), Qt::white, QColor(0x1e2229));
  QApplication::setPalette(palette);
  // Qt 6.4 passes it on to no widget that already exists, and a style sheet keeps the old colours.
  for (QWidget* widget : QApplication::allWidgets()) {
    const QString sheet = widget->styleSheet();
    if (!sheet.isEmpty()) widget->setStyleSheet({});
    widget->setPalette(palette);
    if (!sheet.isEmpty()) widget->setStyleSheet(sheet);
  }
}

QColor mixed(const QColor& from, const QColor& to, double share) {
  const auto blend = [&](float a, float b) { return a + (b - a) * static_cast<float>(share); };
  return QColor::fromRgbF(blend(from.redF(), to.redF()), blend(from.greenF(), to.greenF()),
                          blend(from.blueF(), to.blueF()));
}

QColor colour_of(const QString& kind) {
  static const std::initializer_list<std::pair<QRgb, QStringList>> kColours{
      {0x3d7fe0, {"matmul", "float16"}},
      {0x12a5b8, {"conv", "bfloat16"}},
      {0x9460d8, {"attention", "float64"}},
      {0xe08a1e, {"normalize", "norm", "reduce", "float32"}},
      {0x3aa55d, {"elementwise", "map", "int64", "int32"}},
      {0xd4568f, {"gather", "scatter", "custom", "plugin", "int8", "uint8"}},
      {0x6b8e23, {"sort", "scan", "compact", "nms", "fft", "recurrence", "sample"}},
      {0xc2a616, {"input", "output", "bool"}},
      {0x8a6d4b, {"collective", "shard"}},
      {0xf01414, {"blocker"}},
      {0xdc5549, {"branch", "loop", "merge", "measure", "carried", "repeat", "final"}}};
  for (const auto& [colour, kinds] : kColours) {
    if (kinds.contains(kind)) return {colour};
  }
  return {0x8a919e};
}

QColor heat(double share) {
  const QColor warm(0xe8b021);
  share = std::clamp(share, 0.0, 1.0);
  return share < 0.5 ? mixed(QColor(0x8aa4c4), warm, 2 * share)
                     : mixed(warm, QColor(0xdc3d2e), 2 * share - 1);
}

}  // namespace ingot::gui
