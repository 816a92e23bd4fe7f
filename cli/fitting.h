// From what an input's file holds to the tensor that the input takes.
#pragma once

#include "cli/inputs.h"
#include "ingot/runtime.hpp"
#include "support/recent.h"

namespace ingot::cli {

/// A height and a width.
using PictureSize = std::array<int64_t, 2>;

/// Resizes pictures on a device, with engines that are nothing but a fitted frame.
class Fitter {
 public:
  /// It starts the runtime when that is first needed.
  explicit Fitter(Options of_runtime) : options_(std::move(of_runtime)) {}

  const Runtime& runtime();
  /// `words` are those of a frame, such as "fit=crop,bilinear".
  Picture resized(const Picture& picture, const PictureSize& size, const std::string& words);

 private:
  Options options_;
  std::optional<Runtime> runtime_;
  Recent<std::string, std::optional<Context>> contexts_{8};
};

/// The size that the input's picture must get. Nothing if it has that, or is a tensor.
std::optional<PictureSize> size_to_fit(const Input& input);

/// Fails if the flags for pictures do not suit the inputs. It needs no device.
void check_picture_flags(const Inputs& inputs, const PictureArguments& flags);
/// Fails if the input could not take its tensor, or its picture at any size.
void check_shape(const Input& input, const Engine& engine);

/// Resizes its picture if it must. Gives a sentence that says so, or else an empty one.
std::string fit(Input& input, const PictureArguments& flags, Fitter& fitter);
Array tensor_of(const Input& input, const PictureArguments& flags);

}  // namespace ingot::cli
