#pragma once

#include <cerrno>
#include <string>
#include <system_error>

namespace ingot::os {

inline std::string last_error() { return std::generic_category().message(errno); }

}  // namespace ingot::os
