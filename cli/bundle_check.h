// Tries a bundle as its app will: through the bundle's own library, with nothing but its files.
#pragma once

#include "ingot/core.hpp"

namespace ingot::cli {

struct Bundle {
  std::string folder;
  std::string library;  ///< This and the rest are names within the folder.
  std::vector<std::string> engines{};
  std::string cache{};
  std::vector<std::string> targets{};  ///< Of the cache.
  bool has_nvrtc = false;
  bool has_cpu = false;
};

struct Trial {
  std::string engine;
  /// Empty if the bundle is for no device of this machine's. The engine was then only opened.
  std::string device;
  bool has_run = false;  ///< Or else it was only loaded, since its inputs cannot be made up.
};

/// Fails if an engine does not work.
std::vector<Trial> try_bundle(const Bundle& bundle, const Options& of_runtime,
                              const Options& of_loading);

}  // namespace ingot::cli
