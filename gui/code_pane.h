#pragma once

#include <QBasicTimer>
#include <QPlainTextEdit>

namespace ingot::gui {

/// Shows CUDA C++, PTX, LLVM IR or JSON in colour.
class CodePane : public QPlainTextEdit {
 public:
  explicit CodePane(const char* name);

  /// Long code comes in pieces, so that the window never waits for it.
  void show_code(const QString& code);

 protected:
  void changeEvent(QEvent* event) override;
  void timerEvent(QTimerEvent* event) override;

 private:
  void add_piece();

  QString code_;
  qsizetype shown_ = 0;
  QBasicTimer timer_;
};

}  // namespace ingot::gui
