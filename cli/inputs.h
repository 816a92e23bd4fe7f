// Finding a tensor for each of an engine's inputs.
#pragma once

#include "cli/arguments.h"
#include "cli/outline.h"
#include "cli/tensor_files.h"

namespace ingot::cli {

using NamedArrays = std::vector<std::pair<std::string, Array>>;

/// Such as 1x3x224x224.
Shape parse_shape(const std::string& given);
/// Seeded values that any model can take. Integers are 1, which is a token, a position and a mask.
Array invent_input(const Port& port);

/// By the input's name.
using Frames = std::map<std::string, std::optional<Frame>>;
Frames input_frames(const Engine& engine);

/// The tensors that --input and --input-dir give to a model or an engine.
class GivenInputs {
 public:
  /// Fails if one is for what an engine holds as a constant.
  explicit GivenInputs(const Arguments& arguments);

  /// The options with which a model obeys the files for its inputs that have an initializer.
  [[nodiscard]] Options overrides();
  /// With `may_invent`, an input needs no file.
  [[nodiscard]] NamedArrays gather(const Engine& engine, bool may_invent);
  /// Those of the model or the engine, and those that have been read for it.
  [[nodiscard]] const Paths& files() const { return outline_.files; }

 private:
  [[nodiscard]] std::optional<std::string> value_for(const std::string& name,
                                                     const std::vector<std::string>& pairs) const;
  [[nodiscard]] bool has(const std::string& name) const;
  Array read(Port port, const std::optional<Frame>& frame = {});

  const Arguments& arguments_;
  Outline outline_;
  std::optional<TensorFolder> folder_;
  std::vector<std::string> names_;  ///< That a NAME=VALUE may start with.
  std::vector<std::string> fixed_;  ///< The inputs whose files have become constants.
};

}  // namespace ingot::cli
