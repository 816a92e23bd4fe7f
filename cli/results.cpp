#include "cli/results.h"

#include <fmt/format.h>

#include "cli/file_sets.h"
#include "support/text.h"

namespace ingot::cli {

ResultFiles::ResultFiles(const Arguments& arguments, const Engine& engine, const Frames& frames,
                         bool is_for_many)
    : arguments_(arguments), is_for_many_(is_for_many) {
  const std::vector<Port> ports = engine.outputs();
  const auto names = transformed(ports, [](const Port& port) { return port.name; });
  for (const std::string& given : arguments.outputs) {
    const std::string name = name_in(given, names);
    if (name.empty() && ports.size() != 1) {
      wrong_usage(fmt::format("'{}' must start with an output's name and =; the outputs are: {}",
                              given, join(names)));
    }
    const Port& port = name.empty() ? ports[0] : *std::ranges::find(ports, name, &Port::name);
    Target& target =
        targets_.emplace_back(target_for(port, given.substr(name.empty() ? 0 : name.size() + 1)));
    target.frame = frame_of(frames, port.name);
    const bool is_known =
        port.shape.size() < 3 ||
        std::ranges::count(port.shape.end() - 3, port.shape.end(), INGOT_DYNAMIC) < 3;
    if (target.format && is_known) Layout::of(port, target.frame);
  }
  if (arguments.output_dir.empty()) return;
  for (const std::string& name : names)
    targets_.push_back(
        {name, arguments.output_dir + "/", (is_for_many ? "/" : "") + file_name_of(name)});
}

ResultFiles::Target ResultFiles::target_for(const Port& port, const std::string& path) const {
  const std::string extension = extension_of(os::file_name(path));
  if (is_for_many_ && (extension.empty() || is_folder(path)))
    return target_for(port, path + "/*.png");
  Target target{port.name, path, ""};
  if (extension == ".png") target.format = PictureFormat::Png;
  if (extension == ".jpg" || extension == ".jpeg") target.format = PictureFormat::Jpeg;
  if (!target.format && extension != ".npy")
    wrong_usage(fmt::format("the output '{}' must end in .png, .jpg or .npy", path));
  if (!is_for_many_) return target;
  const size_t star = path.rfind('*');
  if (star == std::string::npos) {
    wrong_usage(
        fmt::format("each input needs a file of its own, so '{}' must be a folder, or have a * for "
                    "the input's name",
                    path));
  }
  target.before = path.substr(0, star);
  target.after = path.substr(star + 1);
  return target;
}

bool ResultFiles::has_picture() const {
  return std::ranges::any_of(targets_, [](const Target& x) { return x.format.has_value(); });
}

std::string ResultFiles::path_of(const Target& target, const std::string& member) const {
  return target.before + (is_for_many_ ? stem_of(member) : "") + target.after;
}

Paths ResultFiles::paths(const std::string& member) const {
  return transformed(targets_, [&](const Target& target) { return path_of(target, member); });
}

Picture ResultFiles::picture_for(const Target& target, const TensorView& output,
                                 const Input* source, Fitter& fitter) const {
  const Layout layout = Layout::of({target.output, output.type, output.shape}, target.frame);
  if (output.size() == 0 || (output.shape.size() == 4 && output.shape[0] != 1)) {
    wrong_usage(fmt::format("the output '{}', {}, is not one picture: write it as a .npy file",
                            target.output, to_string(output.shape)));
  }
  const Picture* given = source != nullptr ? source->picture() : nullptr;
  const bool is_deep = output.type == INGOT_UINT16 ||
                       (is_float(output.type) && given != nullptr && given->type != INGOT_UINT8);
  Picture picture =
      to_picture(output, layout, arguments_.pictures.output_range,
                 is_deep && target.format == PictureFormat::Png ? INGOT_UINT16 : INGOT_UINT8);
  // A mask or a depth map is no version of its source.
  if (given == nullptr || picture.colors < std::min<int64_t>(source->layout().channels, 3))
    return picture;
  if (picture.colors == given->colors) picture.profile = given->profile;
  if (given->bands == given->colors || picture.bands > picture.colors) return picture;
  const Picture alpha = alpha_of(*given);
  const bool has_its_size = alpha.height == picture.height && alpha.width == picture.width;
  return with_alpha(
      picture,
      has_its_size ? alpha : fitter.resized(alpha, {picture.height, picture.width}, "fit=stretch"));
}

std::vector<std::string> ResultFiles::write(const std::string& member, const NamedViews& outputs,
                                            const Input* source, Fitter& fitter) const {
  const std::map<std::string, TensorView> by_name(outputs.begin(), outputs.end());
  std::vector<std::string> losses;
  OutputFiles files;
  for (const Target& target : targets_) {
    const std::string path = path_of(target, member);
    const TensorView& output = by_name.at(target.output);
    if (!target.format) {
      files.add(path, to_npy(output));
      continue;
    }
    Picture picture = picture_for(target, output, source, fitter);
    if (target.format == PictureFormat::Jpeg && picture.bands > picture.colors) {
      picture = without_alpha(picture);
      losses.push_back(path + " has no alpha, which only a PNG can hold");
    }
    files.add(path, encode_picture(path, picture, *target.format));
  }
  files.commit();
  return losses;
}

}  // namespace ingot::cli
