#include "cli/exec/timing.h"

#include <fmt/format.h>

#include <algorithm>
#include <future>

#include "cli/exec/log.h"

namespace ingot::exec {
namespace {

Query query(Context& context, const Job& job, bool transfers, const Stopwatch& watch) {
  const auto transfer = [&](const auto& copy) {
    const double start = watch.milliseconds();
    if (transfers) copy();
    return Span{start, transfers ? watch.milliseconds() : start};
  };
  const Span upload = transfer([&] {
    for (const auto& [name, array] : job.inputs) context.set_input(name, array);
    context.wait();
  });
  context.enqueue();
  const Span enqueue{upload.end, watch.milliseconds()};
  context.wait();
  const Span compute{upload.end, watch.milliseconds()};
  return {upload, enqueue, compute, transfer([&] {
            for (const Port& port : job.model.engine().outputs()) context.output(port.name);
          })};
}

int iterations(const Flags& flags) { return std::max(flags.count("iterations", 10), 1); }

}  // namespace

std::vector<Query> time_queries(const Flags& flags, const Job& job) {
  const double warm_up = flags.number("warmUp", 200);
  const double duration = 1000 * flags.number("duration", 3);
  const int least = iterations(flags);
  const bool transfers = flags.has("includeDataTransfers");
  std::vector<Context> contexts;
  while (std::ssize(contexts) < flags.count("infStreams", 1, 1)) contexts.push_back(job.start());

  const Stopwatch watch;
  const auto stream = [&](Context* context) {
    while (watch.milliseconds() < warm_up) query(*context, job, transfers, watch);
    std::vector<Query> own;
    do {
      own.push_back(query(*context, job, transfers, watch));
    } while (std::ssize(own) < least || own.back().download.end < own[0].upload.start + duration);
    return own;
  };
  std::vector<std::future<std::vector<Query>>> streams(contexts.size());
  for (size_t i = 0; i < streams.size(); ++i)
    streams[i] = std::async(std::launch::async, stream, &contexts[i]);
  std::vector<Query> all;
  for (auto& future : streams) {
    const std::vector<Query> own = future.get();
    all.insert(all.end(), own.begin(), own.end());
  }
  std::ranges::sort(all, {}, [](const Query& x) { return x.upload.start; });
  return all;
}

std::vector<KernelTimes> time_kernels(const Flags& flags, const Job& job) {
  const int count = iterations(flags);
  std::vector<KernelTimes> kernels;
  std::map<std::string, size_t> places;
  int inference = 0;
  Context context = job.start();
  context.set_profiler([&](const char* kernel, std::span<const char* const> origins, double time) {
    const std::string name = origins.empty() ? kernel : fmt::to_string(fmt::join(origins, " + "));
    const auto [place, is_new] = places.try_emplace(name, kernels.size());
    if (is_new) kernels.push_back({name, std::vector<double>(count)});
    kernels[place->second].milliseconds[inference] += time;
  });
  for (; inference < count; ++inference) context.run();
  return kernels;
}

}  // namespace ingot::exec
