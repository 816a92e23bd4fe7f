#include "codegen/cuda/sample/sample.h"

#include <bit>

#include "codegen/cuda/common/elements.h"

namespace ingot::codegen::cuda::sample {
namespace {

using ir::Sample;

int64_t taps_of(const Sample& op) { return int64_t{1} << static_cast<int>(op.filter); }

bool takes(const ir::Node& node, const Target& /*target*/) {
  constexpr int64_t kMostTaps = 16;
  const auto* op = node.as<Sample>();
  if (op == nullptr || node.type != DType::Float32) return false;
  int64_t taps = 1;
  for (const ir::Value position : std::span(node.inputs).subspan(1)) {
    if (position->type == DType::Float64) return false;
    if (is_float(position->type)) taps *= taps_of(*op);
  }
  return is_float(node.inputs.back()->type) && node.inputs.size() > 1 && taps <= kMostTaps;
}

/// The longest axis of the result along which no coordinate changes.
std::optional<size_t> channel_axis(const Composite& sample) {
  const auto length = [&](size_t axis) { return estimate(sample.dim(axis), kTypicalSize); };
  std::optional<size_t> best;
  for (size_t axis = 0; axis < sample.loops.size(); ++axis) {
    const auto changes = [&](const Operand& x) { return varies_with(x.value, sample.loops[axis]); };
    if (std::ranges::none_of(std::span(sample.operands).subspan(1), changes) &&
        (!best || length(axis) >= length(*best)))
      best = axis;
  }
  return best;
}

/// An item is one place, with a vector of channels. Items run along the channels only if memory
/// does.
class Items {
 public:
  Items(const Kernel& kernel, const Composite& sample) : loops_(sample.loops) {
    const std::optional<size_t> axis = channel_axis(sample);
    channels_ = axis ? loops_[*axis] : Loop{"#channel", 1};
    width_ = static_cast<int>(
        std::bit_ceil<uint64_t>(std::clamp<int64_t>(channels_.extent.range().high, 2, 8)));
    const bool runs_along =
        least_stride({sample.operands[0].value}, kernel.stores, channels_.name) == 1;
    if (axis) loops_.erase(loops_.begin() + *axis);
    loops_.insert(runs_along || !axis ? loops_.end() : loops_.begin() + *axis,
                  {kVector, ceil_div(channels_.extent, Sym(width_))});
  }

  [[nodiscard]] Sym count() const { return trip_count(loops_); }
  [[nodiscard]] int width() const { return width_; }

  /// Of a functor that takes an item, and then an index for each of `more`.
  [[nodiscard]] Signature signature(bool has_lanes, const Loops& more = {}) const {
    std::string parameters = "Index item";
    Variables variables = split_into_loops(Sym::index("item", count()), loops_);
    for (size_t i = 0; i < more.size(); ++i) {
      parameters += fmt::format(", Index at{}", i);
      variables[more[i].name] = Sym::index(fmt::format("at{}", i), more[i].extent);
    }
    if (!has_lanes) return {parameters, {variables, 1}};
    const Sym channel = variables[channels_.name] =
        variables[kVector] * width_ + Lanes::lane(width_);
    const bool has_tail = channels_.extent.divisor() % width_ != 0;
    return {parameters,
            {variables, width_, has_tail ? non_negative(channels_.extent - 1 - channel) : 1}};
  }

 private:
  static constexpr const char* kVector = "#vector";

  Loops loops_;
  Loop channels_;
  int width_;
};

Programs programs(const Kernel& kernel, const Target& /*target*/) {
  constexpr int kThreads = 128;
  const Composite* sample = kernel.composite<Sample>();
  if (sample == nullptr) return {};
  const auto& op = std::get<Sample>(sample->op);
  const Operand& x = sample->operands[0];
  const Loops between = part(x.loops, std::ssize(sample->loops), std::ssize(x.loops));
  const Items items(kernel, *sample);

  Source source(kernel);
  source.configure("kTaps", taps_of(op));
  source.configure("kBorder", static_cast<int64_t>(op.border));
  print_reader(source, "x", x.value, items.signature(true, between));
  std::string taps;
  for (size_t i = 0; i < between.size(); ++i) {
    print_reader(source, fmt::format("coordinate{}", i), sample->operands[1 + i].value,
                 items.signature(false));
    taps += fmt::format(", Taps<Config, Index>(coordinate{}(item), {})", i,
                        source.size(between[i].extent));
  }
  print_writer(source, items.signature(true));
  source.line("const Index item = Index(block) * {} + thread_index();", kThreads);
  source.line("wait_for_inputs();");
  source.line("if (item >= {}) return;", source.size(items.count()));
  source.line("const auto pixel = [&](auto... places) {{ return x(item, places...); }};");
  source.line("epilogue(item, interpolate(true, pixel{}));", taps);
  return {source.finish({.source = {},
                         .entry = {},
                         .tactic = fmt::format("vectors of {} channels", items.width()),
                         .blocks = ceil_div(items.count(), Sym(kThreads)),
                         .threads = kThreads},
                        {"sample.cuh"})};
}

double clocks(const Kernel& kernel, const Target& target) {
  const Composite* composite = kernel.composite<ir::Sample>();
  if (composite == nullptr) return 0;
  return 2000 + clocks_for(trip_count(composite->loops), 0.9, target);
}

}  // namespace

Family family() { return {programs, nullptr, takes, clocks}; }

}  // namespace ingot::codegen::cuda::sample
