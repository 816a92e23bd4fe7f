#include "gui/details.h"

#include <cmath>

#include "gui/words.h"

namespace ingot::gui {
namespace {

struct Statistics {
  QString words;
  QList<double> counts{};
  double least = HUGE_VAL;
  double most = -HUGE_VAL;
};

/// A piece at a time, since doubles would take many times the weight's own memory.
template <class Visit>
void for_each_element(const Array& array, const Visit& visit) {
  constexpr size_t kPiece = 1 << 18;
  for (size_t start = 0; start < array.size(); start += kPiece) {
    Task::check_cancelled();
    const TensorView piece(array.type, &array.bytes()[start * ingot_type_size(array.type)],
                           {static_cast<int64_t>(std::min(kPiece, array.size() - start))});
    for (const double value : Array::convert(piece, INGOT_FLOAT64).to_vector<double>())
      visit(value);
  }
}

Statistics measure(const Array& weight) {
  constexpr int kBins = 48;
  Statistics result;
  double count = 0;
  double zeros = 0;
  double mean = 0;
  double squares = 0;
  for_each_element(weight, [&](double x) {
    if (!std::isfinite(x)) return;
    result.least = std::min(result.least, x);
    result.most = std::max(result.most, x);
    zeros += x == 0 ? 1 : 0;
    const double step = x - mean;
    mean += step / ++count;
    squares += step * (x - mean);
  });
  if (count == 0) return {"It has no finite value."};
  result.counts.resize(kBins);
  const double span = result.most / 2 - result.least / 2;
  for_each_element(weight, [&](double x) {
    if (std::isfinite(x))
      ++result
            .counts[span > 0 ? std::min(static_cast<int>((x / 2 - result.least / 2) / span * kBins),
                                        kBins - 1)
                             : kBins / 2];
  });
  result.words = QString("Mean %1, deviation %2, %3% zeros")
                     .arg(mean, 0, 'g', 3)
                     .arg(std::sqrt(squares / count), 0, 'g', 3)
                     .arg(100 * zeros / count, 0, 'g', 3);
  if (const double others = static_cast<double>(weight.size()) - count; others > 0)
    result.words += QString(", %1 not finite").arg(others, 0, 'f', 0);
  return result;
}

/// The only way from a name to the pane's markup.
class Sheet {
 public:
  explicit Sheet(const QString& title) : html_("<h3>" + title.toHtmlEscaped() + "</h3>") {}

  void add(const QString& heading, const QStringList& lines) {
    constexpr int kMostLines = 40;
    if (lines.join("").isEmpty()) return;
    html_ += "<p><span style='color:#8a919e'>" + heading + "</span>";
    for (const QString& line : lines.mid(0, kMostLines))
      html_ += "<br>" + printable(line.left(1000)).toHtmlEscaped();
    html_ += lines.size() > kMostLines
                 ? QString("<br>and %1 more</p>").arg(lines.size() - kMostLines)
                 : "</p>";
  }
  void add(const QString& heading, const QString& line) { add(heading, QStringList{line}); }

  [[nodiscard]] const QString& html() const { return html_; }

 private:
  QString html_;
};

QString typed_shape(const TensorFacts& tensor) { return tensor.type + ' ' + tensor.shape_text(); }

void add_model_node(Sheet& sheet, const ModelNode& node, const ModelFacts& model) {
  const auto typed = [&](QStringList names) {
    for (QString& name : names) {
      if (name.isEmpty()) name = "(left out)";
      if (model.types.contains(name)) name += ": " + model.types[name];
    }
    return names;
  };
  sheet.add("Does not build", node.obstacles);
  sheet.add("Attributes", node.attributes);
  sheet.add("Inputs", typed(node.inputs));
  sheet.add("Outputs", typed(node.outputs));
}

}  // namespace

Timings::Timings(Plan profile) : profile_(std::move(profile)) {
  for (int i = 0; profile_ && i < profile_->kernels.size(); ++i) {
    for (const QString& name : profile_->kernels[i].origins) kernels_.insert(name, i);
  }
}

double Timings::of(const QStringList& origins) const {
  // A node that many kernels compute again is not what they spend their time on.
  constexpr int kMostSharers = 3;
  QSet<int> kernels;
  for (const QString& name : origins) {
    if (const QList<int> found = kernels_.values(name); found.size() <= kMostSharers)
      kernels += QSet<int>(found.begin(), found.end());
  }
  double time = 0;
  for (const int i : kernels) time += profile_->kernels[i].us;
  return time;
}

Details::Details(Session& session) : session_(session) {
  facts_->setObjectName("details");
  facts_->setWordWrapMode(QTextOption::WrapAtWordBoundaryOrAnywhere);
  facts_->document()->setDocumentMargin(8);
  weight_->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Fixed);
  histogram_->setFixedHeight(130);
  arrange(this, nullptr, facts_);
  layout()->setContentsMargins(0, 0, 0, 0);
  for (QWidget* part : std::initializer_list<QWidget*>{weight_, statistics_, histogram_})
    layout()->addWidget(part);
  measuring_.failed.listen([this](const QString& message) { statistics_->setText(message); });
  show_nothing();
}

void Details::show_nothing() {
  facts_->setHtml(
      "<p style='color:#8a919e'>Click a box to see what it does. Double-click a scope to unfold "
      "it, or a node to fold its scope.</p>"
      "<p style='color:#8a919e'>Drag or scroll to move. Ctrl and the wheel zoom, and F shows the "
      "whole.</p>");
  offer_weights({});
}

void Details::show_box(const Box& box, const Outline& outline, const Plan& plan) {
  const Item& item = outline.at(box.group.items.first());
  Sheet sheet(box.group.scope.isEmpty() ? item.title : title_of(box.group.scope));
  if (!box.group.scope.isEmpty()) {
    sheet.add("Scope", QString(box.group.scope).replace('\n', '/'));
    sheet.add("Holds", box.caption);
  } else if (item.kernel >= 0) {
    const KernelFacts& kernel = plan->kernels.at(item.kernel);
    sheet.add("Precision", kernel.precision);
    sheet.add("Tile", kernel.tactic);
    sheet.add("Work", count_text(kernel.flops) + " operations, " + bytes_text(kernel.bytes));
    QStringList results;
    for (const int buffer : kernel.writes) results << typed_shape(plan->buffers.at(buffer).tensor);
    sheet.add("Writes", results);
  } else if (item.model_node >= 0) {
    add_model_node(sheet, session_.model()->nodes.at(item.model_node), *session_.model());
  } else if (item.node < 0) {
    sheet.add("Type", item.caption);
  } else {
    const EngineFacts& engine = session_.facts();
    const NodeFacts node = engine.nodes[item.node];
    QStringList inputs;
    for (const int id : node.inputs)
      inputs << typed_shape(engine.nodes[id].result) +
                    (engine.nodes[id].is_constant ? ", constant" : "");
    sheet.add("Operation", node.text);
    sheet.add("Inputs", inputs);
    sheet.add("Result", typed_shape(node.result));
  }
  if (const double time = Timings(session_.profile()).of(box.origins); time > 0)
    sheet.add("Time of its kernels", time_text(time));
  sheet.add("Source nodes", box.origins);
  facts_->setHtml(sheet.html());
  offer_weights(session_.file() ? weights_in(box, item) : QList<int>());
}

QList<int> Details::weights_in(const Box& box, const Item& item) const {
  const EngineFacts& engine = session_.facts();
  const QSet<QString> origins(box.origins.begin(), box.origins.end());
  QList<int> weights;
  for (const NodeFacts& node : engine.nodes) {
    const bool is_shown = box.group.items.size() == 1 && item.node >= 0
                              ? node.result.node == item.node
                              : std::ranges::any_of(node.origins, [&](const QString& name) {
                                  return origins.contains(name);
                                });
    if (is_shown) weights += engine.weights_of(node.result.node);
  }
  return weights;
}

void Details::offer_weights(const QList<int>& weights) {
  constexpr int kMostOffered = 200;
  weight_->clear();
  for (const int i : weights) {
    if (weight_->count() < kMostOffered && weight_->findData(i) < 0)
      weight_->addItem(printable(session_.facts().weights.at(i).name), i);
  }
  for (QWidget* part : std::initializer_list<QWidget*>{weight_, statistics_, histogram_})
    part->setVisible(!weights.isEmpty());
  weights.isEmpty() ? measuring_.cancel() : measure_weight();
}

void Details::measure_weight() {
  const int index = weight_->currentData().toInt();
  const TensorFacts& weight = session_.facts().weights.at(index);
  const QString outline = typed_shape(weight) + ", " + bytes_text(weight.bytes) + '\n';
  statistics_->setText(outline);
  histogram_->set_counts({}, 0, 0);
  measuring_.start([this, file = session_.file(), index, outline] {
    return [this, outline, statistics = measure(file->weight(index))] {
      statistics_->setText(outline + statistics.words);
      histogram_->set_counts(statistics.counts, statistics.least, statistics.most);
    };
  });
}

}  // namespace ingot::gui
