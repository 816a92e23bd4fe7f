#include "cli/exec/reports.h"

#include <fmt/format.h>

#include <numeric>
#include "support/json.h"

#include "cli/exec/log.h"
#include "cli/outputs.h"
#include "cli/tensor_files.h"
#include "support/os.h"

namespace ingot::exec {
namespace {

void export_to(const Flags& flags, const std::string& flag, const Json& contents) {
  if (!flags.has(flag)) return;
  const std::string path = flags.text(flag);
  cli::OutputFiles files;
  files.add(path, contents.dump(1, ' ', false, Json::error_handler_t::replace) + "\n");
  files.commit();
}

class Sample {
 public:
  explicit Sample(std::vector<double> values) : values_(std::move(values)) {
    std::ranges::sort(values_);
  }

  [[nodiscard]] double total() const { return std::reduce(values_.begin(), values_.end()); }
  [[nodiscard]] double mean() const { return total() / static_cast<double>(values_.size()); }
  [[nodiscard]] double median() const {
    return std::midpoint(values_[(values_.size() - 1) / 2], values_[values_.size() / 2]);
  }
  /// By the nearest rank.
  [[nodiscard]] double percentile(double percent) const {
    const double rank = std::ceil(percent * static_cast<double>(values_.size()) / 100);
    return values_[static_cast<size_t>(std::max(rank, 1.0)) - 1];
  }

 private:
  std::vector<double> values_;
};

using Measure = double (*)(const Query&);

template <Span Query::* Part>
double length_of(const Query& query) {
  return (query.*Part).length();
}
double latency_of(const Query& query) { return query.latency(); }

Sample sample_of(std::span<const Query> queries, Measure measure) {
  std::vector<double> values(queries.size());
  std::ranges::transform(queries, values.begin(), measure);
  return Sample(std::move(values));
}

std::string statistics(const Sample& sample, const Words& percentiles) {
  std::string line =
      fmt::format("min = {:g} ms, max = {:g} ms, mean = {:g} ms, median = {:g} ms",
                  sample.percentile(0), sample.percentile(100), sample.mean(), sample.median());
  for (const std::string& word : percentiles) {
    const double percent = parse_number(word, "percentile");
    if (percent > 100) cli::wrong_usage("--percentile goes from 0 to 100");
    line += fmt::format(", percentile({:g}%) = {:g} ms", percent, sample.percentile(percent));
  }
  return line;
}

void print_averages(std::span<const Query> queries, size_t runs) {
  for (; queries.size() >= runs; queries = queries.subspan(runs)) {
    const auto mean = [&](Measure measure) {
      return sample_of(queries.first(runs), measure).mean();
    };
    say(fmt::format(
        "Average on {} runs - GPU latency: {:g} ms - Host latency: {:g} ms (enqueue {:g} ms)", runs,
        mean(length_of<&Query::compute>), mean(latency_of), mean(length_of<&Query::enqueue>)));
  }
}

Json describe(const Query& x) {
  return {{"startEnqMs", x.enqueue.start},     {"endEnqMs", x.enqueue.end},
          {"startH2dMs", x.upload.start},      {"endH2dMs", x.upload.end},
          {"startComputeMs", x.compute.start}, {"endComputeMs", x.compute.end},
          {"startD2hMs", x.download.start},    {"endD2hMs", x.download.end},
          {"h2dMs", x.upload.length()},        {"computeMs", x.compute.length()},
          {"d2hMs", x.download.length()},      {"latencyMs", x.latency()}};
}

}  // namespace

void report_times(const Flags& flags, const std::vector<Query>& queries) {
  if (flags.has("avgRuns")) print_averages(queries, flags.count("avgRuns", 1, 1));
  const Words percentiles = split(flags.text("percentile", "90,95,99"), ',');
  const double end =
      sample_of(queries, [](const Query& x) { return x.download.end; }).percentile(100);
  const double seconds = (end - queries.front().upload.start) / 1000;
  say("=== Performance summary ===");
  say(fmt::format("Throughput: {:g} qps", static_cast<double>(queries.size()) / seconds));
  for (const auto& [title, measure] : {std::pair<const char*, Measure>("Latency", latency_of),
                                       {"Enqueue Time", length_of<&Query::enqueue>},
                                       {"H2D Latency", length_of<&Query::upload>},
                                       {"GPU Compute Time", length_of<&Query::compute>},
                                       {"D2H Latency", length_of<&Query::download>}})
    say(fmt::format("{}: {}", title, statistics(sample_of(queries, measure), percentiles)));
  say(fmt::format("Total Host Walltime: {:g} s", seconds));
  say(fmt::format("Total GPU Compute Time: {:g} s",
                  sample_of(queries, length_of<&Query::compute>).total() / 1000));
  if (!flags.has("exportTimes")) return;
  Json times = Json::array();
  for (const Query& query : queries) times.push_back(describe(query));
  export_to(flags, "exportTimes", times);
}

void report_outputs(const Flags& flags, const Job& job) {
  Context context = job.start();
  Json outputs = Json::array();
  if (flags.has("dumpOutput")) say("Output Tensors:");
  for (const Port& port : job.model.engine().outputs()) {
    const Array array = context.output(port.name);
    const auto add = [&](const auto& values) {
      outputs.push_back(
          {{"name", port.name}, {"dimensions", to_text(array.shape)}, {"values", values}});
      if (!flags.has("dumpOutput")) return;
      say(fmt::format("{}: ({})", port.name, to_text(array.shape)));
      say(fmt::to_string(fmt::join(values, " ")));
    };
    const ingot_type type = cli::numpy_type(array.type);
    if (type == INGOT_FLOAT64 || type == INGOT_UINT64) {
      type == INGOT_FLOAT64 ? add(array.to_vector<double>()) : add(array.to_vector<uint64_t>());
    } else {
      cli::is_float(type) ? add(array.to_vector<float>()) : add(array.to_vector<int64_t>());
    }
  }
  export_to(flags, "exportOutput", outputs);
}

void report_profile(const Flags& flags, const std::vector<KernelTimes>& kernels) {
  const size_t count = kernels.empty() ? 0 : kernels[0].milliseconds.size();
  double total = 0;
  for (const KernelTimes& kernel : kernels) total += Sample(kernel.milliseconds).total();
  const auto print = [&](const std::string& line) {
    if (flags.has("dumpProfile")) say(line);
  };
  print(fmt::format("=== Profile ({} iterations ) ===", count));
  print("   Time(ms)     Avg.(ms)   Median(ms)   Time(%)   Layer");
  Json entries = Json::array({{{"count", count}}});
  for (const auto& [name, times] : kernels) {
    const Sample sample(times);
    const double percent = 100 * sample.total() / total;
    print(fmt::format("{:11.2f} {:12.4f} {:12.4f} {:9.1f}   {}", sample.total(), sample.mean(),
                      sample.median(), percent, name));
    entries.push_back({{"name", name},
                       {"timeMs", sample.total()},
                       {"averageMs", sample.mean()},
                       {"medianMs", sample.median()},
                       {"percentage", percent}});
  }
  export_to(flags, "exportProfile", entries);
}

void report_layers(const Flags& flags, const std::string& plan) {
  const Json report = Json::parse(plan);
  Json layers = Json::array();
  if (flags.has("dumpLayerInfo")) say("Layer Information:");
  for (const Json& step : report["steps"]) {
    const std::string name = fmt::to_string(fmt::join(step["origins"].get<Words>(), " + "));
    layers.push_back(
        {{"Name", name}, {"LayerType", step["family"]}, {"TacticName", step["tactic"]}});
    if (flags.has("dumpLayerInfo"))
      say(fmt::format("Name: {}, LayerType: {}, TacticName: {}", name,
                      step["family"].get<std::string>(), step["tactic"].get<std::string>()));
  }
  export_to(flags, "exportLayerInfo", {{"Layers", layers}});
}

}  // namespace ingot::exec
