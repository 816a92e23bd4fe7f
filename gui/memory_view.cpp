#include <QPainter>

#include "gui/charts.h"
#include "gui/table.h"
#include "gui/theme.h"
#include "gui/views.h"
#include "gui/widgets.h"
#include "gui/words.h"

namespace ingot::gui {
namespace {

/// A buffer in the arena, and the first kernel that has it.
struct Tenant {
  BufferFacts buffer;
  KernelFacts kernel;
};

struct Arena {
  Arena() = default;

  explicit Arena(const PlanFacts& plan) : bytes(plan.arena_bytes), live(plan.kernels.size()) {
    for (const BufferFacts& buffer : plan.buffers) {
      if (buffer.space != "arena" && buffer.space != "workspace") continue;
      tenants << Tenant{buffer, plan.kernels.at(buffer.first)};
      for (int i = buffer.first; i <= buffer.last; ++i) live[i] += buffer.tensor.bytes;
    }
    peak = static_cast<int>(std::ranges::max_element(live) - live.begin());
  }

  double bytes = 0;
  QList<double> live;  ///< During each kernel.
  QList<Tenant> tenants;
  int peak = 0;
};

class ArenaChart : public Chart {
 public:
  ArenaChart(const Session& session, const Arena& arena)
      : Chart("arena"), session_(session), arena_(arena) {}

 private:
  QList<Mark> draw(QPainter& painter) const override {
    if (arena_.tenants.isEmpty() || arena_.bytes <= 0) {
      say(painter, "No kernel leaves anything in working memory");
      return {};
    }
    const int line = fontMetrics().height();
    const QRectF plot = rect().adjusted(5 * line, 2 * line, -line, -2 * line);
    const double pitch = plot.width() / static_cast<double>(arena_.live.size());
    const auto level = [&](double offset) {
      return plot.bottom() - offset / arena_.bytes * plot.height();
    };
    for (const double share : {0.0, 0.25, 0.5, 0.75, 1.0}) {
      const double y = level(share * arena_.bytes);
      painter.setPen(faint());
      painter.drawLine(QPointF(plot.left(), y), QPointF(plot.right(), y));
      painter.setPen(dim());
      painter.drawText(QRectF(0, y - line / 2.0, plot.left() - 6, line), Qt::AlignRight,
                       bytes_text(share * arena_.bytes));
    }
    const QRectF foot(plot.left(), plot.bottom() + 5, plot.width(), line);
    painter.drawText(foot, Qt::AlignLeft, "0");
    painter.drawText(foot, Qt::AlignHCenter, "Kernels, in their order");
    painter.drawText(foot, Qt::AlignRight, QString::number(arena_.live.size() - 1));

    QList<Mark> marks;
    for (const auto& [buffer, kernel] : arena_.tenants) {
      const double tall = std::max(level(0) - level(buffer.tensor.bytes), 2.0);
      const QRectF area(plot.left() + buffer.first * pitch, level(buffer.offset) - tall,
                        (buffer.last - buffer.first + 1) * pitch, tall);
      const bool is_selected = session_.is_selected(kernel.origins);
      const bool has_room = area.width() > 4 && area.height() > 4;
      painter.setPen(is_selected ? QPen(palette().text(), 2)
                     : has_room  ? QPen(palette().base(), 1)
                                 : QPen(Qt::NoPen));
      painter.setBrush(mixed(colour_of(buffer.space == "arena" ? kernel.family : ""),
                             palette().base().color(), is_selected ? 0 : 0.25));
      painter.drawRect(area);
      marks << Mark{static_cast<int>(marks.size()), area};
    }
    const double x = plot.left() + (arena_.peak + 0.5) * pitch;
    painter.setPen(QPen(heat(1), 1.5, Qt::DashLine));
    painter.drawLine(QPointF(x, plot.top() - 6), QPointF(x, plot.bottom()));
    painter.drawText(QRectF(std::min(x - 80, width() - 160.0), plot.top() - line - 8, 160, line),
                     Qt::AlignCenter, "Peak: " + bytes_text(arena_.live[arena_.peak]));
    return marks;
  }

  [[nodiscard]] QString describe(int mark) const override {
    const auto [buffer, kernel] = arena_.tenants.value(mark);
    return bytes_text(buffer.tensor.bytes) + ", " + buffer.tensor.type + ' ' +
           buffer.tensor.shape_text() + '\n' + names_text(kernel.origins);
  }

  const Session& session_;
  const Arena& arena_;
};

class MemoryView : public QWidget {
 public:
  explicit MemoryView(Session& session) : session_(session) {
    arrange(this, row({status_, filter_for(table_)}),
            split("memory", Qt::Vertical, {{chart_, 3}, {table_, 2}}));
    session.planned.listen([this] { fill(); });
    session.selected.listen([this] { follow_selection(); });
    const auto select = [this](int i) { session_.select(arena_.tenants.value(i).kernel.origins); };
    table_->picked.listen(select);
    chart_->picked.listen(select);
  }

 private:
  void fill() {
    arena_ = session_.plan() ? Arena(*session_.plan()) : Arena();
    QList<Row> rows;
    for (const auto& [x, kernel] : arena_.tenants) {
      const bool is_result = x.space == "arena";
      rows << Row{{x.tensor.bytes, bytes_text},
                  x.offset,
                  static_cast<double>(x.first),
                  static_cast<double>(x.last),
                  is_result ? x.tensor.type + ' ' + x.tensor.shape_text() : "workspace",
                  marked(kernel.family),
                  listed(kernel.origins)};
    }
    table_->set_rows(rows);
    status_->setText(rows.isEmpty()
                         ? QString()
                         : counted(rows.size(), "buffer") + " share " + bytes_text(arena_.bytes) +
                               ". The peak is " + bytes_text(arena_.live[arena_.peak]) +
                               ", during kernel " + QString::number(arena_.peak) + '.');
    follow_selection();
  }

  void follow_selection() {
    table_->show_selection(
        [&](int i) { return session_.is_selected(arena_.tenants[i].kernel.origins); });
    chart_->update();
  }

  Session& session_;
  Arena arena_;
  ArenaChart* chart_ = new ArenaChart(session_, arena_);
  Table* table_ = new Table(
      "buffers", {"Size", "Offset", "From", "To", "Holds", "Written by", "Source nodes"}, 6);
  QLabel* status_ = paragraph("memory_status");
};

}  // namespace

QWidget* make_memory_view(Session& session) { return new MemoryView(session); }

}  // namespace ingot::gui
