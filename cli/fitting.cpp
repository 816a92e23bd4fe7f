#include "cli/fitting.h"

#include <fmt/format.h>

#include <cmath>

#include "support/json.h"

#include "ingot/builder.hpp"
#include "support/text.h"

namespace ingot::cli {
namespace {

Normalization normalization_of(const PictureArguments& flags) {
  return {flags.scale, flags.mean, flags.deviation};
}

Engine fitting_engine(const Picture& picture, const PictureSize& size, const std::string& words) {
  const std::string format = fmt::format("{},{}", ingot_type_name(picture.type),
                                         picture.bands == 1   ? "gray"
                                         : picture.bands == 3 ? "rgb"
                                                              : "rgba");
  Builder builder;
  builder.output("y", builder.input("x", INGOT_FLOAT32, {1, picture.bands, size[0], size[1]}));
  return builder.build(
      {{"input_frame", "x=" + format + "," + words}, {"output_frame", "y=" + format}});
}

PictureSize fixed_size(const Input& input) {
  const size_t axis = input.layout().row_axis;
  return {input.port.shape[axis], input.port.shape[axis + 1]};
}

/// With the names of its dynamic sizes.
std::string declared_shape(const Engine& engine, const std::string& input) {
  const Json ports = Json::parse(engine.describe())["inputs"];
  const auto port = std::ranges::find_if(ports, [&](const Json& x) { return x["name"] == input; });
  if (port == ports.end()) return "";
  return join(transformed(port->at("shape"), [](const Json& size) {
    return size.is_string() ? size.get<std::string>() : size.dump();
  }));
}

void check_normalization(const Input& input, const Normalization& normalization) {
  if (input.frame || !is_float(input.port.type)) {
    wrong_usage(fmt::format("the input '{}' takes plain pixels, and so no --mean, --std or --scale",
                            input.port.name));
  }
  for (const std::vector<double>& list : {normalization.mean, normalization.deviation}) {
    if (list.size() == 1 || std::ssize(list) == input.layout().channels) continue;
    wrong_usage(
        fmt::format("--mean and --std need one number, or one for each of the {} channels of '{}'",
                    input.layout().channels, input.port.name));
  }
  const auto numbers = concatenated(concatenated(normalization.mean, normalization.deviation),
                                    {normalization.scale});
  if (contains(normalization.deviation, 0) ||
      !std::ranges::all_of(numbers, [](double x) { return std::isfinite(x); }))
    wrong_usage("--mean, --std and --scale must be finite, and --std not zero");
}

}  // namespace

const Runtime& Fitter::runtime() { return runtime_ ? *runtime_ : runtime_.emplace(options_); }

Picture Fitter::resized(const Picture& picture, const PictureSize& size, const std::string& words) {
  const std::string key =
      fmt::format("{} {} {} {}", picture.type, picture.bands, join(size), words);
  std::optional<Context>& context = contexts_[key];
  if (!context) {
    context.emplace(runtime().load(fitting_engine(picture, size, words)));
    context->configure({{"specialize", "none"}, {"graphs", "false"}});
  }
  context->set_input(
      "x",
      {picture.type, picture.samples.get(), {1, picture.height, picture.width, picture.bands}});
  context->run();
  const auto pixels = std::make_shared<Array>(context->output("y"));
  Picture result = picture;
  result.height = size[0];
  result.width = size[1];
  result.samples = {pixels, pixels->data};
  return result;
}

std::optional<PictureSize> size_to_fit(const Input& input) {
  const Picture* picture = input.picture();
  if (picture == nullptr) return std::nullopt;
  const PictureSize own{picture->height, picture->width};
  PictureSize size = fixed_size(input);
  if (size == PictureSize{INGOT_DYNAMIC, INGOT_DYNAMIC}) return std::nullopt;
  for (size_t axis = 0; axis < 2; ++axis) {  // A side that is free keeps the proportions.
    const size_t other = 1 - axis;
    if (size[axis] == INGOT_DYNAMIC)
      size[axis] = std::max<int64_t>((own[axis] * size[other] + own[other] / 2) / own[other], 1);
  }
  return size != own ? std::optional(size) : std::nullopt;
}

void check_picture_flags(const Inputs& inputs, const PictureArguments& flags) {
  const bool normalizes = normalization_of(flags) != Normalization();
  const bool resizes = !flags.fit.empty() || !flags.filter.empty();
  bool has_picture = false;
  bool has_size = false;
  for (const Input& input : inputs) {
    if (input.picture() == nullptr) continue;
    has_picture = true;
    has_size = has_size || fixed_size(input) != PictureSize{INGOT_DYNAMIC, INGOT_DYNAMIC};
    if (normalizes) check_normalization(input, normalization_of(flags));
  }
  if ((normalizes || resizes) && !has_picture)
    wrong_usage(
        "--fit, --filter, --mean, --std and --scale are for pictures, and change no tensor: leave "
        "them out");
  if (resizes && !has_size)
    wrong_usage(
        "the model takes a picture of any size: leave out --fit and --filter, or give a size with "
        "--shape");
  if (resizes) std::ignore = fitting_engine({}, {2, 2}, flags.words());
}

void check_shape(const Input& input, const Engine& engine) {
  const Shape& wanted = input.port.shape;
  if (input.picture() != nullptr) {
    if (wanted.size() == 3 || wanted[0] == 1 || wanted[0] == INGOT_DYNAMIC) return;
    wrong_usage(fmt::format("the input '{}' takes {} pictures at once: give them in a .npy file",
                            input.port.name, wanted[0]));
  }
  const Shape& given = std::get<Array>(input.contents).shape;
  const auto suits = [](int64_t size, int64_t own) { return size == INGOT_DYNAMIC || size == own; };
  if (std::ranges::equal(wanted, given, suits)) return;
  wrong_usage(fmt::format("the input '{}' must have the shape [{}], but was given {} by '{}'",
                          input.port.name, declared_shape(engine, input.port.name),
                          to_string(given), input.path));
}

std::string fit(Input& input, const PictureArguments& flags, Fitter& fitter) {
  const std::optional<PictureSize> size = size_to_fit(input);
  if (!size) return "";
  const Picture given = *input.picture();
  input.contents = fitter.resized(given, *size, flags.words());
  const char* verb = flags.fit.starts_with("crop")  ? "resized and cropped"
                     : flags.fit.starts_with("pad") ? "resized and padded"
                                                    : "stretched";
  return fmt::format("{} was {} from {} x {} to {} x {}{}", input.path, verb, given.width,
                     given.height, (*size)[1], (*size)[0],
                     flags.fit.empty() ? " (--fit has other ways)" : "");
}

Array tensor_of(const Input& input, const PictureArguments& flags) {
  if (input.picture() == nullptr) return std::get<Array>(input.contents);
  return to_tensor(*input.picture(), input.port, input.layout(), normalization_of(flags),
                   input.path);
}

}  // namespace ingot::cli
