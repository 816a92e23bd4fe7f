// The files that `run` writes: those of --output and of --output-dir.
#pragma once

#include "cli/fitting.h"

namespace ingot::cli {

using NamedViews = std::vector<std::pair<std::string, TensorView>>;

class ResultFiles {
 public:
  /// With `is_for_many`, each file of a folder or a pattern has results of its own.
  ResultFiles(const Arguments& arguments, const Engine& engine, const Frames& frames,
              bool is_for_many);

  [[nodiscard]] bool has_picture() const;
  /// `member` is the file whose results they are, of many.
  [[nodiscard]] Paths paths(const std::string& member) const;
  /// Pictures keep what they can of `source`, which may be null. Gives sentences on what they lost.
  std::vector<std::string> write(const std::string& member, const NamedViews& outputs,
                                 const Input* source, Fitter& fitter) const;

 private:
  struct Target {
    std::string output;
    std::string before;  ///< The path, or of many, what comes before a member's stem.
    std::string after;
    std::optional<PictureFormat> format{};  ///< Else it is a .npy file.
    std::optional<Frame> frame{};
  };

  [[nodiscard]] Target target_for(const Port& port, const std::string& path) const;
  [[nodiscard]] std::string path_of(const Target& target, const std::string& member) const;
  Picture picture_for(const Target& target, const TensorView& output, const Input* source,
                      Fitter& fitter) const;

  const Arguments& arguments_;
  bool is_for_many_;
  std::vector<Target> targets_;
};

}  // namespace ingot::cli
