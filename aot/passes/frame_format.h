// The words of input_frame and output_frame, which docs/frames.md lists.
#pragma once

#include "aot/passes/fit.h"
#include "aot/passes/yuv.h"

namespace ingot::aot {

/// The model's value is (pixel · scale − mean) / deviation, for a pixel from 0 to 1.
struct FrameFormat {
  ir::DType type = ir::DType::UInt8;
  std::string order = "rgb";
  bool is_planar = false;
  std::vector<double> scale{1};
  std::vector<double> mean{0};
  std::vector<double> deviation{1};
  std::optional<Fit> fit{};
  /// The members above then describe the RGB frame that the two planes stand for.
  std::optional<Yuv> yuv{};

  /// Such as "uint8,bgra,mean=0.5,std=0.5".
  static FrameFormat parse(const std::string& words);

  [[nodiscard]] int64_t channels() const { return order == "gray" ? 1 : std::ssize(order); }
  [[nodiscard]] int64_t colors() const { return std::min<int64_t>(channels(), 3); }
  [[nodiscard]] double white() const { return white_of(type); }
};

}  // namespace ingot::aot
