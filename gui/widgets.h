// Short ways to put widgets together. A name lets the layout be remembered, and tests find a
// widget.
#pragma once

#include <QBoxLayout>
#include <QComboBox>
#include <QLabel>
#include <QPushButton>
#include <QSplitter>

namespace ingot::gui {

/// It never takes its text for markup, and that can be copied.
QLabel* label(const QString& text = {}, const char* name = "");
/// It wraps, and so takes the room that is left.
QLabel* paragraph(const char* name);
QPushButton* button(const QString& text, const char* name, std::function<void()> action);
/// Each choice is what it shows, and the data that it stands for.
QComboBox* choice(
    const char* name, const QList<std::pair<QString, QString>>& choices,
    std::function<void()> on_change = [] {});

/// A null widget is a stretch.
QHBoxLayout* row(std::initializer_list<QWidget*> widgets);
/// A bar, if there is one, above a body that takes the rest.
void arrange(QWidget* view, QLayout* bar, QWidget* body);
QWidget* titled(const QString& title, QWidget* body);
/// Each part has its share of the room.
QSplitter* split(const char* name, Qt::Orientation orientation,
                 std::initializer_list<std::pair<QWidget*, int>> parts);

/// These give an empty path if the user declines.
QString ask_to_open(QWidget* parent, const QString& filters);
QString ask_to_save(QWidget* parent, const QString& suffix);
/// The file appears whole, or it throws.
void save_file(const QString& path, const QByteArray& contents);

}  // namespace ingot::gui
