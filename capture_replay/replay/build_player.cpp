// The calls that make engines. None needs a device.
#include "capture_replay/format.h"
#include "capture_replay/replay/scene.h"
#include "capture_replay/replay/steps.h"
#include "support/hash.h"
#include "support/text.h"

namespace ingot::replay {
namespace {

/// A build that strips its weights, and came to its end, has no use for those that it never read.
bool matters(Lack lack, const Call& build) {
  if (lack != Lack::NeverRead) return lack == Lack::LeftOut;
  bool strips = false;
  for (const auto& [key, value] : build.options()) {
    if (key == "strip_weights") strips = value == "true";
  }
  return !strips || !build.result;
}

class BuildPlayer {
 public:
  explicit BuildPlayer(Scene& scene) : scene_(scene) {}

  void create(const Call& call) { builders_.make(call, {}); }
  void step(const Call& call) { builders_.of(call).perform(read_step(call, scene_.trace)); }
  void destroy_builder(const Call& call) { builders_.destroy(call); }
  void destroy_engine(const Call& call) { scene_.engines.destroy(call); }

  /// The trace holds a model only if the reader refused it before any call showed why.
  void read_model(const Call& call) {
    if (!call.has_result("file")) throw PassOver();
    Builder::from_onnx_memory(scene_.trace.blob((*call.result)["file"]).bytes,
                              call.options({"data_folder", "load_weights"}));
  }

  void build(const Call& call) {
    const Rebuilder& builder = builders_.of(call);
    const PlayedEngine& made =
        keep(call, {builder.build(call.options()), matters(builder.lack(), call)});
    if (is_comparable(made, call, "structure") &&
        read_report(made.engine.describe()).string("structure") != call.result->string("structure"))
      throw Differs("the engine has another graph than the one that was recorded");
  }

  void open(const Call& call) {
    if (!call.arguments.has("file") && !call.has_result("file")) throw PassOver();
    const Field file = engine_file_of(call);
    const PlayedEngine engine{Engine::from_memory(scene_.trace.blob(file).bytes),
                              file.flag("stand_ins")};
    const std::vector<Field> omitted = file.items("omitted");
    keep(call, omitted.empty() ? engine : refitted(engine, omitted, {}));
  }

  void refit(const Call& call) {
    keep(call, refitted(scene_.engines.of(call), call.arguments.items("weights"), call.options()));
  }

  /// No file is written, so one that could not be is no matter.
  void write(const Call& call) {
    if (call.status() == INGOT_ERROR_SYSTEM || call.status() == INGOT_ERROR_FILE) throw PassOver();
    const PlayedEngine& played = scene_.engines.of(call);
    const Array file = played.engine.to_memory();
    if (is_comparable(played, call, "header") &&
        to_string(digest_of(file.bytes().first(capture::kEngineHeaderBytes))) !=
            call.result->string("header"))
      throw Differs("the engine has other bytes than the one that was recorded");
  }

 private:
  const PlayedEngine& keep(const Call& call, PlayedEngine made) {
    if (made.is_invented) scene_.notice(kLackOfWeights);
    scene_.outcome.engine = made.engine;
    return scene_.engines.make(call, std::move(made));
  }

  [[nodiscard]] PlayedEngine refitted(const PlayedEngine& base, const std::vector<Field>& weights,
                                      const Options& options) const {
    bool is_invented = base.is_invented;
    std::vector<ir::Tensor> tensors;
    std::map<std::string, TensorView> views;
    for (const Field& weight : weights) {
      const std::string name = weight["name"].string();
      is_invented = is_invented || !has_values(weight["tensor"]);
      tensors.push_back(scene_.trace.tensor(weight["tensor"], Role::Weight, name));
      views.emplace(name, view_of(tensors.back()));
    }
    return {base.engine.refit(views, options), is_invented};
  }

  [[nodiscard]] bool is_comparable(const PlayedEngine& engine, const Call& call,
                                   std::string_view key) const {
    return call.has_result(key) && !engine.is_invented && scene_.log.library() == ingot_version();
  }

  Scene& scene_;
  Handles<Rebuilder> builders_{"builder"};
};

}  // namespace

Handlers build_handlers(Scene& scene) {
  const auto self = std::make_shared<BuildPlayer>(scene);
  Handlers handlers{{"builder_create", handler(self, &BuildPlayer::create)},
                    {"builder_from_onnx", handler(self, &BuildPlayer::read_model)},
                    {"builder_from_onnx_memory", handler(self, &BuildPlayer::read_model)},
                    {"builder_build", handler(self, &BuildPlayer::build)},
                    {"builder_destroy", handler(self, &BuildPlayer::destroy_builder)},
                    {"engine_open", handler(self, &BuildPlayer::open)},
                    {"engine_open_with_options", handler(self, &BuildPlayer::open)},
                    {"engine_from_memory", handler(self, &BuildPlayer::open)},
                    {"engine_refit", handler(self, &BuildPlayer::refit)},
                    {"engine_save", handler(self, &BuildPlayer::write)},
                    {"engine_to_memory", handler(self, &BuildPlayer::write)},
                    {"engine_destroy", handler(self, &BuildPlayer::destroy_engine)}};
  for (const std::string_view function : step_functions())
    handlers[function] = handler(self, &BuildPlayer::step);
  return handlers;
}

}  // namespace ingot::replay
