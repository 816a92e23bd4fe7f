// A session's options for this provider. docs/onnxruntime.md lists them.
#pragma once

#include <set>

#include "integrations/onnxruntime/boundary.h"

namespace ingot::ort {

/// Whether and where the session writes a model whose EPContext nodes hold engines.
struct ContextModel {
  bool is_written = false;
  bool embeds_engines = false;
  std::string path;  ///< It also tells where the engines lie of a model that comes from memory.
  std::string node_prefix;
};

struct Settings {
  /// `device` is the one that the session was given, by Ingot's name for it.
  Settings(const OrtSessionOptions& session, const std::string& device);

  /// For an engine with these inputs. It takes the profiles that cover its dynamic ones.
  [[nodiscard]] Options building_for(const std::vector<Port>& inputs) const;

  Options runtime;
  Options building;
  Options loading;
  Options context;
  std::optional<void*> stream;
  std::set<std::string> excluded_operators;
  /// For each input, LEAST:USUAL:MOST in each profile.
  std::map<std::string, std::vector<std::string>> ranges;
  ContextModel context_model;
};

}  // namespace ingot::ort
