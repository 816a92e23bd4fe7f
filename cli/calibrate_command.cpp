// `ingot build --calibrate`.
#include <fmt/format.h>

#include "cli/commands.h"
#include "cli/file_sets.h"
#include "cli/reports.h"
#include "ingot/pictures.hpp"

namespace ingot::cli {
namespace {

/// A file is the only input, or else a .npz with each input.
Inputs read_sample(const std::string& path, const std::vector<Port>& ports, const Frames& frames) {
  if (ports.size() > 1 && extension_of(path) != ".npz")
    bad_file(path,
             "the model has several inputs, so each sample must be a .npz file with all of them");
  return transformed(ports, [&](const Port& port) {
    if (ports.size() == 1) return read_input(path, port, frame_of(frames, port.name));
    return Input{port, {}, path, converted(Npz(path).read(port.name), port, path)};
  });
}

/// The inputs of the engine that is to be built.
Engine outline_engine(const Builder& builder, Options options) {
  std::erase_if(options,
                [](const auto& x) { return x.first != "input_frame" && x.first != "input_type"; });
  return builder.build(options + Options{{"strip_weights", "true"}});
}

}  // namespace

ExitCode build_calibrated(const Arguments& arguments, const Builder& builder, ProgressBar& bar) {
  const Paths files =
      is_file_set(arguments.samples) ? files_in_set(arguments.samples) : Paths{arguments.samples};
  refuse_overwrites(files, {arguments.output});
  const Engine outline = outline_engine(builder, arguments.building);
  const Frames frames = frames_of(outline).inputs;
  const auto checked = [&](size_t index) {
    Inputs inputs = read_sample(files[index], outline.inputs(), frames);
    check_picture_flags(inputs, arguments.pictures);
    for (const Input& input : inputs) check_shape(input, outline);
    return inputs;
  };
  for (size_t i = 0; i < files.size(); ++i) {
    bar.show("read", static_cast<int64_t>(i), std::ssize(files));
    checked(i);
  }

  // Each trial's kernels have its scales in them, and so are of no later use.
  Fitter fitter(Options{{"cache", ""}, {"tf32", "false"}} + arguments.runtime);
  Recent<size_t, NamedArrays> recent(8);
  const auto sample_at = [&](size_t index) {
    if (const NamedArrays* known = recent.find(index)) return *known;
    return recent[index] = transformed(checked(index), [&](Input input) {
             fit(input, arguments.pictures, fitter);
             return std::pair(input.port.name, tensor_of(input, arguments.pictures));
           });
  };
  const auto [engine, report] = calibrate(fitter.runtime(), builder, {files.size(), sample_at},
                                          arguments.building + arguments.settings, bar.callback());
  engine.save(arguments.output);
  print_build(arguments, engine.describe(), report);
  return kDone;
}

}  // namespace ingot::cli
