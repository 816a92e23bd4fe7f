// Work that happens off the UI thread.
#pragma once

#include <QString>
#include <memory>

#include "gui/event.h"

namespace ingot::gui {

/// One piece of work at a time: another, or its own end, cancels the one before.
class Task {
 public:
  /// Runs on the UI thread, unless the work has been cancelled by then.
  using Finish = std::function<void()>;
  /// Runs on another thread, so it must hold copies of all that it reads.
  using Work = std::function<Finish()>;

  Task() = default;
  ~Task() { cancel(); }
  Task(const Task&) = delete;
  Task& operator=(const Task&) = delete;

  void start(Work work);
  void cancel();
  [[nodiscard]] bool is_running() const { return run_ != nullptr; }

  /// Within work: throws if it has been cancelled. The library's calls do so by themselves.
  static void check_cancelled();
  /// Of all tasks, and of cancelled work too.
  static bool is_any_running();

  Event<QString> failed;
  Event<QString, int64_t, int64_t> progressed;

 private:
  struct Run;
  static Finish perform(const std::shared_ptr<Run>& run, const Work& work);

  std::shared_ptr<Run> run_;
};

/// Runs a program to its end, within a task's work.
struct ProgramResult {
  bool has_crashed;
  int code;
  QByteArray output;
  QString errors;
};
ProgramResult run_program(const QString& program, const QStringList& arguments,
                          const QByteArray& input = {});

}  // namespace ingot::gui
