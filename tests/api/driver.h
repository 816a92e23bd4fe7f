// The driver, as an app that uses CUDA itself calls it.
#pragma once

#include "runtime/device/cuda/driver.h"

namespace ingot::tests {

// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define DRIVER(name) driver_function<decltype(name)>(#name)

template <class Function>
Function* driver_function(const char* name) {
  const std::optional<os::Library> library = os::Library::open("libcuda.so.1");
  void* address = nullptr;
  if (library)
    library->function<decltype(cuGetProcAddress)>("cuGetProcAddress_v2")(name, &address, 12040, 0,
                                                                         nullptr);
  return reinterpret_cast<Function*>(address);
}

}  // namespace ingot::tests
