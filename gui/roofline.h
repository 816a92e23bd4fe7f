#pragma once

#include "gui/charts.h"
#include "gui/session.h"

namespace ingot::gui {

/// Each timed kernel's rate against its operations for a byte, under what the device can reach.
class Roofline : public Chart {
 public:
  explicit Roofline(const Session& session) : Chart("roofline"), session_(session) {}

 private:
  QList<Mark> draw(QPainter& painter) const override;
  [[nodiscard]] QString describe(int mark) const override;

  const Session& session_;
};

}  // namespace ingot::gui
