// Diagnostics on standard error. INGOT_LOG=debug|info|warning|off sets how much is said.
#pragma once

#include "support/format.h"

namespace ingot {

enum class LogLevel : uint8_t { Debug, Info, Warning };

bool is_logged(LogLevel level);
void write_log(LogLevel level, const std::string& message);

template <class... Arguments>
void log(LogLevel level, std::string_view pattern, const Arguments&... arguments) {
  if (is_logged(level)) write_log(level, text(pattern, arguments...));
}

}  // namespace ingot
