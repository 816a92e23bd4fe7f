#pragma once

#include <QMainWindow>

#include "gui/session.h"

class QLabel;
class QTabWidget;

namespace ingot::gui {

/// Shows one file at a time.
class Window : public QMainWindow {
 public:
  Window();
  ~Window() override;

  /// In the background. If it fails, what was open stays. A profile joins an engine that is open.
  void open(const QString& path);
  /// The same, but what cannot join the open file is compared with it.
  void add(const QString& path);
  /// Gives whether there is one with this title, in any case.
  bool show_view(const QString& title);
  /// What it is telling the user has gone wrong.
  [[nodiscard]] QString complaint() const;

 protected:
  void dragEnterEvent(QDragEnterEvent* event) override;
  void dropEvent(QDropEvent* event) override;
  void closeEvent(QCloseEvent* event) override;

 private:
  void add_menus();
  void list_recent_files();
  void complain(const QString& message);
  void export_table();
  void find();

  /// Each replaces the views.
  Session& begin(const QString& path, std::shared_ptr<const EngineFile> file = {},
                 SourceModel model = {});
  void show_blocked(const QString& path, SourceModel model);
  void show_engine(const QString& path, std::shared_ptr<const EngineFile> file, SourceModel model);
  void show_profile(const QString& path, Plan profile);

  std::unique_ptr<Session> session_;
  QWidget* banner_;
  QLabel* complaint_;
  QLabel* welcome_;
  QTabWidget* views_ = nullptr;
  QMenu* recent_ = nullptr;
  Task opening_;
};

}  // namespace ingot::gui
