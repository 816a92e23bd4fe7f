#include "aot/passes/frame_format.h"

#include <charconv>
#include <cmath>

#include "support/error.h"

namespace ingot::aot {
namespace {

using ir::DType;

std::optional<double> finite_number(std::string_view digits) {
  double value = 0;
  const char* end = std::to_address(digits.end());
  const auto [stop, error] = std::from_chars(std::to_address(digits.begin()), end, value);
  const bool is_whole = error == std::errc() && stop == end && std::isfinite(value);
  return is_whole ? std::optional(value) : std::nullopt;
}

std::vector<double> parse_numbers(const std::string& word) {
  return transformed(split(word.substr(word.find('=') + 1), ':'), [&](const std::string& digits) {
    const std::optional<double> value = finite_number(digits);
    check(value.has_value(),
          "'{}' must give a number, or one for each channel with colons between them", word);
    check(value != 0 || word.starts_with("mean"), "'{}' would divide by zero", word);
    return *value;
  });
}

Fit parse_fit(const std::string& word) {
  constexpr double kLeastShare = 0.01;
  const size_t colon = word.find(':');
  const std::string mode = word.substr(0, colon);
  const auto share = [&](double least, double otherwise) {
    if (colon == std::string::npos) return otherwise;
    const std::optional<double> given = finite_number(std::string_view(word).substr(colon + 1));
    check(given >= least && given <= 1, "'{}' must end in a number from {} to 1", word, least);
    return *given;
  };
  if (mode == "fit=crop") return {.mode = Fit::Mode::Crop, .kept = share(kLeastShare, 1)};
  if (mode == "fit=pad") return {.mode = Fit::Mode::Pad, .gray = share(0, 0)};
  check(word == "fit=stretch", "'{}' is none of fit=stretch, fit=crop[:SHARE] and fit=pad[:GRAY]",
        word);
  return {};
}

template <class T>
bool look_up(const std::string& word, const std::map<std::string, T>& meanings, T& setting) {
  const auto found = meanings.find(word);
  if (found != meanings.end()) setting = found->second;
  return found != meanings.end();
}

/// Each of these takes a word if it is of its kind.
bool take_layout(const std::string& word, FrameFormat& format) {
  if (contains(ir::Names{"gray", "rgb", "bgr", "rgba", "bgra"}, word)) {
    format.order = word;
    return true;
  }
  return look_up(word, {{"planar", true}, {"interleaved", false}}, format.is_planar) ||
         look_up(word,
                 {{"uint8", DType::UInt8},
                  {"uint16", DType::UInt16},
                  {"float16", DType::Float16},
                  {"float32", DType::Float32}},
                 format.type);
}

bool take_colors(const std::string& word, Yuv& yuv) {
  return look_up(word, {{"bt601", Yuv::kBt601}, {"bt709", Yuv::kBt709}, {"bt2020", Yuv::kBt2020}},
                 yuv.matrix) ||
         look_up(word, {{"limited", false}, {"full", true}}, yuv.is_full_range);
}

bool take_filter(const std::string& word, Fit::Filter& filter) {
  return look_up(word, {{"bilinear", Fit::Filter::Bilinear}, {"bicubic", Fit::Filter::Bicubic}},
                 filter);
}

}  // namespace

FrameFormat FrameFormat::parse(const std::string& words) {
  FrameFormat format;
  Yuv yuv;
  Fit::Filter filter = Fit().filter;
  bool is_yuv = false;
  // The last word of each kind.
  std::string of_layout;
  std::string of_colors;
  std::string of_filter;
  for (const std::string& word : split(words, ',')) {
    if (take_layout(word, format)) {
      of_layout = word;
    } else if (take_colors(word, yuv)) {
      of_colors = word;
    } else if (take_filter(word, filter)) {
      of_filter = word;
    } else if (look_up<int>(word, {{"nv12", 8}, {"p010", 10}}, yuv.bits)) {
      is_yuv = true;
    } else if (word.starts_with("fit=")) {
      format.fit = parse_fit(word);
    } else if (word.starts_with("scale=")) {
      format.scale = parse_numbers(word);
    } else if (word.starts_with("mean=")) {
      format.mean = parse_numbers(word);
    } else {
      check(word.starts_with("std="),
            "'{}' is none of uint8, uint16, float16, float32, gray, rgb, bgr, rgba, bgra, planar, "
            "interleaved, nv12, p010, bt601, bt709, bt2020, limited, full, fit=X, bilinear, "
            "bicubic, scale=X, mean=X and std=X",
            word);
      format.deviation = parse_numbers(word);
    }
  }
  check(format.fit || of_filter.empty(), "'{}' is a filter for resizing: add fit=", of_filter);
  check(is_yuv || of_colors.empty(), "'{}' is for YUV: add nv12 or p010", of_colors);
  check(!is_yuv || of_layout.empty(), "nv12 and p010 have their own layout: leave out '{}'",
        of_layout);
  if (format.fit) format.fit->filter = filter;
  if (is_yuv) {
    format.yuv = yuv;
    format.type = yuv.type();
  }
  return format;
}

}  // namespace ingot::aot
