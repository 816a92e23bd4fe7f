// Finding a tensor for each of an engine's inputs.
#pragma once

#include "cli/arguments.h"
#include "cli/outline.h"
#include "cli/tensor_files.h"

namespace ingot::cli {

using NamedArrays = std::vector<std::pair<std::string, Array>>;
using Inputs = std::vector<Input>;

/// The name in NAME=VALUE, or an empty one. Either side may hold an equals sign, so `names` decide.
std::string name_in(const std::string& pair, const std::vector<std::string>& names);

/// Such as 1x3x224x224.
Shape parse_shape(const std::string& given);
/// Seeded values that any model can take. Integers are 1, which is a token, a position and a mask.
Array invent_input(const Port& port);

/// By the port's name.
using Frames = std::map<std::string, Frame>;
struct EngineFrames {
  Frames inputs;
  Frames outputs;
};
EngineFrames frames_of(const Engine& engine);
std::optional<Frame> frame_of(const Frames& frames, const std::string& port);

/// The tensors that --input and --input-dir give to a model or an engine.
class GivenInputs {
 public:
  /// Fails if one is for what an engine holds as a constant.
  explicit GivenInputs(const Arguments& arguments);

  /// The options with which a model obeys the files for its inputs that have an initializer.
  [[nodiscard]] Options overrides();
  /// The files of the one input that is given a folder, a pattern or several files. None if there
  /// is no such input. `gather` then leaves that input to `read_member`.
  [[nodiscard]] Paths expand(const Engine& engine);
  /// With `may_invent`, an input needs no file.
  [[nodiscard]] Inputs gather(const Engine& engine, bool may_invent);
  [[nodiscard]] Input read_member(const std::string& path) const;
  /// Once the inputs are gathered.
  [[nodiscard]] const Frames& output_frames() const { return frames_.outputs; }
  /// Those of the model or the engine, and those that have been read for it.
  [[nodiscard]] const Paths& files() const { return outline_.files; }

 private:
  [[nodiscard]] std::optional<std::string> value_for(const std::string& name,
                                                     const std::vector<std::string>& pairs) const;
  [[nodiscard]] bool has(const std::string& name) const;
  /// Gives a name to each file that has none, and checks the names of the others.
  void name_files(const std::vector<Port>& ports);
  /// Of its own file, or else from the folder.
  [[nodiscard]] Input read(Port port, const std::optional<std::string>& own) const;
  Input read(const Port& port);

  const Arguments& arguments_;
  std::vector<std::string> pairs_;  ///< Each is NAME=FILE.
  Outline outline_;
  EngineFrames frames_;
  std::optional<Port> expanded_;
  std::optional<TensorFolder> folder_;
  std::vector<std::string> names_;  ///< That a NAME=VALUE may start with.
  std::vector<std::string> fixed_;  ///< The inputs whose files have become constants.
};

}  // namespace ingot::cli
