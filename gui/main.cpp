#include <QApplication>
#include <QCommandLineParser>
#include <QIcon>
#include <QPainter>
#include <QSvgRenderer>
#include <QThreadPool>
#include <cstdio>

#include "gui/window.h"

namespace ingot::gui {
namespace {

QIcon own_icon() {
  constexpr std::pair<const char*, const char*> kFiles[] = {
#include "gui/icon.inc"
  };
  QPixmap picture(256, 256);
  picture.fill(Qt::transparent);
  QPainter painter(&picture);
  QSvgRenderer(QByteArray(kFiles[0].second)).render(&painter);
  painter.end();
  return picture;
}

void wait_for_tasks() {
  do {
    QApplication::processEvents(Task::is_any_running() ? QEventLoop::WaitForMoreEvents
                                                       : QEventLoop::AllEvents);
  } while (Task::is_any_running());
}

int fail(int code, const QString& message) {
  std::fprintf(stderr, "error: %s\n", qUtf8Printable(message));
  return code;
}

/// The exit codes are the command line's.
int run(const QCommandLineParser& parser) {
  Window window;
  window.show();
  for (const QString& path : parser.positionalArguments()) {
    wait_for_tasks();
    if (window.complaint().isEmpty()) window.add(path);
  }
  if (parser.isSet("view")) {
    wait_for_tasks();
    if (!window.show_view(parser.value("view")) && window.complaint().isEmpty())
      return fail(2, "this file has no view '" + parser.value("view") + "'");
  }
  if (!parser.isSet("screenshot")) return window.isVisible() ? QApplication::exec() : 0;
  wait_for_tasks();
  QApplication::processEvents();
  if (!window.grab().save(parser.value("screenshot"), "PNG"))
    return fail(4, "cannot write '" + parser.value("screenshot") + "'");
  return window.complaint().isEmpty() ? 0 : fail(3, window.complaint());
}

}  // namespace
}  // namespace ingot::gui

int main(int argc, char** argv) {
  ingot_allow_capture();
  const QApplication application(argc, argv);
  QApplication::setOrganizationName("ingot");
  QApplication::setApplicationName("ingot-inspector");
  QApplication::setApplicationVersion(ingot_version());
  QApplication::setDesktopFileName("ingot-inspector");
  QApplication::setWindowIcon(ingot::gui::own_icon());

  QCommandLineParser parser;
  parser.setApplicationDescription("Shows what an engine does, and why it is slow.");
  parser.addHelpOption();
  parser.addVersionOption();
  parser.addPositionalArgument("file",
                               "An engine, a model, a profile, a cache or a trace. A profile may "
                               "follow its engine, and a further file is compared with the first.",
                               "[FILE...]");
  parser.addOption({"view", "Start at this view, such as graph.", "NAME"});
  parser.addOption(
      {"screenshot", "Write a picture of the window once it is ready, and exit.", "FILE.png"});
  if (!parser.parse(QApplication::arguments())) return ingot::gui::fail(2, parser.errorText());
  parser.process(application);
  const int code = ingot::gui::run(parser);
  QThreadPool::globalInstance()->waitForDone();
  return code;
}
