#include "tasks/llm/rotary.h"

#include <cmath>
#include <numbers>

namespace ingot::tasks {
namespace {

constexpr double kTurn = 2 * std::numbers::pi;

class RotaryReader {
 public:
  RotaryReader(const Settings& config, const Settings& rope, double base, int64_t head_size)
      : config_(config), rope_(rope), base_(rope.number("rope_theta", base)) {
    const double share =
        rope.number("partial_rotary_factor", config.number("partial_rotary_factor", 1));
    if (config["model_type"] != "phi3") {
      for (const Settings& settings : {config, rope}) settings.choice("partial_rotary_factor", {1});
    }
    pairs_ = static_cast<int64_t>(static_cast<double>(head_size) * std::min(share, 1.0) + 1e-6) / 2;
    if (pairs_ == 0) config.needs("heads with features that turn", "head_dim");
  }

  [[nodiscard]] Rotary read() const {
    constexpr std::array<std::string_view, 16> kKnown{"attention_factor",
                                                      "beta_fast",
                                                      "beta_slow",
                                                      "factor",
                                                      "high_freq_factor",
                                                      "long_factor",
                                                      "low_freq_factor",
                                                      "mscale",
                                                      "mscale_all_dim",
                                                      "original_max_position_embeddings",
                                                      "partial_rotary_factor",
                                                      "rope_theta",
                                                      "rope_type",
                                                      "short_factor",
                                                      "truncate",
                                                      "type"};
    const std::string kind =
        rope_.choice(rope_.has("rope_type") ? "rope_type" : "type",
                     {"default", "linear", "llama3", "longrope", "su", "yarn"});
    for (const auto& entry : rope_.all().items()) {
      if (!contains(kKnown, entry.key())) rope_.refuse(entry.key());
    }
    config_.refuse("rope_interleaved");
    if (kind == "default") return {speeds([](int64_t) { return 1; })};
    if (kind == "linear") return {stretched([](int64_t) { return 1; })};
    if (kind == "llama3") return as_llama3();
    return kind == "yarn" && !rope_.has("short_factor") ? as_yarn() : as_long_rope();
  }

 private:
  [[nodiscard]] double speed(int64_t pair) const {
    return std::pow(base_, -static_cast<double>(pair) / static_cast<double>(pairs_));
  }
  [[nodiscard]] std::vector<float> speeds(const std::function<double(int64_t)>& factor) const {
    return transformed(count_up(0, pairs_), [&](int64_t pair) {
      return static_cast<float>(speed(pair) * factor(pair));
    });
  }
  /// Each pair is slowed down by the factor, to the extent that `share` says.
  [[nodiscard]] std::vector<float> stretched(const std::function<double(int64_t)>& share) const {
    return speeds([&](int64_t pair) {
      return std::lerp(1, 1 / rope_.number("factor"), std::clamp(share(pair), 0.0, 1.0));
    });
  }

  [[nodiscard]] double trained_length() const {
    const std::string key = "original_max_position_embeddings";
    return static_cast<double>(
        config_.size(key, rope_.size(key, config_.size("max_position_embeddings"))));
  }

  [[nodiscard]] Rotary as_llama3() const {
    const double low = rope_.number("low_freq_factor");
    const double high = std::max(rope_.number("high_freq_factor"), low + 1e-9);
    return {stretched([&](int64_t pair) {
      return (high - speed(pair) * trained_length() / kTurn) / (high - low);
    })};
  }

  [[nodiscard]] Rotary as_yarn() const {
    const auto pair_with_turns = [&](double turns) {
      return static_cast<double>(pairs_) * std::log(trained_length() / (turns * kTurn)) /
             std::log(base_);
    };
    const bool truncates = rope_.flag("truncate", true);
    const double fast = pair_with_turns(rope_.number("beta_fast", 32));
    const double slow = pair_with_turns(rope_.number("beta_slow", 1));
    const double low = std::max(truncates ? std::floor(fast) : fast, 0.0);
    const double high =
        std::min(truncates ? std::ceil(slow) : slow, 2 * static_cast<double>(pairs_) - 1);
    const auto gain = [&](double weight) {
      return 1 + 0.1 * weight * std::log(std::max(rope_.number("factor"), 1.0));
    };
    const bool has_ratio = rope_.has("mscale") && rope_.has("mscale_all_dim");
    return {stretched([&](int64_t pair) {
              return (static_cast<double>(pair) - low) / (high == low ? 0.001 : high - low);
            }),
            rope_.number("attention_factor", has_ratio ? gain(rope_.number("mscale")) /
                                                             gain(rope_.number("mscale_all_dim"))
                                                       : gain(1))};
  }

  [[nodiscard]] Rotary as_long_rope() const {
    const auto slowed_by = [&](const std::string& key) {
      const Document& factors = rope_[key];
      if (!factors.is_array() || std::ssize(factors) != pairs_ ||
          !std::ranges::all_of(factors, [](const Document& x) { return x.is_number() && x > 0; }))
        rope_.needs(fmt::format("{} positive numbers", pairs_), key);
      return speeds([&](int64_t pair) { return 1 / factors[pair].get<double>(); });
    };
    const double factor = rope_.number(
        "factor", static_cast<double>(config_.size("max_position_embeddings")) / trained_length());
    Rotary rotary{
        slowed_by("short_factor"),
        rope_.number(
            "attention_factor",
            factor <= 1 ? 1 : std::sqrt(1 + std::log(factor) / std::log(trained_length())))};
    if (rope_["long_factor"] == rope_["short_factor"]) return rotary;
    rotary.short_length = static_cast<int64_t>(trained_length());
    rotary.long_speeds = slowed_by("long_factor");
    return rotary;
  }

  const Settings& config_;
  const Settings& rope_;
  double base_;
  int64_t pairs_;
};

}  // namespace

/// The older key wins, since people add it to a file that was saved with the newer.
Settings rope_parameters(const Settings& config) {
  Settings older = config.section("rope_scaling");
  Settings newer = config.section("rope_parameters");
  if (older.all().empty()) return newer;
  const double base = config.number("rope_theta");
  if (!older.has("rope_theta") && newer.number("rope_theta", base) != base)
    fail(Fault::File,
         "rope_scaling hides rope_parameters in {}, but lacks its rope_theta: make one of the two",
         config.place());
  return older;
}

Rotary read_rotary(const Settings& config, const Settings& rope, double base, int64_t head_size) {
  return RotaryReader(config, rope, base, head_size).read();
}

}  // namespace ingot::tasks
