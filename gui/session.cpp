#include "gui/session.h"

namespace ingot::gui {

Session::Session(QString path, std::shared_ptr<const EngineFile> file, SourceModel model)
    : path_(std::move(path)), file_(std::move(file)), model_(std::move(model)) {
  watch(planning_);
  // The plan for another setup must not pass for this one's.
  planning_.failed.listen([this](const QString&) {
    plan_ = nullptr;
    planned();
  });
  if (file_) setup_.shapes = facts().usual_shapes;
}

void Session::set_setup(Setup setup) {
  setup_ = std::move(setup);
  complained("");
  planning_.start([this, file = file_, setup = setup_] {
    return [this, plan = file->plan(setup)] {
      plan_ = plan;
      planned();
    };
  });
}

void Session::set_profile(Plan profile) {
  profile_ = file_ && profile ? std::make_shared<PlanFacts>(profile->with_convolutions_of(facts()))
                              : std::move(profile);
  profiled();
}

void Session::select(const QStringList& origins) {
  selection_ = {origins.begin(), origins.end()};
  selected();
}

bool Session::is_selected(const QStringList& origins) const {
  return std::ranges::any_of(origins,
                             [&](const QString& name) { return selection_.contains(name); });
}

void Session::watch(Task& task) {
  task.failed.listen([this](const QString& message) { complained(message); });
}

}  // namespace ingot::gui
