// Failures. An Error is the user's to cure; a Bug is ours.
#pragma once

#include <stdexcept>

#include "support/text.h"

namespace ingot {

enum class Fault : uint8_t {
  Argument,     ///< A call was given something that it cannot take.
  File,         ///< A model, engine or tensor file is missing, damaged or invalid.
  Unsupported,  ///< Valid, but beyond what Ingot does.
  Memory,       ///< The device is out of memory.
  System,       ///< The operating system refused.
  Device,       ///< The GPU, its driver or a compiler failed, in none of the ways that follow.
  NoDriver,
  OldDriver,
  NoGpu,
  OldGpu,
  NoNvrtc,
  NoCpuModule,
  DeviceLost,
};

/// Whether another device might do.
constexpr bool is_of_device(Fault fault) { return fault >= Fault::Device; }

class Error : public std::runtime_error {
 public:
  Error(Fault fault, const std::string& message) : std::runtime_error(message), fault_(fault) {}
  [[nodiscard]] Fault fault() const { return fault_; }

 private:
  Fault fault_;
};

class Bug : public std::logic_error {
 public:
  using std::logic_error::logic_error;
};

template <class... Arguments>
[[noreturn]] void fail(Fault fault, fmt::format_string<const Arguments&...> pattern,
                       const Arguments&... arguments) {
  throw Error(fault, fmt::format(pattern, arguments...));
}

/// Fails with Fault::Argument unless `condition` holds.
template <class... Arguments>
void check(bool condition, fmt::format_string<const Arguments&...> pattern,
           const Arguments&... arguments) {
  if (!condition) fail(Fault::Argument, pattern, arguments...);
}

template <class... Arguments>
[[noreturn]] void bug(fmt::format_string<const Arguments&...> pattern,
                      const Arguments&... arguments) {
  throw Bug("a bug in Ingot, please report it: " + fmt::format(pattern, arguments...));
}

}  // namespace ingot
