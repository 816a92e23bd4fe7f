#include "cli/exec/log.h"

#include <fmt/chrono.h>

namespace ingot::exec {

void say(const std::string& line, char level) {
  std::FILE* stream = level == 'W' || level == 'E' ? stderr : stdout;
  fmt::print(stream, "[{:%m/%d/%Y-%H:%M:%S}] [{}] {}\n", fmt::localtime(std::time(nullptr)), level,
             line);
  std::fflush(stream);
}

}  // namespace ingot::exec
