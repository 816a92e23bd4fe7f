#include "capture_replay/format.h"
#include "capture_replay/replay/scene.h"
#include "support/error.h"

namespace ingot::replay {
namespace {

/// Calls that touch the app's own code, files or memory; and those that only hold other calls.
constexpr std::array<std::string_view, 22> kNeverRepeated{"buffer_copy",
                                                          "buffer_create",
                                                          "buffer_create_for",
                                                          "buffer_destroy",
                                                          "buffer_import",
                                                          "buffer_write",
                                                          "cache_clear",
                                                          "cache_merge",
                                                          "cache_prune",
                                                          "cache_warm",
                                                          "context_await",
                                                          "context_set_output_allocator",
                                                          "context_signal",
                                                          "engine_refit_from_file",
                                                          "engine_refit_from_memory",
                                                          "runtime_import_cache",
                                                          "runtime_register_plugin",
                                                          "runtime_set_communicator",
                                                          "semaphore_destroy",
                                                          "semaphore_import",
                                                          "set_log_callback",
                                                          "set_progress_callback"};

bool needs_runtime(std::string_view function) {
  return function.starts_with("runtime_") || function.starts_with("model_") ||
         function.starts_with("context_") || function == "engine_plan";
}

std::string tell(ingot_status status, const std::string& error) {
  return status == INGOT_OK
             ? "success"
             : fmt::format("the {} error \"{}\"", capture::kStatusNames.at(status), error);
}

/// A file is read from the trace, but an error should speak of it as the app's did.
std::string with_path(std::string error, const Call& call) {
  constexpr std::string_view kStandIn = "'in memory'";
  const std::string path = (call.has_result("path") ? *call.result : call.arguments).string("path");
  const size_t at = error.find(kStandIn);
  return path.empty() || at == std::string::npos
             ? error
             : error.replace(at, kStandIn.size(), "'" + path + "'");
}

class Player {
 public:
  explicit Player(Scene& scene)
      : scene_(scene), outcome_(scene.outcome), handlers_(build_handlers(scene)) {
#if INGOT_RUNTIME
    handlers_.merge(run_handlers(scene));
#endif
  }

  void play(const Call& call) {
    ingot_status status = INGOT_OK;
    std::string error;
    std::optional<std::string> difference;
    try {
      repeat(call);
    } catch (const PassOver&) {
      ++outcome_.passed_over;
      return;
    } catch (const Differs& differs) {
      difference = differs.what();
    } catch (const Exception& failure) {
      status = failure.status();
      error = with_path(failure.what(), call);
    }
    ++outcome_.repeated;
    const auto finding = [&](const std::string& what) {
      return Finding{call.place, call.function, what};
    };
    const std::optional<ingot_status> recorded = call.status();
    if (!recorded) return outcome_.unfinished.push_back(finding(tell(status, error)));
    const std::string was = tell(*recorded, call.result->string("error"));
    // Another version may word an error otherwise.
    if (scene_.log.library() == ingot_version() ? was != tell(status, error) : recorded != status) {
      difference =
          fmt::format("it was recorded with {}, and now ends with {}", was, tell(status, error));
    } else if (status != INGOT_OK) {
      outcome_.failures.push_back(finding(error));
    }
    if (difference && outcome_.differences++ == 0) outcome_.first_difference = finding(*difference);
  }

 private:
  void repeat(const Call& call) {
    if (!call.is_repeatable() || contains(kNeverRepeated, call.function)) throw PassOver();
    const auto found = handlers_.find(call.function);
    if (found == handlers_.end()) {
      if (INGOT_RUNTIME || !needs_runtime(call.function))
        call.arguments.refuse(
            fmt::format("this Ingot has no function '{}': use a newer one", call.function));
      scene_.notice("this Ingot was built without its runtime, so it repeats only builds");
      throw PassOver();
    }
    // A model's reader is not repeated, but the calls that it made are.
    if (!call.result && !call.function.starts_with("builder_from_onnx"))
      scene_.notice(fmt::format("call {}, {}, never returned when it was recorded", call.place,
                                call.function));
    found->second(call);
  }

  Scene& scene_;
  Outcome& outcome_;
  Handlers handlers_;
};

}  // namespace

Outcome play(const Trace& trace, const Settings& settings) {
  Outcome outcome;
  for (const Log& log : trace.logs()) {
    Scene scene{trace, log, settings, outcome};
    if (log.library() != ingot_version())
      scene.notice(fmt::format(
          "Ingot {} recorded this, so engines may differ, and are not compared", log.library()));
    if (log.dropped() > 0)
      scene.notice(
          fmt::format("{} old calls were dropped to keep to the trace's limit", log.dropped()));
    Player player(scene);
    trace.for_each_call(log, [&](const Call& call) { player.play(call); });
  }
  if (outcome.repeated == 0) {
    fail(Fault::File,
         "there is nothing to replay, since the trace holds no call{}: capture from "
         "before the app makes its engines",
         outcome.passed_over == 0 ? "" : " that can be repeated");
  }
  return outcome;
}

}  // namespace ingot::replay
