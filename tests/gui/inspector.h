// A user at the inspector's window: all goes through clicks and keys.
#pragma once

#include <gtest/gtest.h>

#include <QtTest/qtest_widgets.h>
#include <QtTest/qtestkeyboard.h>
#include <QtTest/qtestmouse.h>

#include "gui/canvas.h"
#include "gui/charts.h"
#include "gui/table.h"
#include "gui/window.h"
#include "ingot/builder.hpp"
#include "tests/support/files.h"

QT_BEGIN_NAMESPACE
// NOLINTNEXTLINE(readability-identifier-naming): GoogleTest looks for it.
inline void PrintTo(const QString& text, std::ostream* out) { *out << text.toStdString(); }
QT_END_NAMESPACE

namespace ingot::gui {

constexpr int64_t kWidth = 64;

/// x is [rows, kWidth]. Each block is Relu(x · w), where half of w is 0 and half is 2. Its layers
/// are named /STEM0/product and /STEM0/relu.
Builder blocks(int count, const std::string& stem = "block");

testing::AssertionResult holds(const QString& text, const QString& words);

class Inspector : public testing::Test {
 protected:
  void SetUp() override;
  void TearDown() override;

  [[nodiscard]] QString path(const std::string& name) const;
  [[nodiscard]] QString save(const Builder& builder,
                             const std::string& name = "engine.ingot") const;
  [[nodiscard]] static QString read(const QString& path);

  /// Until no work is left.
  static void settle();
  /// With Ctrl+O.
  void open(const QString& file);
  void go_to(const QString& view);

  /// In the view that shows, or else in the window.
  template <class T = QWidget>
  T* find(const char* name) {
    return &dynamic_cast<T&>(widget(name));
  }
  QString text_of(const char* name);
  /// As it is shown.
  QStringList column(const char* table, const QString& title);
  QStringList box_titles();
  [[nodiscard]] int box_from(const QString& origin);

  void click(const char* name, const QPointF& at = {});
  void click_row(const char* table, int row);
  void press(int key, Qt::KeyboardModifiers modifiers = {});
  void choose(const char* name, const QString& text);
  /// For the next dialog or menu that opens.
  static void answer_with(const QString& file);
  static void pick_from_menu(Qt::Key key, const QString& file = {});

  tests::TemporaryFolder folder;
  std::unique_ptr<Window> window;

 private:
  QWidget& widget(const char* name);
};

}  // namespace ingot::gui
