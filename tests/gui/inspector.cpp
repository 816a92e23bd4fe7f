#include "tests/gui/inspector.h"

#include <QApplication>
#include <QComboBox>
#include <QFileDialog>
#include <QLabel>
#include <QLineEdit>
#include <QPlainTextEdit>
#include <QSettings>
#include <QTabBar>
#include <QTabWidget>
#include <QTextBrowser>
#include <QTimer>

namespace ingot::gui {

Builder blocks(int count, const std::string& stem) {
  std::vector<float> values(kWidth * kWidth);
  std::fill_n(values.begin(), values.size() / 2, 2);
  Builder builder;
  Value x = builder.input("x", INGOT_FLOAT32, {INGOT_DYNAMIC, kWidth}, {"rows"});
  for (int i = 0; i < count; ++i) {
    const std::string name = stem + std::to_string(i);
    const Value w = builder.constant(name + ".weight", {values, {kWidth, kWidth}});
    x = builder.add({"MatMul", {x, w}, {}, "/" + name + "/product"});
    x = builder.add({"Relu", {x}, {}, "/" + name + "/relu"});
  }
  builder.output("y", x);
  return builder;
}

testing::AssertionResult holds(const QString& text, const QString& words) {
  return testing::AssertionResult(text.contains(words))
         << "'" << words.toStdString() << "' in: " << text.toStdString();
}

void Inspector::SetUp() {
  QSettings().clear();
  window = std::make_unique<Window>();
  window->show();
  window->activateWindow();
  settle();
}

void Inspector::TearDown() {
  window = nullptr;
  settle();
}

QString Inspector::path(const std::string& name) const {
  return QString::fromStdString(folder.path(name));
}

QString Inspector::save(const Builder& builder, const std::string& name) const {
  builder.build().save(folder.path(name));
  return path(name);
}

QString Inspector::read(const QString& path) {
  return QString::fromLatin1(QByteArray::fromStdString(tests::read_file(path.toStdString())));
}

void Inspector::settle() {
  do {
    QTest::qWait(10);
  } while (Task::is_any_running());
  QTest::qWait(10);
}

void Inspector::open(const QString& file) {
  answer_with(file);
  press(Qt::Key_O, Qt::ControlModifier);
}

void Inspector::go_to(const QString& view) {
  QTabBar* bar = window->findChild<QTabWidget*>("views")->tabBar();
  for (int i = 0; i < bar->count(); ++i) {
    if (bar->tabText(i) == view)
      QTest::mouseClick(bar, Qt::LeftButton, {}, bar->tabRect(i).center());
  }
  ASSERT_EQ(bar->tabText(bar->currentIndex()), view);
  settle();
}

QWidget& Inspector::widget(const char* name) {
  const auto* views = window->findChild<QTabWidget*>("views");
  for (const QWidget* parent : {views != nullptr ? views->currentWidget() : window.get(),
                                static_cast<QWidget*>(window.get())}) {
    for (QWidget* found : parent->findChildren<QWidget*>(name)) {
      if (!found->inherits("QSplitter")) return *found;
    }
  }
  throw std::runtime_error(std::string("there is no widget named ") + name);
}

QString Inspector::text_of(const char* name) {
  if (const auto* pane = qobject_cast<QPlainTextEdit*>(find(name))) return pane->toPlainText();
  if (const auto* pane = qobject_cast<QTextBrowser*>(find(name))) return pane->toPlainText();
  return find<QLabel>(name)->text();
}

QStringList Inspector::column(const char* table, const QString& title) {
  const QAbstractItemModel& model = *find<Table>(table)->model();
  QStringList cells;
  for (int i = 0; i < model.columnCount(); ++i) {
    for (int row = 0; row < model.rowCount() && model.headerData(i, Qt::Horizontal) == title; ++row)
      cells << model.index(row, i).data().toString();
  }
  return cells;
}

QStringList Inspector::box_titles() {
  QStringList titles;
  for (const Box& box : find<Canvas>("canvas")->diagram().boxes) titles << box.title;
  return titles;
}

int Inspector::box_from(const QString& origin) {
  const QList<Box>& boxes = find<Canvas>("canvas")->diagram().boxes;
  const auto found =
      std::ranges::find_if(boxes, [&](const Box& box) { return box.origins.contains(origin); });
  if (found == boxes.end()) throw std::runtime_error("no box comes from " + origin.toStdString());
  return static_cast<int>(found - boxes.begin());
}

void Inspector::click(const char* name, const QPointF& at) {
  ASSERT_TRUE(find(name)->isVisible()) << name;
  QTest::mouseClick(find(name), Qt::LeftButton, {}, at.toPoint());
  window->activateWindow();
  settle();
}

void Inspector::click_row(const char* table, int row) {
  const auto* view = find<Table>(table);
  QTest::mouseClick(view->viewport(), Qt::LeftButton, {},
                    view->visualRect(view->model()->index(row, 0)).center());
  settle();
}

void Inspector::press(int key, Qt::KeyboardModifiers modifiers) {
  QTest::keyClick(window->windowHandle(), static_cast<Qt::Key>(key), modifiers);
  window->activateWindow();
  settle();
}

void Inspector::choose(const char* name, const QString& text) {
  auto* box = find<QComboBox>(name);
  QTest::keyClick(box, Qt::Key_Space);
  QTest::keyClick(box->view(), Qt::Key_Home);
  for (int i = 0; i < box->findText(text); ++i) QTest::keyClick(box->view(), Qt::Key_Down);
  QTest::keyClick(box->view(), Qt::Key_Return);
  ASSERT_EQ(box->currentText(), text);
  window->activateWindow();
  settle();
}

void Inspector::answer_with(const QString& file) {
  QTimer::singleShot(10, [file] {
    const auto* dialog = qobject_cast<QFileDialog*>(QApplication::activeModalWidget());
    if (dialog == nullptr) return answer_with(file);
    auto* field = dialog->findChild<QLineEdit*>("fileNameEdit");
    field->setText(file);
    QTest::keyClick(field, Qt::Key_Return);
  });
}

void Inspector::pick_from_menu(Qt::Key key, const QString& file) {
  QTimer::singleShot(10, [=] {
    QWidget* menu = QApplication::activePopupWidget();
    if (menu == nullptr) return pick_from_menu(key, file);
    if (!file.isEmpty()) answer_with(file);
    QTest::keyClick(menu, key);
  });
}

}  // namespace ingot::gui

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  const ingot::tests::TemporaryFolder home;
  qputenv("XDG_CONFIG_HOME", home.path("settings").c_str());
  qputenv("INGOT_CACHE", home.path("kernels.sqlite").c_str());
  qputenv("QT_QPA_PLATFORM", "offscreen");
  qInstallMessageHandler([](QtMsgType, const QMessageLogContext&, const QString& message) {
    if (!message.startsWith("This plugin does not support")) std::puts(qUtf8Printable(message));
  });
  const QApplication application(argc, argv);
  QApplication::setOrganizationName("ingot");
  QApplication::setAttribute(Qt::AA_DontUseNativeDialogs);
  return RUN_ALL_TESTS();
}
