// All that is known of what is selected in the graph.
#pragma once

#include <QTextBrowser>

#include "gui/charts.h"
#include "gui/diagram.h"
#include "gui/session.h"
#include "gui/widgets.h"

namespace ingot::gui {

class Details : public QWidget {
 public:
  explicit Details(Session& session);

  /// `plan` is the one that the outline shows, if any.
  void show_box(const Box& box, const Outline& outline, const Plan& plan);
  void show_nothing();

 private:
  /// `item` is the first in the box.
  [[nodiscard]] QList<int> weights_in(const Box& box, const Item& item) const;
  void offer_weights(const QList<int>& weights);
  void measure_weight();

  Session& session_;
  QTextBrowser* facts_ = new QTextBrowser;
  QComboBox* weight_ = choice("weight", {}, [this] { measure_weight(); });
  QLabel* statistics_ = paragraph("statistics");
  Histogram* histogram_ = new Histogram("histogram");
  Task measuring_;
};

/// Of the profile's kernels that do the work of these source nodes.
class Timings {
 public:
  explicit Timings(Plan profile);
  [[nodiscard]] double of(const QStringList& origins) const;

 private:
  Plan profile_;
  QMultiHash<QString, int> kernels_;
};

}  // namespace ingot::gui
