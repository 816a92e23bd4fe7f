#include "gui/code_pane.h"

#include <QFontDatabase>
#include <QRegularExpression>
#include <QSyntaxHighlighter>

#include "gui/theme.h"

namespace ingot::gui {
namespace {

class Colourist : public QSyntaxHighlighter {
 public:
  explicit Colourist(QPlainTextEdit* pane) : QSyntaxHighlighter(pane->document()), pane_(pane) {}

 private:
  void highlightBlock(const QString& line) override {
    static const QRegularExpression kTokens(
        R"((//.*|^\s*;.*)|("(?:[^"\\]|\\.)*"))"
        R"(|(^#\w+|(?<!\w)\.[a-z]\w*|\b(?:__\w+__|auto|bool|const|constexpr|define|else|extern|false|float|for|if|int|long|null|)"
        R"(operator|return|static|struct|template|true|unsigned|using|void)\b))"
        R"(|(%[\w.]+)|(\b\d[\w.]*)|(\b[A-Z]\w*|^\t[a-z][\w.:]*))");
    static const std::array<QColor, 6> kColours{0x8a919e, 0x3aa55d, 0x9460d8,
                                                0x12a5b8, 0xe08a1e, 0x3d7fe0};
    for (const QRegularExpressionMatch& match : kTokens.globalMatch(line)) {
      const QColor colour = kColours.at(match.lastCapturedIndex() - 1);
      setFormat(static_cast<int>(match.capturedStart()), static_cast<int>(match.capturedLength()),
                mixed(colour, pane_->palette().text().color(), 0.25));
    }
  }

  const QPlainTextEdit* pane_;
};

}  // namespace

CodePane::CodePane(const char* name) {
  setObjectName(name);
  setReadOnly(true);
  setUndoRedoEnabled(false);
  setLineWrapMode(NoWrap);
  setFont(QFontDatabase::systemFont(QFontDatabase::FixedFont));
  setTabStopDistance(fontMetrics().horizontalAdvance("    "));
  new Colourist(this);
}

void CodePane::show_code(const QString& code) {
  code_ = code;
  shown_ = 0;
  clear();
  add_piece();
  moveCursor(QTextCursor::Start);
}

void CodePane::add_piece() {
  constexpr qsizetype kPiece = 8000;
  QTextCursor end(document());
  end.movePosition(QTextCursor::End);
  end.insertText(code_.mid(shown_, kPiece));
  shown_ += kPiece;
  shown_ < code_.size() ? timer_.start(1, this) : timer_.stop();
}

void CodePane::timerEvent(QTimerEvent* event) {
  event->timerId() == timer_.timerId() ? add_piece() : QPlainTextEdit::timerEvent(event);
}

void CodePane::changeEvent(QEvent* event) {
  QPlainTextEdit::changeEvent(event);
  if (event->type() == QEvent::PaletteChange) show_code(code_);
}

}  // namespace ingot::gui
