// An activation's range is all that the samples show of it. Its sensitivity is the error of the
// outputs when it alone is quantized. Errors are like independent noise, so their squares add up.
#include "tasks/pictures/calibration.h"

#include <cmath>
#include <numeric>

#include "support/basics.h"
#include "support/error.h"

namespace ingot::tasks {
namespace {

constexpr std::string_view kRangePrefix = "range ";
/// Each activation is tried on so many samples.
constexpr size_t kProbes = 4;
/// A layer with so many times the noise of the others' mean is not worth its speed.
constexpr double kOutlier = 10;

using Results = std::vector<std::vector<double>>;

/// ‖actual − expected‖ / ‖expected − its mean‖. Without the mean, an offset would hide the error.
class Deviation {
 public:
  void add(const std::vector<double>& actual, const std::vector<double>& expected) {
    for (size_t i = 0; i < expected.size(); ++i) {
      if (!std::isfinite(expected[i])) continue;
      const double step = expected[i] - mean_;
      mean_ += step / ++count_;
      spread_ += step * (expected[i] - mean_);
      noise_ += std::pow((i < actual.size() ? actual[i] : 0) - expected[i], 2);
    }
  }

  [[nodiscard]] double error() const {
    if (noise_ == 0) return 0;
    const double scale = spread_ > 0 ? spread_ : count_ * mean_ * mean_;
    return std::isfinite(noise_) ? std::sqrt(noise_ / scale) : INFINITY;
  }

 private:
  double count_ = 0;
  double mean_ = 0;
  double spread_ = 0;
  double noise_ = 0;
};

struct Site {
  std::string name;
  float least = 0;
  float most = 0;
  double error = 0;

  [[nodiscard]] Options::value_type option() const {
    return {"activation", fmt::format("{}={}:{}", name, least, most)};
  }
};

Options without(Options options, const std::vector<std::string>& keys) {
  std::erase_if(options, [&](const auto& option) { return contains(keys, option.first); });
  return options;
}

class Calibrator {
 public:
  explicit Calibrator(const Calibration& job)
      : job_(job),
        exact_(without(job.options, {"precision", "strip_weights"})),
        observer_(job.build(
            concatenated(without(exact_, {"quantize"}), {{"observe_activations", "true"}}))),
        reference_(start(observer_)) {
    for (const Port& port : observer_.outputs()) {
      if (port.name.starts_with(kRangePrefix)) {
        sites_.push_back({port.name.substr(kRangePrefix.size())});
      } else {
        outputs_.push_back(port.name);
      }
    }
    check(!sites_.empty(),
          "there is nothing to calibrate: no matrix product or convolution has floating-point "
          "weights with rows of 32 or more");
  }

  Scales run() && {
    find_ranges();
    find_sensitivities();
    size_t kept = 0;
    while (is_outlier(kept) || noise_from(kept) > allowed_noise()) ++kept;
    while (true) {
      check(kept < sites_.size(),
            "every layer is too sensitive for the tolerance of {}: raise it, or do not quantize",
            job_.tolerance);
      const Options options = options_keeping(kept);
      const std::vector<double> errors = measure(job_.build(without(options, {"strip_weights"})));
      const double worst = std::ranges::max(errors);
      if (worst <= job_.tolerance) return {options, report(kept, errors)};
      const double goal = noise_from(kept) * allowed_noise() / (worst * worst);
      do {
        ++kept;
      } while (noise_from(kept) > goal);
    }
  }

 private:
  [[nodiscard]] Context start(const Engine& engine) const {
    Context context(job_.runtime.load(engine, {{"allow_code", "true"}}));
    context.configure({{"specialize", "none"}, {"graphs", "false"}});
    return context;
  }

  Results infer(Context& context, size_t sample) const {
    context.configure({{"seed", "0"}});
    job_.feed(sample, context);
    context.run();
    return transformed(outputs_, [&](const std::string& name) {
      return context.output(name).to_vector<double>();
    });
  }

  void find_ranges() {
    const size_t count = job_.sample_count;
    for (size_t i = 0; i < count; ++i) {
      job_.progress("observe", static_cast<int64_t>(i), static_cast<int64_t>(count));
      Results results = infer(reference_, i);
      if (i * kProbes >= probes_.size() * count) probes_.emplace_back(i, std::move(results));
      for (Site& site : sites_) {
        const auto range =
            reference_.output(std::string(kRangePrefix) + site.name).to_vector<float>();
        if (range[0] > range[1]) continue;  // It is empty.
        check(std::isfinite(range[1] - range[0]),
              "sample {} gives '{}' an infinity or a NaN: take that sample away", i + 1, site.name);
        site.least = std::min(site.least, range[0]);
        site.most = std::max(site.most, range[1]);
      }
    }
  }

  /// It leaves the most sensitive first.
  void find_sensitivities() {
    for (Site& site : sites_) {
      job_.progress("sensitivity", &site - sites_.data(), std::ssize(sites_));
      Context context = start(job_.build(concatenated(exact_, {site.option()})));
      std::vector<Deviation> deviations(outputs_.size());
      for (const auto& [sample, expected] : probes_)
        compare(infer(context, sample), expected, deviations);
      site.error = std::ranges::max(transformed(deviations, std::mem_fn(&Deviation::error)));
    }
    std::ranges::stable_sort(sites_, std::greater(), &Site::error);
  }

  static void compare(const Results& actual, const Results& expected,
                      std::vector<Deviation>& deviations) {
    for (size_t i = 0; i < deviations.size(); ++i) deviations[i].add(actual[i], expected[i]);
  }

  [[nodiscard]] double allowed_noise() const { return job_.tolerance * job_.tolerance; }

  [[nodiscard]] double noise_from(size_t first) const {
    const std::span rest = std::span(sites_).subspan(first);
    return std::accumulate(rest.begin(), rest.end(), 0.0,
                           [](double sum, const Site& x) { return sum + x.error * x.error; });
  }

  [[nodiscard]] bool is_outlier(size_t index) const {
    if (index + 1 >= sites_.size()) return false;
    const double own = sites_[index].error;
    const double others = noise_from(index + 1) / static_cast<double>(sites_.size() - index - 1);
    return own > job_.tolerance / kOutlier && own * own > kOutlier * others;
  }

  [[nodiscard]] Options options_keeping(size_t kept) const {
    return concatenated(concatenated({{"precision", "fp16"}}, job_.options),
                        transformed(std::span(sites_).subspan(kept), std::mem_fn(&Site::option)));
  }

  /// For each output, over all the samples.
  std::vector<double> measure(const Engine& engine) {
    Context context = start(engine);
    std::vector<Deviation> deviations(outputs_.size());
    for (size_t i = 0; i < job_.sample_count; ++i) {
      job_.progress("compare", static_cast<int64_t>(i), static_cast<int64_t>(job_.sample_count));
      compare(infer(context, i), infer(reference_, i), deviations);
    }
    return transformed(deviations, std::mem_fn(&Deviation::error));
  }

  [[nodiscard]] Json report(size_t kept, const std::vector<double>& errors) const {
    Json facts{{"samples", job_.sample_count}, {"tolerance", job_.tolerance}};
    for (size_t i = 0; i < sites_.size(); ++i) {
      const auto& [name, least, most, error] = sites_[i];
      facts["activations"].push_back({{"name", name},
                                      {"least", least},
                                      {"most", most},
                                      {"error", error},
                                      {"quantized", i >= kept}});
    }
    for (size_t i = 0; i < outputs_.size(); ++i)
      facts["outputs"].push_back({{"name", outputs_[i]}, {"error", errors[i]}});
    return facts;
  }

  const Calibration& job_;
  Options exact_;  ///< With the model's own precision.
  Engine observer_;
  Context reference_;
  std::vector<std::string> outputs_;
  std::vector<Site> sites_;
  std::vector<std::pair<size_t, Results>> probes_;
};

}  // namespace

Scales choose_scales(const Calibration& job) { return Calibrator(job).run(); }

}  // namespace ingot::tasks
