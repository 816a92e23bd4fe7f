// The pages of the window. Each lives no longer than the session that it is given.
#pragma once

#include <QWidget>

#include "gui/session.h"

namespace ingot::gui {

QWidget* make_overview(Session& session);
QWidget* make_model_view(Session& session);
/// The part of that which draws, with room for something beside it.
QWidget* make_model_graph(Session& session, QWidget* beside);
QWidget* make_graph_view(Session& session);
QWidget* make_kernels_view(Session& session);
QWidget* make_profile_view(Session& session);
QWidget* make_memory_view(Session& session);
QWidget* make_compare_view(Session& session);
/// For the target and the shapes.
QWidget* make_setup_bar(Session& session);

QWidget* make_cache_view(Session& session, const QJsonObject& report);
QWidget* make_trace_view(Session& session, const QJsonObject& listing);

/// These two are slow, and throw for a file that they cannot use.
QJsonObject describe_cache(const QString& path);
QJsonObject list_trace(const QString& path);

}  // namespace ingot::gui
