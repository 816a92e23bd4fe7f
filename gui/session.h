// What the views of one open file share.
#pragma once

#include <QSet>

#include "gui/engine_file.h"
#include "gui/model_facts.h"
#include "gui/task.h"

namespace ingot::gui {

class Session {
 public:
  /// `file` is null for a profile that was opened alone, and for a model that does not build.
  /// `model` is null unless it is an ONNX file.
  Session(QString path, std::shared_ptr<const EngineFile> file, SourceModel model);

  [[nodiscard]] const QString& path() const { return path_; }
  [[nodiscard]] const std::shared_ptr<const EngineFile>& file() const { return file_; }
  [[nodiscard]] const EngineFacts& facts() const { return *file_->facts(); }
  [[nodiscard]] const SourceModel& model() const { return model_; }

  [[nodiscard]] const Setup& setup() const { return setup_; }
  /// Plans again, in the background.
  void set_setup(Setup setup);
  /// Each is null until there is one.
  [[nodiscard]] const Plan& plan() const { return plan_; }
  [[nodiscard]] const Plan& profile() const { return profile_; }
  void set_profile(Plan profile);

  /// A selection is a set of source nodes, since those mean the same in every view.
  void select(const QStringList& origins);
  [[nodiscard]] bool is_selected(const QStringList& origins) const;

  /// Has the task's failures shown.
  void watch(Task& task);

  Event<> planned;
  Event<> profiled;
  Event<> selected;
  Event<QString> compared;  ///< With the file at this path.
  Event<QString> complained;

 private:
  QString path_;
  std::shared_ptr<const EngineFile> file_;
  SourceModel model_;
  Setup setup_;
  Plan plan_;
  Plan profile_;
  QSet<QString> selection_;
  Task planning_;
};

}  // namespace ingot::gui
