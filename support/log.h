// Diagnostics. Unless the app takes them, they go to standard error, and
// INGOT_LOG=debug|info|warning|off sets how much is said.
#pragma once

#include <functional>

#include "support/text.h"

namespace ingot {

enum class LogLevel : uint8_t { Debug, Info, Warning };

/// It is called on any thread, but on one at a time.
using LogSink = std::function<void(LogLevel, const std::string&)>;

/// Null restores standard error. The sink before it is not called once this returns.
void redirect_log(LogSink sink, LogLevel least);

bool is_logged(LogLevel level);
void write_log(LogLevel level, const std::string& message);

template <class... Arguments>
void log(LogLevel level, fmt::format_string<const Arguments&...> pattern,
         const Arguments&... arguments) {
  if (is_logged(level)) write_log(level, fmt::format(pattern, arguments...));
}

}  // namespace ingot
