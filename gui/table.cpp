#include "gui/table.h"

#include <QApplication>
#include <QClipboard>
#include <QHeaderView>
#include <QKeyEvent>
#include <QLineEdit>
#include <QPainter>
#include <QScopedValueRollback>
#include <QSortFilterProxyModel>
#include <QStyledItemDelegate>

#include "gui/theme.h"
#include "gui/words.h"

namespace ingot::gui {
namespace {

enum CellRole : uint16_t { kSortRole = Qt::UserRole, kFilterRole, kBarRole, kColourRole };

class BarPainter : public QStyledItemDelegate {
 public:
  using QStyledItemDelegate::QStyledItemDelegate;

  void paint(QPainter* painter, const QStyleOptionViewItem& option,
             const QModelIndex& index) const override {
    QStyledItemDelegate::paint(painter, option, index);
    const double share = index.data(kBarRole).toDouble();
    if (share <= 0) return;
    QRectF bar =
        option.rect.adjusted(4, 5, -4 - option.fontMetrics.horizontalAdvance("+888.8 MB   "), -5);
    bar.setWidth(std::max(bar.width() * share, 1.0));
    painter->fillRect(bar, index.data(kColourRole).value<QColor>());
  }

  [[nodiscard]] QSize sizeHint(const QStyleOptionViewItem& option,
                               const QModelIndex& index) const override {
    constexpr int kBarWidth = 130;
    return QStyledItemDelegate::sizeHint(option, index) +
           QSize(index.data(kBarRole).toDouble() > 0 ? kBarWidth : 4, 0);
  }

  /// Keeps a number off the text in the next column.
  void initStyleOption(QStyleOptionViewItem* option, const QModelIndex& index) const override {
    QStyledItemDelegate::initStyleOption(option, index);
    if (option->displayAlignment.testFlag(Qt::AlignRight)) option->text += "  ";
  }
};

}  // namespace

class Table::Contents : public QAbstractTableModel {
 public:
  Contents(QStringList given_titles, QObject* parent)
      : QAbstractTableModel(parent), titles(std::move(given_titles)) {}

  [[nodiscard]] int rowCount(const QModelIndex& /*parent*/) const override {
    return static_cast<int>(rows.size());
  }
  [[nodiscard]] int columnCount(const QModelIndex& /*parent*/) const override {
    return static_cast<int>(titles.size());
  }

  [[nodiscard]] QVariant headerData(int section, Qt::Orientation orientation,
                                    int role) const override {
    return role == Qt::DisplayRole && orientation == Qt::Horizontal ? titles.at(section)
                                                                    : QVariant();
  }

  [[nodiscard]] QVariant data(const QModelIndex& index, int role) const override {
    constexpr int kLongest = 300;
    const Cell& cell = rows.at(index.row()).at(index.column());
    const bool is_number = !std::isnan(cell.value);
    switch (role) {
      case Qt::DisplayRole:
        return printable((cell.brief.isEmpty() ? cell.text : cell.brief).left(kLongest));
      case kFilterRole: return cell.text;
      case Qt::ToolTipRole:
        return is_number || cell.text.isEmpty() ? QVariant() : as_tooltip(cell.text);
      case Qt::TextAlignmentRole:
        return ((is_number ? Qt::AlignRight : Qt::AlignLeft) | Qt::AlignVCenter).toInt();
      case Qt::DecorationRole:
        return cell.colour.isValid() && !is_number ? cell.colour : QVariant();
      case kSortRole: return is_number ? QVariant(cell.value) : cell.text;
      case kBarRole: return cell.bar;
      case kColourRole: return cell.colour;
      default: return {};
    }
  }

  void reset(QList<Row> others) {
    beginResetModel();
    rows = std::move(others);
    endResetModel();
  }

  QStringList titles;
  QList<Row> rows;
};

Cell marked(const QString& kind) {
  Cell cell(kind);
  cell.colour = colour_of(kind);
  return cell;
}

Cell briefly(const QString& text, const QString& brief) {
  Cell cell(text);
  cell.brief = brief;
  return cell;
}

Cell listed(const QStringList& names) { return briefly(names.join(", "), names_text(names)); }

Table::Table(const char* name, const QStringList& titles, int widest)
    : contents_(new Contents(titles, this)), sorted_(new QSortFilterProxyModel(this)) {
  setObjectName(name);
  sorted_->setSourceModel(contents_);
  sorted_->setSortRole(kSortRole);
  sorted_->setFilterRole(kFilterRole);
  sorted_->setFilterKeyColumn(-1);
  sorted_->setFilterCaseSensitivity(Qt::CaseInsensitive);
  setModel(sorted_);
  setItemDelegate(new BarPainter(this));
  setSelectionBehavior(SelectRows);
  setAlternatingRowColors(true);
  setShowGrid(false);
  setWordWrap(false);
  setTabKeyNavigation(false);
  setIconSize({9, 9});
  verticalHeader()->hide();
  verticalHeader()->setDefaultSectionSize(fontMetrics().height() + 8);
  horizontalHeader()->setHighlightSections(false);
  horizontalHeader()->setResizeContentsPrecision(60);
  horizontalHeader()->setSectionResizeMode(widest, QHeaderView::Stretch);
  sortByColumn(-1, Qt::AscendingOrder);
  setSortingEnabled(true);
}

void Table::set_rows(QList<Row> rows) {
  constexpr int kWidestColumn = 310;
  contents_->reset(std::move(rows));
  for (int i = 0; i < contents_->titles.size(); ++i) {
    // Qt measures only the first rows.
    const auto longest = std::ranges::max_element(
        std::as_const(contents_->rows), {}, [&](const Row& row) { return row[i].text.size(); });
    const QModelIndex place =
        contents_->index(static_cast<int>(longest - contents_->rows.cbegin()), i);
    const int width = std::max({sizeHintForColumn(i), horizontalHeader()->sectionSizeHint(i),
                                sizeHintForIndex(sorted_->mapFromSource(place)).width()});
    setColumnWidth(i, std::min(width, kWidestColumn));
  }
}

void Table::set_cell(int row, int column, Cell cell) {
  contents_->rows[row][column] = std::move(cell);
  Q_EMIT contents_->dataChanged(contents_->index(row, column), contents_->index(row, column));
}

void Table::set_filter(const QString& words) { sorted_->setFilterFixedString(words); }

int Table::given_row(int shown) const {
  return sorted_->mapToSource(sorted_->index(shown, 0)).row();
}
int Table::current_row() const { return given_row(currentIndex().row()); }

void Table::show_selection(const std::function<bool(int)>& is_selected) {
  if (is_quiet_) return;  // The selection came from here.
  const QScopedValueRollback quiet(is_quiet_, true);
  QItemSelection selection;
  for (int first = 0; first < sorted_->rowCount(); ++first) {
    int end = first;
    while (end < sorted_->rowCount() && is_selected(given_row(end))) ++end;
    if (end > first) selection.select(sorted_->index(first, 0), sorted_->index(end - 1, 0));
    first = end;
  }
  const QModelIndex top =
      selection.isEmpty() ? QModelIndex() : QModelIndex(selection.first().topLeft());
  selectionModel()->setCurrentIndex(top, QItemSelectionModel::NoUpdate);
  selectionModel()->select(selection,
                           QItemSelectionModel::ClearAndSelect | QItemSelectionModel::Rows);
  scrollTo(top);
}

void Table::currentChanged(const QModelIndex& current, const QModelIndex& previous) {
  QTableView::currentChanged(current, previous);
  if (is_quiet_ || !current.isValid()) return;
  const QScopedValueRollback quiet(is_quiet_, true);
  picked(given_row(current.row()));
}

QStringList Table::exported(int shown) const {
  QStringList cells;
  for (const Cell& cell : contents_->rows.at(given_row(shown)))
    cells << (std::isnan(cell.value) ? inert(printable(cell.text))
                                     : QString::number(cell.value, 'g', 15));
  return cells;
}

QString Table::csv() const {
  const auto line = [](QStringList cells) {
    return '"' + cells.replaceInStrings("\"", "\"\"").join("\",\"") + "\"\r\n";
  };
  QString text = line(contents_->titles);
  for (int i = 0; i < sorted_->rowCount(); ++i) text += line(exported(i));
  return text;
}

void Table::keyPressEvent(QKeyEvent* event) {
  if (!event->matches(QKeySequence::Copy)) return QTableView::keyPressEvent(event);
  QString text;
  for (int i = 0; i < sorted_->rowCount(); ++i) {
    if (selectionModel()->isRowSelected(i)) text += exported(i).join('\t') + '\n';
  }
  QApplication::clipboard()->setText(text);
}

QWidget* filter_for(Table* table) {
  auto* field = new QLineEdit;
  field->setObjectName("search");
  field->setPlaceholderText("Filter");
  field->setClearButtonEnabled(true);
  field->setFixedWidth(220);
  QObject::connect(field, &QLineEdit::textChanged, table,
                   [table](const QString& words) { table->set_filter(words); });
  return field;
}

}  // namespace ingot::gui
