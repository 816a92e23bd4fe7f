// A table that sorts, filters, copies and exports.
#pragma once

#include <QTableView>
#include <cmath>

#include "gui/event.h"

class QSortFilterProxyModel;

namespace ingot::gui {

struct Cell {
  // NOLINTBEGIN(google-explicit-constructor): rows are written as lists.
  Cell(QString words = {}) : text(std::move(words)) {}
  Cell(const char* words) : text(words) {}
  Cell(double number) : text(QString::number(number, 'f', 0)), value(number) {}
  // NOLINTEND(google-explicit-constructor)
  Cell(double number, QString (*format)(double)) : text(format(number)), value(number) {}

  QString text;
  QString brief{};     ///< If there is one, it is shown instead.
  double value = NAN;  ///< What it sorts and exports by, if it is a number.
  double bar = 0;      ///< The share of its width to fill.
  QColor colour{};     ///< Of its bar, or else of a mark before its text.
};

using Row = QList<Cell>;

/// Text with the colour of its kind.
Cell marked(const QString& kind);
Cell briefly(const QString& text, const QString& brief);
Cell listed(const QStringList& names);

/// Rows keep the numbers that they were given in, however it is sorted.
class Table : public QTableView {
 public:
  /// The column `widest` takes the room that is left.
  Table(const char* name, const QStringList& titles, int widest);

  void set_rows(QList<Row> rows);
  void set_cell(int row, int column, Cell cell);
  void set_filter(const QString& words);
  /// Selects those rows and shows the first, without telling of it.
  void show_selection(const std::function<bool(int row)>& is_selected);
  /// Negative if there is none.
  [[nodiscard]] int current_row() const;

  /// As it is sorted and filtered.
  [[nodiscard]] QString csv() const;

  Event<int> picked;

 protected:
  void keyPressEvent(QKeyEvent* event) override;
  void currentChanged(const QModelIndex& current, const QModelIndex& previous) override;

 private:
  class Contents;

  [[nodiscard]] int given_row(int shown) const;
  [[nodiscard]] QStringList exported(int shown) const;

  Contents* contents_;
  QSortFilterProxyModel* sorted_;
  bool is_quiet_ = false;
};

/// A field that filters the table.
QWidget* filter_for(Table* table);

}  // namespace ingot::gui
