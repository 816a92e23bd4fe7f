#include "support/statuses.h"

#include <system_error>

#include "support/progress.h"

namespace ingot {

ingot_status status_of(Fault fault) {
  switch (fault) {
    case Fault::Argument: return INGOT_ERROR_ARGUMENT;
    case Fault::File: return INGOT_ERROR_FILE;
    case Fault::Unsupported: return INGOT_ERROR_UNSUPPORTED;
    case Fault::Memory: return INGOT_ERROR_MEMORY;
    case Fault::System: return INGOT_ERROR_SYSTEM;
    case Fault::Device: return INGOT_ERROR_DEVICE;
    case Fault::NoDriver: return INGOT_ERROR_NO_DRIVER;
    case Fault::OldDriver: return INGOT_ERROR_OLD_DRIVER;
    case Fault::NoGpu: return INGOT_ERROR_NO_GPU;
    case Fault::OldGpu: return INGOT_ERROR_OLD_GPU;
    case Fault::NoNvrtc: return INGOT_ERROR_NO_NVRTC;
    case Fault::NoCpuModule: return INGOT_ERROR_NO_CPU_MODULE;
    case Fault::DeviceLost: return INGOT_ERROR_DEVICE_LOST;
  }
  return INGOT_ERROR_INTERNAL;
}

Failure current_failure() noexcept {
  try {
    throw;
  } catch (const Error& error) {
    return {status_of(error.fault()), error.what()};
  } catch (const Cancelled& cancelled) {
    return {INGOT_ERROR_CANCELLED, cancelled.what()};
  } catch (const std::system_error& error) {
    return {INGOT_ERROR_SYSTEM, error.what()};
  } catch (const std::bad_alloc&) {
    return {INGOT_ERROR_MEMORY, "out of memory"};
  } catch (const std::exception& error) {
    return {INGOT_ERROR_INTERNAL, error.what()};
  } catch (...) {
    return {INGOT_ERROR_ARGUMENT, "a callback threw an exception"};
  }
}

}  // namespace ingot
