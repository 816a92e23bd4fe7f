#include <QProgressBar>

#include "gui/roofline.h"
#include "gui/table.h"
#include "gui/theme.h"
#include "gui/views.h"
#include "gui/widgets.h"
#include "gui/words.h"

namespace ingot::gui {
namespace {

class ProfileView : public QWidget {
 public:
  explicit ProfileView(Session& session) : session_(session) {
    QPushButton* load = button("Load…", "load_profile", [this] { load_profile(); });
    arrange(this, row({device_, run_, load, progress_, cancel_, status_, filter_for(table_)}),
            split("profile", Qt::Vertical, {{table_, 1}, {roofline_, 1}}));
    progress_->setFixedWidth(200);
    device_->setVisible(session.file() != nullptr);
    run_->setVisible(session.file() != nullptr);
    show_running(false);
    status_->setText(
        "Time each kernel here, or load what `ingot bench --per-kernel --json` printed elsewhere.");

    session.watch(running_);
    running_.failed.listen([this](const QString&) { show_running(false); });
    running_.progressed.listen([this](const QString& stage, int64_t done, int64_t total) {
      constexpr int kSteps = 1000;
      progress_->setFormat(stage);
      progress_->setRange(0, kSteps);
      progress_->setValue(total > 0 ? static_cast<int>(kSteps * done / total) : 0);
    });
    session.profiled.listen([this] { fill(); });
    session.selected.listen([this] { follow_selection(); });
    const auto select = [this](int i) {
      session_.select(session_.profile()->kernels.value(i).origins);
    };
    table_->picked.listen(select);
    roofline_->picked.listen(select);
  }

 private:
  void show_running(bool is_running) {
    run_->setEnabled(!is_running);
    progress_->setRange(0, 0);
    progress_->setVisible(is_running);
    cancel_->setVisible(is_running);
  }

  void obtain(const std::function<Plan()>& make) {
    session_.complained("");
    show_running(true);
    running_.start([this, make] {
      return [this, profile = make()] {
        show_running(false);
        session_.set_profile(profile);
      };
    });
  }

  void run_profile() {
    obtain([file = session_.file(), setup = session_.setup(),
            device = device_->currentData().toString()] { return file->profile(setup, device); });
  }

  void load_profile() {
    if (const QString path = ask_to_open(this, "Profiles (*.json)"); !path.isEmpty())
      obtain([path] { return read_profile(path); });
  }

  void fill() {
    const PlanFacts& profile = *session_.profile();
    const double total = profile.total(&KernelFacts::us);
    double longest = 0;
    for (const KernelFacts& kernel : profile.kernels) longest = std::max(longest, kernel.us);
    const auto percent = +[](double share) { return QString::number(share, 'f', 1) + '%'; };
    QList<Row> rows;
    for (const KernelFacts& x : profile.kernels) {
      const auto rate = [&](double amount, QString (*format)(double)) {
        return x.us > 0 ? Cell(amount / x.us * 1e6, format) : Cell();
      };
      Cell time(x.us, time_text);
      time.bar = longest > 0 ? x.us / longest : 0;
      time.colour = colour_of(x.family);
      rows << Row{static_cast<double>(rows.size()),
                  marked(x.family),
                  x.precision,
                  x.name,
                  time,
                  {100 * x.us / total, percent},
                  x.floor_us > 0 ? Cell(x.floor_us, time_text) : Cell(),
                  rate(x.flops, count_text),
                  rate(x.bytes, bytes_text),
                  listed(x.origins)};
    }
    table_->set_rows(rows);
    table_->setColumnHidden(2, profile.buffers.isEmpty());
    table_->setColumnHidden(6, profile.total(&KernelFacts::floor_us) == 0);
    status_->setText(time_text(1000 * profile.median_ms) + " on " + profile.hardware +
                     ". One by one, its " + counted(profile.kernels.size(), "kernel") + " take " +
                     time_text(total) + '.');
    follow_selection();
  }

  void follow_selection() {
    table_->show_selection(
        [&](int i) { return session_.is_selected(session_.profile()->kernels[i].origins); });
    roofline_->update();
  }

  Session& session_;
  Table* table_ = new Table("times",
                            {"#", "Kind", "Precision", "Kernel", "Time", "Share", "Floor", "Ops/s",
                             "Bytes/s", "Source nodes"},
                            9);
  Roofline* roofline_ = new Roofline(session_);
  QComboBox* device_ =
      choice("device", {{"GPU, or else CPU", "auto"}, {"GPU", "cuda"}, {"CPU", "cpu"}});
  QPushButton* run_ = button("Run", "run", [this] { run_profile(); });
  QPushButton* cancel_ = button("Cancel", "cancel", [this] {
    running_.cancel();
    show_running(false);
  });
  QProgressBar* progress_ = new QProgressBar;
  QLabel* status_ = paragraph("profile_status");
  Task running_;
};

}  // namespace

QWidget* make_profile_view(Session& session) { return new ProfileView(session); }

}  // namespace ingot::gui
