#include "api/runtime/options.h"

namespace ingot::api {
namespace {

std::vector<double> shares_in(const OptionList& list) {
  if (!list.string("split")) return {};
  return transformed(split(*list.string("split"), ','), [&](const std::string& share) {
    check(whole_number(share) > 0,
          "the option 'split' has a whole number from 1 up for each device, as in 3,2, not '{}'",
          *list.string("split"));
    return static_cast<double>(whole_number(share));
  });
}

runtime::RankOptions rank_options(const OptionList& list) {
  runtime::RankOptions options;
  options.ranks = list.count("ranks", 1);
  options.rank = list.place("rank", options.ranks - 1);
  options.id = list.string("nccl_id").value_or("");
  options.timeout =
      std::chrono::duration<double>(list.real("rank_timeout", options.timeout.count()));
  check(options.timeout.count() > 0, "the option 'rank_timeout' is a number of seconds above 0");
  return options;
}

}  // namespace

runtime::DeviceOptions device_options(const OptionList& list) {
  constexpr int kHighestPriority = 5;
  return {.name = list.string("device").value_or("auto"),
          .target = list.string("target").value_or(""),
          .allow_tf32 = list.flag("tf32", true),
          .threads = list.count("threads", 0),
          .allow_fp16_sums = list.flag("fp16_sums", true),
          .rounds_activations = list.flag("round_activations", false),
          .processors = list.count("sms", 0),
          .shared_bytes = list.bytes("shared_memory", INT64_MAX),
          .priority = list.place("priority", kHighestPriority),
          .longest_kernel_ms = list.real("longest_kernel_ms", 0)};
}

runtime::RuntimeOptions runtime_options(const OptionList& list) {
  using runtime_cache::CacheOptions;
  return {{list.string("cache").value_or(CacheOptions::usual_path()), list.all("shipped_cache"),
           list.bytes("cache_limit", CacheOptions::kUsualLimit)},
          list.count("compile_threads", 0),
          {},
          shares_in(list),
          rank_options(list)};
}

codegen::Target named_target(const std::string& name, const OptionList& list) {
  return device_options(list).applied_to(codegen::Target::parse(name));
}

runtime::WeightOptions weight_options(const OptionList& list, const ir::Engine& whole,
                                      runtime::WeightOptions otherwise) {
  int64_t bytes = 0;
  for (const ir::Tensor& weight : whole.weights) bytes += weight.byte_size();
  return {list.flag("random_weights", otherwise.are_random),
          list.bytes("weight_budget", otherwise.budget, bytes)};
}

}  // namespace ingot::api
