#include "api/runtime/options.h"

namespace ingot::api {

runtime::DeviceOptions device_options(const OptionList& list) {
  return {.name = list.string("device").value_or("auto"),
          .target = list.string("target").value_or(""),
          .allow_tf32 = list.flag("tf32", true),
          .threads = list.count("threads", 0),
          .allow_fp16_sums = list.flag("fp16_sums", false),
          .processors = list.count("sms", 0),
          .shared_bytes = list.bytes("shared_memory", INT64_MAX)};
}

runtime::RuntimeOptions runtime_options(const OptionList& list) {
  using runtime_cache::CacheOptions;
  return {{list.string("cache").value_or(CacheOptions::usual_path()), list.all("shipped_cache"),
           list.bytes("cache_limit", CacheOptions::kUsualLimit)},
          list.count("compile_threads", 0)};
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
