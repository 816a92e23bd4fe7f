// A graph as the inspector shows it: a model's nodes, an engine's nodes or a plan's kernels, within
// scopes that fold.
#pragma once

#include <QSet>

#include "gui/facts.h"
#include "gui/model_facts.h"

namespace ingot::gui {

struct Item {
  QString kind;
  QString title;
  QString caption;
  QString type;
  QStringList origins{};
  QList<int> sources{};  ///< Other items.
  QStringList
      scopes{};       ///< From the outermost on. Each one's key starts with that of the one before.
  int subgraphs = 0;  ///< How many of those are branches and loops, and not names.
  int node = -1;      ///< The one that it stands for, or else its kernel.
  int kernel = -1;
  int model_node = -1;  ///< Or else the model's own.
};

/// Each item comes after its sources.
using Outline = QList<Item>;
using Scopes = QSet<QString>;

/// Constants are left out: they show with the nodes that read them.
Outline outline_of(const EngineFacts& engine);
Outline outline_of(const ModelFacts& model);
Outline outline_of(const PlanFacts& plan, const EngineFacts& engine);

/// The last part of a scope's key.
QString title_of(const QString& scope);
/// Those of this depth, counting from 0, and deeper.
Scopes scopes_from(const Outline& outline, int depth);
/// As few as leave a graph that can be taken in.
Scopes usual_folds(const Outline& outline);

/// An item, or a scope that is folded.
struct Group {
  QList<int> items;
  QString scope{};       ///< Empty for an item.
  QStringList within{};  ///< The subgraphs around it.
  QList<int> sources{};  ///< Other groups.
};

QList<Group> fold(const Outline& outline, const Scopes& folded);

}  // namespace ingot::gui
