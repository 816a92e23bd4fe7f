#include "support/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include "support/os.h"

namespace ingot {
namespace {

spdlog::logger& logger() {
  static spdlog::logger instance = [] {
    spdlog::logger made("ingot", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    made.set_pattern("ingot: %l: %v");
    made.set_level(spdlog::level::from_str(os::environment("INGOT_LOG").value_or("warning")));
    return made;
  }();
  return instance;
}

spdlog::level::level_enum native(LogLevel level) {
  if (level == LogLevel::Debug) return spdlog::level::debug;
  return level == LogLevel::Info ? spdlog::level::info : spdlog::level::warn;
}

}  // namespace

bool is_logged(LogLevel level) { return logger().should_log(native(level)); }

void write_log(LogLevel level, const std::string& message) { logger().log(native(level), message); }

}  // namespace ingot
