#include "codegen/cuda/steer/steer.h"

#include <numeric>

#include "codegen/cuda/common/count_reader.h"

namespace ingot::codegen::cuda::steer {
namespace {

class SteeringPrinter {
 public:
  explicit SteeringPrinter(const Kernel& kernel) : source_(kernel), counts_(source_) {}

  Program print(const Steering& steering) && {
    source_.open("const auto instructions = [=](bool& decision)");
    for (const Steering::Instruction& each : steering.instructions)
      std::visit([this](const auto& instruction) { this->print(instruction); }, each);
    source_.line("return true;");
    source_.close(";");
    std::string arguments =
        fmt::format("{0} + {1}, {0} + {2}, ", counts_.table(), kFailedSlot, kDecisionSlot);
    arguments += source_.parameter(Sym::size(kIsFirstToSteer)) + " != 0";
    if (decides_) arguments += ", " + source_.parameter(Steering::Decide::kNoHandle, true);
    source_.line("steer(instructions, {});", arguments);
    return source_.finish(
        {.source = {}, .entry = {}, .tactic = "one thread", .blocks = 1, .threads = 32},
        {"steer.cuh"});
  }

 private:
  void set(const Sym& size, const std::string& value) {
    if (size.is_constant()) return;
    source_.line("write({}, as_size({}));", counts_.slot_of(*size.as_atom()), value);
    counts_.forget();
  }

  void print(const Steering::Measure& x) {
    const std::string value = fmt::format("v{}", measures_++);
    source_.line("const int64 {} = most(read(b{}), int64({}));", value, x.buffer,
                 -ir::kLargestSize);
    set(x.above, value);
    set(x.below, "-" + value);
  }

  void print(const Steering::Assign& x) { set(x.size, counts_(x.value)); }

  void print(const Steering::Require& x) {
    std::string arguments = fmt::format("fault, {}U", ++requirements_);
    for (const Sym& value : x.values) arguments += ", " + counts_(value);
    source_.line("if ({} == 0) return refuse({});", counts_(x.condition), arguments);
  }

  void print(const Steering::Decide& x) {
    source_.line("decision = {} != 0;", counts_(x.condition));
    decides_ = true;
  }

  Source source_;
  CountReader counts_;
  int measures_ = 0;
  int requirements_ = 0;
  bool decides_ = false;
};

Program print(const Handover& handover, const Kernel& kernel, const Target& target) {
  constexpr int kThreads = 256;
  Sym all_bytes;
  for (const Handover::Move& move : handover.moves) all_bytes = all_bytes + move.bytes;
  const Sym blocks =
      min(ceil_div(all_bytes, Sym(2 * kThreads * kVectorBytes)), 8 * target.processors);
  Source source(kernel);
  source.line("wait_for_inputs();");
  source.line("const Mover mover{{block * {0} + thread_index(), {1} * {0}}};", kThreads,
              source.wide_size(blocks));
  for (const auto& [to, from, bytes, place] : handover.moves) {
    // What starts a buffer is aligned, and only its end may be ragged.
    const int64_t alignment = std::gcd((bytes * place).divisor(), kVectorBytes);
    const std::string count = source.wide_size(bytes);
    source.line("mover.move<{}>(b{} + {} * {}, b{}, {});", alignment, to, source.wide_size(place),
                count, from, count);
  }
  return source.finish(
      {.source = {}, .entry = {}, .tactic = "copies", .blocks = blocks, .threads = kThreads},
      {"steer.cuh"});
}

Programs programs(const Kernel& kernel, const Target& target) {
  if (const auto* steering = kernel.as<Steering>())
    return {SteeringPrinter(kernel).print(*steering)};
  if (const auto* handover = kernel.as<Handover>()) return {print(*handover, kernel, target)};
  return {};
}

double clocks(const Kernel& kernel, const Target& /*target*/) {
  return kernel.as<Steering>() != nullptr || kernel.as<Handover>() != nullptr ? 1900 : 0;
}

}  // namespace

Family family() { return {programs, nullptr, nullptr, clocks}; }

}  // namespace ingot::codegen::cuda::steer
