// An engine or a model on disk, and the library's slow calls about it. Safe on any thread.
#pragma once

#include "gui/facts.h"
#include "ingot/core.hpp"

namespace ingot::gui {

enum class FileKind : uint8_t { Engine, Model, Profile, Cache, Trace };

/// By its first bytes. What is nothing else is taken for an engine.
FileKind kind_of(const QString& path);

/// What a plan or a run is for.
struct Setup {
  QString target = "sm_89";
  QMap<QString, QString> shapes{};
  bool trusts_plugins = false;
};

class EngineFile {
 public:
  /// It builds a model. It does not read an engine's weights.
  explicit EngineFile(const QString& path);

  [[nodiscard]] const Facts& facts() const { return facts_; }
  [[nodiscard]] bool is_model() const { return is_model_; }

  [[nodiscard]] Plan plan(const Setup& setup) const;
  /// With made-up inputs.
  [[nodiscard]] Plan profile(const Setup& setup, const QString& device) const;
  [[nodiscard]] Array weight(int index) const;
  struct Obstacles {
    QStringList damage;
    QStringList others;  ///< What would keep it from running on a GPU here.
  };
  [[nodiscard]] Obstacles obstacles(bool reads_weights) const;

 private:
  std::string path_;
  bool is_model_;
  Engine outline_;
  Facts facts_;
};

}  // namespace ingot::gui
