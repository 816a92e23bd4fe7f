#include "api/recording.h"

#include "capture_replay/recorder.h"
#include "support/options.h"

namespace ingot::api {
namespace {

capture::Settings settings_for(const std::string& trace, const ingot_option* options) {
  constexpr int64_t kLeastLimit = 4096;
  check(!trace.empty(), "a trace needs the name of a folder");
  const OptionList list(options, {"data", "limit", "weights"});
  capture::Settings settings{os::absolute(trace)};
  settings.has_weights = list.flag("weights", settings.has_weights);
  settings.has_data = list.flag("data", settings.has_data);
  settings.limit = list.bytes("limit", settings.limit);
  check(settings.limit >= kLeastLimit, "a trace's limit is at least 4K, not {}", settings.limit);
  return settings;
}

/// The options have the form KEY=VALUE,KEY=VALUE.
capture::Settings settings_for(const std::string& trace, const std::string& options) {
  const auto pairs = transformed(split(options, ','), [](const std::string& option) {
    std::vector<std::string> pair = split(option, '=');
    check(pair.size() == 2, "INGOT_CAPTURE_OPTIONS must have the form data=true,limit=512M");
    return pair;
  });
  const auto list = transformed(
      pairs, [](const auto& pair) { return ingot_option{pair[0].c_str(), pair[1].c_str()}; });
  return settings_for(trace, concatenated(list, {{}}).data());
}

[[maybe_unused]] const bool kFollowsEnvironment = [] {
  const std::string trace = os::environment("INGOT_CAPTURE").value_or("");
  if (trace.empty()) return false;
  capture::start_when_needed([trace] {
    return settings_for(trace, os::environment("INGOT_CAPTURE_OPTIONS").value_or(""));
  });
  return true;
}();

}  // namespace

void detail::record(std::string_view function, const Call::Describe& arguments,
                    const std::function<void()>& body, const Call::Describe& results) {
  std::shared_ptr<capture::Recorder> recorder = capture::current_recorder();
  if (!recorder) return body();
  Call call(std::move(recorder), function);
  call.begin(arguments);
  try {
    body();
  } catch (...) {
    const auto [status, message] = current_failure();
    call.end(status, message, results);
    throw;
  }
  call.end(INGOT_OK, {}, results);
}

}  // namespace ingot::api

ingot_status ingot_capture_start(const char* trace, const ingot_option* options) {
  using namespace ingot::api;  // NOLINT(google-build-using-namespace)
  return guard([&] {
    ingot::capture::Settings settings = settings_for(required(trace, "trace"), options);
    settings.is_the_apps_own = true;
    ingot::capture::start(settings);
  });
}

void ingot_capture_stop() { ingot::api::guard(ingot::capture::stop); }

ingot_status ingot_allow_capture() { return ingot::api::guard(ingot::capture::allow); }
