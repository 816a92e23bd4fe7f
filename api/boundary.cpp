#include "api/boundary.h"

#include <cstring>

#include "api/recording.h"
#include "support/log.h"
#include "support/os.h"
#include "support/progress.h"

namespace ingot::api {
namespace {

struct LastError {
  std::string message;
};

std::string& last_error() { return os::of_this_thread<LastError>().message; }

}  // namespace

ingot_status guard(const std::function<void()>& call) noexcept {
  try {
    call();
    return INGOT_OK;
  } catch (...) {
    const auto [status, message] = current_failure();
    return ingot_fail(status, message);
  }
}

std::string to_report(const Json& contents) {
  Json report{{"report_version", 1}};
  report.update(contents);
  return dump(report);
}

void give_report(char** result, const std::function<std::string()>& make) {
  required(result, "place for the report") = nullptr;
  const std::string json = make();
  *result = new char[json.size() + 1];
  std::memcpy(*result, json.c_str(), json.size() + 1);
}

SharedBytes copy_of(const void* data, size_t size) {
  std::vector<std::byte> copy;
  copy.reserve(size);
  const Stage stage("copy");
  for_each_piece(bytes_at(data, size),
                 [&](Bytes piece) { copy.insert(copy.end(), piece.begin(), piece.end()); });
  return SharedBytes::holding(std::move(copy));
}

}  // namespace ingot::api

ingot_status ingot_set_log_callback(ingot_log_callback callback, void* user,
                                    ingot_log_level least) {
  return ingot::api::guard(__func__, nullptr, [&] {
    using ingot::LogLevel;
    ingot::check(least >= INGOT_LOG_DEBUG && least <= INGOT_LOG_WARNING,
                 "{} is not a level of the log", least);
    const auto sink = [=](LogLevel level, const std::string& message) {
      callback(user, static_cast<ingot_log_level>(level), message.c_str());
    };
    redirect_log(callback != nullptr ? ingot::LogSink(sink) : nullptr,
                 static_cast<LogLevel>(least));
  });
}

ingot_status ingot_set_progress_callback(ingot_progress_callback callback, void* user) {
  return ingot::api::guard(__func__, nullptr, [&] {
    const auto observer = [=](const char* stage, int64_t done, int64_t total) {
      return callback(user, stage, done, total) != 0;
    };
    ingot::observe_progress(callback != nullptr ? ingot::ProgressObserver(observer) : nullptr);
  });
}

ingot_status ingot_fail(ingot_status status, const char* message) {
  try {
    ingot::api::last_error() = message != nullptr ? message : "";
  } catch (const std::bad_alloc&) {
    ingot::api::last_error().clear();
  }
  return status;
}

const char* ingot_version() { return INGOT_VERSION; }
const char* ingot_last_error() { return ingot::api::last_error().c_str(); }
void ingot_free(char* report) { delete[] report; }  // NOLINT(readability-non-const-parameter)
