#include "gui/task.h"

#include <QCoreApplication>
#include <QProcess>
#include <QThreadPool>
#include <atomic>

#include "ingot/observers.hpp"

namespace ingot::gui {

/// Its owner is alive unless it is cancelled, which the UI thread alone does.
struct Task::Run {
  explicit Run(Task& task) : owner(task) {}

  Task& owner;
  std::atomic<bool> is_cancelled = false;
};

namespace {

int running_count = 0;
thread_local const std::atomic<bool>* cancellation = nullptr;

void on_ui_thread(std::function<void()> call) {
  QMetaObject::invokeMethod(QCoreApplication::instance(), std::move(call), Qt::QueuedConnection);
}

}  // namespace

void Task::start(Work work) {
  constexpr int kThreads = 8;  // So that long work never keeps short work waiting.
  cancel();
  run_ = std::make_shared<Run>(*this);
  ++running_count;
  QThreadPool::globalInstance()->setMaxThreadCount(kThreads);
  QThreadPool::globalInstance()->start([run = run_, work = std::move(work)] {
    on_ui_thread([run, finish = perform(run, work)] {
      if (!run->is_cancelled) {
        run->owner.run_ = nullptr;
        finish();
      }
      --running_count;
    });
  });
}

Task::Finish Task::perform(const std::shared_ptr<Run>& run, const Work& work) {
  cancellation = &run->is_cancelled;
  try {
    const ProgressListener listener([&](const char* stage, int64_t done, int64_t total) {
      on_ui_thread([run, name = QString(stage), done, total] {
        if (!run->is_cancelled && run->owner.run_ == run) run->owner.progressed(name, done, total);
      });
      return !run->is_cancelled;
    });
    return work();
  } catch (const std::exception& error) {
    return [run, message = QString(error.what())] { run->owner.failed(message); };
  }
}

void Task::cancel() {
  if (run_) run_->is_cancelled = true;
  run_ = nullptr;
}

void Task::check_cancelled() {
  if (cancellation != nullptr && *cancellation) throw std::runtime_error("it was cancelled");
}

bool Task::is_any_running() { return running_count > 0; }

ProgramResult run_program(const QString& program, const QStringList& arguments,
                          const QByteArray& input) {
  constexpr int kPollMilliseconds = 20;
  QProcess process;
  process.start(program, arguments);
  if (!process.waitForStarted())
    throw std::runtime_error("cannot start '" + program.toStdString() +
                             "': install it beside the inspector, or on the PATH");
  process.write(input);
  process.closeWriteChannel();
  try {
    while (process.state() != QProcess::NotRunning && !process.waitForFinished(kPollMilliseconds))
      Task::check_cancelled();
  } catch (const std::runtime_error&) {
    process.kill();
    process.waitForFinished();
    throw;
  }
  return {process.exitStatus() == QProcess::CrashExit, process.exitCode(),
          process.readAllStandardOutput(), QString::fromUtf8(process.readAllStandardError())};
}

}  // namespace ingot::gui
