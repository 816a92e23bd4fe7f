// Numbers and names as people read them. A name from a file is never taken for markup.
#pragma once

#include <QStringList>

namespace ingot::gui {

QString bytes_text(double bytes);
/// Such as 1.2 G.
QString count_text(double count);
QString time_text(double microseconds);
/// Such as "1 kernel" or "3 kernels".
QString counted(qsizetype count, const QString& noun);

/// With what they share said once, as in /layer.0/{MatMul, Add}.
QString names_text(const QStringList& names);

/// On one line, and without what XML cannot hold.
QString printable(QString name);
/// Rich text that shows exactly this.
QString as_tooltip(const QString& text);
/// So that no spreadsheet takes it for a formula.
QString inert(const QString& cell);

}  // namespace ingot::gui
