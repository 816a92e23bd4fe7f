// From a path to a model that is ready to talk.
#include "support/options.h"
#include "tasks/boundary.h"
#include "tasks/chat/language_model.h"
#include "tasks/llm/build.h"

namespace ingot::tasks {
namespace {

/// A card that is nearly full may page to the host rather than fail, so this does not wait for
/// that.
void expect_room_for(const Engine& engine, const Runtime& runtime) {
  constexpr double kGigabyte = 1e9;
  constexpr double kWorkingBytes = 0.4e9;
  constexpr double kBytesOfSmallWeight = 4.6 / 8;
  const Json device = Json::parse(runtime.describe());
  if (device["device"] == "cpu") return;
  const Json contents = Json::parse(engine.describe());
  double bytes = 0;
  for (const Json& weight : contents["weights"]) bytes += weight["bytes"].get<double>();
  bytes /= static_cast<double>(ranks_of(engine));
  double free = 0;
  for (const Json& each : device["devices"]) free += each["free_bytes"].get<double>();
  if (bytes <= free) return;
  const double room = std::max(free - kWorkingBytes, 0.0);
  fail(Fault::Memory,
       "the model's weights take {:.1f} GB, and {} has {:.1f} GB free. That holds a model of up to "
       "{:.1f} billion weights of four "
       "bits, as a Q4_K_M file or --quantize int4 has them. This one runs slowly with "
       "--weight-budget {}M, or with --device cpu",
       bytes / kGigabyte,
       device["devices"].size() > 1 ? "the list of GPUs" : device["hardware"].get<std::string>(),
       free / kGigabyte, room / kBytesOfSmallWeight / 1e9, static_cast<int64_t>(room * 0.7) >> 20);
}

}  // namespace

std::shared_ptr<LanguageModel> open_language_model(const std::string& path,
                                                   const ingot_option* options) {
  const std::vector<std::string_view> loading{"random_weights", "weight_budget"};
  const std::vector<std::string_view> stepping{"chunk", "specialize"};
  const OptionList list(options,
                        concatenated(concatenated(checkpoint_keys(), runtime_keys()),
                                     concatenated(loading, concatenated(stepping, {"draft"}))));
  Options building = options_among(options, checkpoint_keys());
  if (os::exists(path) && !is_checkpoint(path))
    std::erase_if(building, [](const auto& x) { return x.first == "ranks"; });
  const Runtime runtime(options_among(options, runtime_keys()));
  const Engine engine = open_or_build(path, building);
  const int ranks = list.count("ranks", 1);
  check(ranks == 1 || ranks == ranks_of(engine),
        "'{}' is not for {} ranks: build it with --ranks {}, or name its checkpoint", path, ranks,
        ranks);
  check(ranks == ranks_of(engine),
        "'{}' is for {} ranks: give --tensor-parallel and so many devices, or the options rank, "
        "ranks and nccl_id",
        path, ranks_of(engine));
  PendingFormat format = start_reading_format(engine, fmt::format("'{}'", path));
  if (!list.string("weight_budget")) expect_room_for(engine, runtime);
  const Model model = runtime.load(engine, options_among(options, loading));
  const std::optional<Model> draft =
      list.string("draft") ? std::optional(runtime.load(open_or_build(*list.string("draft"), {})))
                           : std::nullopt;
  return std::make_shared<LanguageModel>(runtime, model, std::move(format), draft,
                                         options_among(options, stepping));
}

}  // namespace ingot::tasks
