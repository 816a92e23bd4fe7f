#pragma once

#include <QColor>
#include <QPalette>

namespace ingot::gui {

/// "system", "light" or "dark".
void apply_theme(const QString& name);

inline bool is_dark(const QPalette& palette) { return palette.base().color().lightness() < 128; }
QColor mixed(const QColor& from, const QColor& to, double share);

/// For an operation, a family of kernels or a type. It shows on either theme.
QColor colour_of(const QString& kind);
/// From cold at 0 to hot at 1.
QColor heat(double share);

}  // namespace ingot::gui
