#include <QCheckBox>
#include <QDialog>
#include <QDialogButtonBox>
#include <QFormLayout>
#include <QLineEdit>
#include <QScrollArea>
#include <QSettings>

#include "gui/views.h"
#include "gui/widgets.h"
#include "gui/words.h"

namespace ingot::gui {
namespace {

class SetupBar : public QWidget {
 public:
  explicit SetupBar(Session& session) : session_(session), setup_(session.setup()) {
    QHBoxLayout* layout = row({trust_, shapes_, label("Target"), target_});
    layout->setContentsMargins(0, 0, 8, 3);
    setLayout(layout);
    target_->setCurrentIndex(
        std::max(target_->findData(QSettings().value("target", setup_.target)), 0));
    trust_->setObjectName("trust");
    trust_->setVisible(session.facts().has_plugins);
    connect(trust_, &QCheckBox::clicked, this, [this] { apply(); });
    shapes_->setVisible(!setup_.shapes.isEmpty());
    apply();
  }

 private:
  void apply() {
    setup_.target = target_->currentData().toString();
    setup_.trusts_plugins = trust_->isChecked();
    QSettings().setValue("target", setup_.target);
    QStringList shapes = setup_.shapes.values();
    shapes.removeDuplicates();
    shapes_->setText(fontMetrics().elidedText("Shapes: " + shapes.join(", "), Qt::ElideRight, 220));
    session_.set_setup(setup_);
  }

  void edit_shapes() {
    auto* dialog = new QDialog(this);
    dialog->setAttribute(Qt::WA_DeleteOnClose);
    dialog->setWindowTitle("The shapes of the inputs");
    auto* fields = new QWidget;
    auto* form = new QFormLayout(fields);
    QMap<QString, QLineEdit*> editors;
    for (const TensorFacts& input : session_.facts().inputs) {
      if (!setup_.shapes.contains(input.name)) continue;
      editors[input.name] = new QLineEdit(setup_.shapes[input.name]);
      editors[input.name]->setMinimumWidth(140);
      form->addRow(label(printable(input.name) + ' ' + input.shape_text()), editors[input.name]);
    }
    auto* area = new QScrollArea;
    area->setWidget(fields);
    area->setWidgetResizable(true);
    area->setFrameShape(QFrame::NoFrame);
    auto* buttons = new QDialogButtonBox(QDialogButtonBox::Ok | QDialogButtonBox::Cancel);
    arrange(dialog, nullptr, area);
    dialog->layout()->addWidget(buttons);
    dialog->resize((fields->sizeHint() + QSize(50, 70)).boundedTo({800, 600}));
    connect(buttons, &QDialogButtonBox::accepted, dialog, &QDialog::accept);
    connect(buttons, &QDialogButtonBox::rejected, dialog, &QDialog::reject);
    connect(dialog, &QDialog::accepted, this, [this, editors] {
      for (const auto& [name, editor] : editors.asKeyValueRange())
        setup_.shapes[name] = editor->text().remove(' ');
      apply();
    });
    dialog->open();
  }

  Session& session_;
  Setup setup_;
  QCheckBox* trust_ = new QCheckBox("Trust its plugins");
  QPushButton* shapes_ = button("", "shapes", [this] { edit_shapes(); });
  QComboBox* target_ = choice("target",
                              {{"RTX 20", "sm_75"},
                               {"RTX 30", "sm_86"},
                               {"RTX 40", "sm_89"},
                               {"RTX 50", "sm_120"},
                               {"H100", "sm_90"},
                               {"CPU", "cpu"}},
                              [this] { apply(); });
};

}  // namespace

QWidget* make_setup_bar(Session& session) { return new SetupBar(session); }

}  // namespace ingot::gui
