#include "gui/widgets.h"

#include <QFileDialog>
#include <QSaveFile>
#include <QSettings>
#include <stdexcept>

namespace ingot::gui {
namespace {

QString ask(QFileDialog& dialog) {
  dialog.setDirectory(QSettings().value("folder").toString());
  if (dialog.exec() != QDialog::Accepted) return {};
  QSettings().setValue("folder", dialog.directory().path());
  return dialog.selectedFiles().value(0);
}

}  // namespace

QLabel* label(const QString& text, const char* name) {
  auto* made = new QLabel(text);
  made->setObjectName(name);
  made->setTextFormat(Qt::PlainText);
  made->setTextInteractionFlags(Qt::TextSelectableByMouse);
  return made;
}

QLabel* paragraph(const char* name) {
  QLabel* made = label({}, name);
  made->setWordWrap(true);
  made->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Preferred);
  return made;
}

QPushButton* button(const QString& text, const char* name, std::function<void()> action) {
  auto* made = new QPushButton(text);
  made->setObjectName(name);
  QObject::connect(made, &QPushButton::clicked, made, std::move(action));
  return made;
}

QComboBox* choice(const char* name, const QList<std::pair<QString, QString>>& choices,
                  std::function<void()> on_change) {
  auto* made = new QComboBox;
  made->setObjectName(name);
  for (const auto& [text, data] : choices) made->addItem(text, data);
  QObject::connect(made, &QComboBox::activated, made, std::move(on_change));
  return made;
}

QHBoxLayout* row(std::initializer_list<QWidget*> widgets) {
  auto* layout = new QHBoxLayout;
  for (QWidget* widget : widgets) {
    if (widget == nullptr) {
      layout->addStretch(1);
    } else {
      layout->addWidget(widget,
                        widget->sizePolicy().horizontalPolicy() == QSizePolicy::Ignored ? 1 : 0);
    }
  }
  return layout;
}

void arrange(QWidget* view, QLayout* bar, QWidget* body) {
  auto* layout = new QVBoxLayout(view);
  if (bar != nullptr) layout->addLayout(bar);
  layout->addWidget(body, 1);
}

QWidget* titled(const QString& title, QWidget* body) {
  QLabel* heading = label(title);
  QFont font = heading->font();
  font.setBold(true);
  heading->setFont(font);
  auto* whole = new QWidget;
  arrange(whole, row({heading, nullptr}), body);
  whole->layout()->setContentsMargins(0, 0, 0, 0);
  whole->layout()->setSpacing(4);
  return whole;
}

QSplitter* split(const char* name, Qt::Orientation orientation,
                 std::initializer_list<std::pair<QWidget*, int>> parts) {
  constexpr int kPixelsInShare = 1000;
  auto* splitter = new QSplitter(orientation);
  splitter->setObjectName(name);
  splitter->setHandleWidth(10);
  splitter->setChildrenCollapsible(false);
  QList<int> sizes;
  for (const auto& [widget, share] : parts) {
    splitter->addWidget(widget);
    sizes << share * kPixelsInShare;
  }
  splitter->setSizes(sizes);
  const QString key = QString("layout/") + name;
  splitter->restoreState(QSettings().value(key).toByteArray());
  QObject::connect(splitter, &QSplitter::splitterMoved, splitter,
                   [=] { QSettings().setValue(key, splitter->saveState()); });
  return splitter;
}

QString ask_to_open(QWidget* parent, const QString& filters) {
  QFileDialog dialog(parent, "Open", {}, filters + ";;All files (*)");
  dialog.setFileMode(QFileDialog::ExistingFile);
  return ask(dialog);
}

QString ask_to_save(QWidget* parent, const QString& suffix) {
  QFileDialog dialog(parent, "Export", {}, suffix.toUpper() + " (*." + suffix + ")");
  dialog.setAcceptMode(QFileDialog::AcceptSave);
  dialog.setDefaultSuffix(suffix);
  return ask(dialog);
}

void save_file(const QString& path, const QByteArray& contents) {
  QSaveFile file(path);
  if (!file.open(QFile::WriteOnly) || file.write(contents) != contents.size() || !file.commit())
    throw std::runtime_error(("cannot write '" + path + "': " + file.errorString()).toStdString());
}

}  // namespace ingot::gui
