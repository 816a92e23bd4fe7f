#include "support/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include "support/os.h"

namespace ingot {
namespace {

spdlog::level::level_enum native(LogLevel level) {
  if (level == LogLevel::Debug) return spdlog::level::debug;
  return level == LogLevel::Info ? spdlog::level::info : spdlog::level::warn;
}

struct Log {
  Log() {
    logger.set_pattern("ingot: %l: %v");
    logger.set_level(usual_level);
  }

  /// It outlives the globals, whose destructors may have something to say.
  static Log& instance() {
    static Log& log = *new Log;
    return log;
  }

  spdlog::level::level_enum usual_level =
      spdlog::level::from_str(os::environment("INGOT_LOG").value_or("warning"));
  spdlog::logger logger{"ingot", std::make_shared<spdlog::sinks::stderr_sink_st>()};
  std::recursive_mutex mutex;
  LogSink sink;
};

}  // namespace

void redirect_log(LogSink sink, LogLevel least) {
  Log& log = Log::instance();
  const std::scoped_lock lock(log.mutex);
  log.logger.set_level(sink ? native(least) : log.usual_level);
  log.sink = std::move(sink);
}

bool is_logged(LogLevel level) { return Log::instance().logger.should_log(native(level)); }

void write_log(LogLevel level, const std::string& message) {
  Log& log = Log::instance();
  const std::scoped_lock lock(log.mutex);
  if (!log.sink) return log.logger.log(native(level), message);
  if (is_logged(level)) log.sink(level, message);
}

}  // namespace ingot
