#include "gui/window.h"

#include <QActionGroup>
#include <QDropEvent>
#include <QFileInfo>
#include <QMenuBar>
#include <QMimeData>
#include <QSettings>
#include <QShortcut>
#include <QTabBar>
#include <QTabWidget>

#include "gui/table.h"
#include "gui/theme.h"
#include "gui/views.h"
#include "gui/widgets.h"
#include "gui/words.h"

namespace ingot::gui {
namespace {

constexpr const char* kWelcome =
    "Open an engine, an ONNX model, a profile, a cache or a trace:\ndrop it here, or press Ctrl+O.";

/// In reading order, of those that are shown.
const Table* first_table_in(const QWidget* view) {
  QList<QTableView*> tables = view->findChildren<QTableView*>();
  tables.removeIf([](const QTableView* table) { return !table->isVisible(); });
  const auto first = std::ranges::min_element(tables, {}, [&](const QTableView* table) {
    const QPoint corner = table->mapTo(view, QPoint());
    return std::pair(corner.y(), corner.x());
  });
  return first == tables.end() ? nullptr : static_cast<const Table*>(*first);
}

}  // namespace

Window::Window()
    : banner_(new QWidget),
      complaint_(paragraph("complaint")),
      welcome_(label(kWelcome, "welcome")) {
  setWindowTitle("Ingot Inspector");
  setAcceptDrops(true);
  apply_theme(QSettings().value("theme").toString());
  banner_->setObjectName("banner");
  banner_->setStyleSheet(
      "#banner { background: rgba(220, 61, 46, 50); border-bottom: 1px solid #dc3d2e }");
  banner_->setLayout(row({complaint_, button("Close", "dismiss", [this] { complain({}); })}));
  banner_->hide();
  welcome_->setAlignment(Qt::AlignCenter);
  setCentralWidget(new QWidget);
  arrange(centralWidget(), row({banner_}), welcome_);
  centralWidget()->layout()->setContentsMargins(0, 0, 0, 0);
  add_menus();
  opening_.failed.listen([this](const QString& message) {
    complain(message);
    welcome_->setText(kWelcome);
    unsetCursor();
  });
  if (!restoreGeometry(QSettings().value("layout/window").toByteArray())) resize(1360, 860);
}

Window::~Window() { delete views_; }  // Before their session.

void Window::add_menus() {
  QMenu* file = menuBar()->addMenu("&File");
  file->addAction("&Open…", QKeySequence::Open, this, [this] {
    const QString path =
        ask_to_open(this, "What Ingot reads and writes (*.ingot *.onnx *.json *.sqlite *.jsonl)");
    if (!path.isEmpty()) open(path);
  });
  recent_ = file->addMenu("Open &recent");
  list_recent_files();
  file->addAction("Re&load", QKeySequence(Qt::Key_F5), this, [this] {
    if (session_) open(session_->path());
  });
  file->addSeparator();
  file->addAction("&Export table as CSV…", QKeySequence("Ctrl+E"), this,
                  [this] { export_table(); });
  file->addSeparator();
  file->addAction("&Quit", QKeySequence("Ctrl+Q"), this, [this] { close(); });

  QMenu* view = menuBar()->addMenu("&View");
  view->addAction("&Find", QKeySequence::Find, this, [this] { find(); });
  view->addSeparator();
  auto* themes = new QActionGroup(view);
  for (const auto& [title, name] :
       {std::pair("&System's colours", "system"), {"&Light", "light"}, {"&Dark", "dark"}}) {
    QAction* action = themes->addAction(view->addAction(title, this, [theme = QString(name)] {
      QSettings().setValue("theme", theme);
      apply_theme(theme);
    }));
    action->setCheckable(true);
    action->setChecked(QSettings().value("theme", "system") == name);
  }
  for (int i = 0; i < 7; ++i) {
    connect(new QShortcut(QString("Ctrl+%1").arg(i + 1), this), &QShortcut::activated, this,
            [this, i] {
              if (views_ != nullptr) views_->setCurrentIndex(i);
            });
  }
}

void Window::list_recent_files() {
  recent_->clear();
  for (const QString& path : QSettings().value("recent").toStringList())
    recent_->addAction(printable(path).replace('&', "&&"), this, [this, path] { open(path); });
  recent_->setEnabled(!recent_->isEmpty());
}

void Window::open(const QString& path) {
  complain({});
  setCursor(Qt::BusyCursor);
  welcome_->setText("Opening " + printable(QFileInfo(path).fileName()) + "…");
  opening_.start([this, path = QFileInfo(path).absoluteFilePath()]() -> Task::Finish {
    const auto alone = [=, this](const char* title, QWidget* (*make)(Session&, const QJsonObject&),
                                 const QJsonObject& report) {
      return [=, this] {
        Session& session = begin(path);
        views_->addTab(make(session, report), title);
      };
    };
    switch (kind_of(path)) {
      case FileKind::Cache: return alone("Cache", make_cache_view, describe_cache(path));
      case FileKind::Trace: return alone("Trace", make_trace_view, list_trace(path));
      case FileKind::Profile:
        return [=, this, profile = read_profile(path)] { show_profile(path, profile); };
      default:
        const SourceModel model = kind_of(path) == FileKind::Model ? read_model(path) : nullptr;
        if (model && !model->blockers.isEmpty()) return [=, this] { show_blocked(path, model); };
        return [=, this, file = std::make_shared<const EngineFile>(path)] {
          show_engine(path, file, model);
        };
    }
  });
}

void Window::add(const QString& path) {
  const bool joins =
      session_ && session_->file() && !session_->profile() && kind_of(path) == FileKind::Profile;
  if (joins || !show_view("Compare")) return open(path);
  session_->compared(QFileInfo(path).absoluteFilePath());
}

Session& Window::begin(const QString& path, std::shared_ptr<const EngineFile> file,
                       SourceModel model) {
  constexpr int kMostRecent = 10;
  delete std::exchange(views_, new QTabWidget);
  views_->setObjectName("views");
  views_->setDocumentMode(true);
  views_->tabBar()->setStyleSheet(
      "QTabBar::tab { padding: 8px 16px; border-bottom: 2px solid transparent }"
      "QTabBar::tab:hover { border-color: rgba(128, 128, 128, 90) }"
      "QTabBar::tab:selected { border-color: #3d7fe0 }");
  welcome_->hide();
  static_cast<QBoxLayout*>(centralWidget()->layout())->addWidget(views_, 1);
  session_ = std::make_unique<Session>(path, std::move(file), std::move(model));
  session_->complained.listen([this](const QString& message) { complain(message); });
  setWindowTitle(printable(QFileInfo(path).fileName()).replace("[*]", "[*][*]") +
                 " – Ingot Inspector");
  unsetCursor();

  QStringList recent = QStringList{path} + QSettings().value("recent").toStringList();
  recent.removeDuplicates();
  QSettings().setValue("recent", QStringList(recent.mid(0, kMostRecent)));
  list_recent_files();
  return *session_;
}

void Window::show_blocked(const QString& path, SourceModel model) {
  Session& session = begin(path, nullptr, std::move(model));
  views_->addTab(make_model_view(session), "Model");
  const QList<Blocker>& blockers = session.model()->blockers;
  complain("The model has " + counted(blockers.size(), "blocker") + ". " +
           blockers.first().message);
  session.select({blockers.first().name});
}

void Window::show_engine(const QString& path, std::shared_ptr<const EngineFile> file,
                         SourceModel model) {
  Session& session = begin(path, std::move(file), std::move(model));
  views_->addTab(make_overview(session), "Overview");
  if (session.model()) views_->addTab(make_model_view(session), "Model");
  views_->addTab(make_graph_view(session), "Graph");
  views_->addTab(make_kernels_view(session), "Kernels");
  views_->addTab(make_profile_view(session), "Profile");
  views_->addTab(make_memory_view(session), "Memory");
  views_->addTab(make_compare_view(session), "Compare");
  views_->setCornerWidget(make_setup_bar(session));
  show_view(QSettings().value("layout/view").toString());
  connect(views_, &QTabWidget::currentChanged, this, [views = views_](int index) {
    QSettings().setValue("layout/view", views->tabText(index));
  });
}

void Window::show_profile(const QString& path, Plan profile) {
  if (!session_ || !session_->file()) {
    Session& session = begin(path);
    views_->addTab(make_profile_view(session), "Profile");
    views_->addTab(make_compare_view(session), "Compare");
  }
  unsetCursor();
  session_->set_profile(std::move(profile));
  show_view("Profile");
}

bool Window::show_view(const QString& title) {
  for (int i = 0; views_ != nullptr && i < views_->count(); ++i) {
    if (views_->tabText(i).compare(title, Qt::CaseInsensitive) != 0) continue;
    views_->setCurrentIndex(i);
    return true;
  }
  return false;
}

QString Window::complaint() const { return complaint_->text(); }

void Window::complain(const QString& message) {
  constexpr int kMostLines = 10;
  QStringList lines = message.left(3000).split('\n');
  if (lines.size() > kMostLines) lines = lines.mid(0, kMostLines) << "…";
  complaint_->setText(lines.join('\n'));
  banner_->setVisible(!message.isEmpty());
}

void Window::find() {
  if (views_ == nullptr) return;
  if (auto* field = views_->currentWidget()->findChild<QWidget*>("search")) field->setFocus();
}

void Window::export_table() {
  const auto* table = dynamic_cast<Table*>(focusWidget());
  if (views_ != nullptr && (table == nullptr || !table->isVisible()))
    table = first_table_in(views_->currentWidget());
  if (table == nullptr) return complain("This view has no table to export.");
  const QByteArray csv = table->csv().toUtf8();
  try {
    if (const QString path = ask_to_save(this, "csv"); !path.isEmpty()) save_file(path, csv);
  } catch (const std::runtime_error& error) {
    complain(error.what());
  }
}

void Window::dragEnterEvent(QDragEnterEvent* event) {
  event->setAccepted(event->mimeData()->urls().value(0).isLocalFile());
}

void Window::dropEvent(QDropEvent* event) {
  // A move would have the source delete the file.
  event->setDropAction(Qt::CopyAction);
  event->accept();
  open(event->mimeData()->urls().value(0).toLocalFile());
}

void Window::closeEvent(QCloseEvent* /*event*/) {
  QSettings().setValue("layout/window", saveGeometry());
}

}  // namespace ingot::gui
