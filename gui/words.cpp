#include "gui/words.h"

#include <cmath>

namespace ingot::gui {
namespace {

QString with_unit(double value, std::initializer_list<const char*> units) {
  const auto* unit = units.begin();
  for (; std::abs(value) >= 999.5 && unit + 1 != units.end(); ++unit) value /= 1000;
  const QString digits =
      std::abs(value) < 999.5 ? QString::number(value, 'g', 3) : QString::number(value, 'f', 0);
  return (digits + ' ' + *unit).trimmed();
}

}  // namespace

QString bytes_text(double bytes) { return with_unit(bytes, {"B", "kB", "MB", "GB"}); }
QString count_text(double count) { return with_unit(count, {"", "k", "M", "G", "T"}); }
QString time_text(double microseconds) { return with_unit(microseconds, {"µs", "ms", "s"}); }

QString counted(qsizetype count, const QString& noun) {
  return QString::number(count) + ' ' + noun + (count == 1 ? "" : "s");
}

QString names_text(const QStringList& names) {
  if (names.size() < 2) return names.value(0);
  QString scope = names.first();
  for (const QString& name : names)
    scope.truncate(std::ranges::mismatch(std::as_const(scope), name).in1 - scope.cbegin());
  scope.truncate(scope.lastIndexOf('/') + 1);
  if (scope.size() < 2) return names.join(", ");
  QStringList ends;
  for (const QString& name : names) ends << name.mid(scope.size());
  return scope + '{' + ends.join(", ") + '}';
}

QString printable(QString name) {
  for (QChar& c : name) {
    if (c.category() == QChar::Other_Control || c.unicode() >= 0xfffe) c = ' ';
  }
  return name;
}

QString as_tooltip(const QString& text) {
  constexpr int kLongest = 1500;
  return "<p style='white-space:pre-wrap'>" + text.left(kLongest).toHtmlEscaped() + "</p>";
}

QString inert(const QString& cell) {
  const QString start = cell.trimmed().left(1);
  return !start.isEmpty() && QString("=+-@").contains(start) ? '\'' + cell : cell;
}

}  // namespace ingot::gui
