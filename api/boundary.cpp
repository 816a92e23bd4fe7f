#include "api/boundary.h"

#include <cstring>

namespace ingot::api {
namespace {

thread_local std::string last_error;

ingot_status failure(ingot_status status, const char* message) noexcept {
  try {
    last_error = message;
  } catch (const std::bad_alloc&) {
    last_error.clear();
  }
  return status;
}

ingot_status status_of(Fault fault) {
  switch (fault) {
    case Fault::Argument: return INGOT_ERROR_ARGUMENT;
    case Fault::File: return INGOT_ERROR_FILE;
    case Fault::Unsupported: return INGOT_ERROR_UNSUPPORTED;
    case Fault::Device: return INGOT_ERROR_DEVICE;
    case Fault::Memory: return INGOT_ERROR_MEMORY;
    default: return INGOT_ERROR_SYSTEM;
  }
}

}  // namespace

ingot_status guard(const std::function<void()>& call) noexcept {
  try {
    call();
    return INGOT_OK;
  } catch (const Error& error) {
    return failure(status_of(error.fault()), error.what());
  } catch (const std::bad_alloc&) {
    return failure(INGOT_ERROR_MEMORY, "out of memory");
  } catch (const std::exception& error) {
    return failure(INGOT_ERROR_INTERNAL, error.what());
  }
}

ingot_status report(char** result, const std::function<std::string()>& make) {
  return guard([&] {
    required(result, "place for the report") = nullptr;
    const std::string json = make();
    *result = new char[json.size() + 1];
    std::memcpy(*result, json.c_str(), json.size() + 1);
  });
}

}  // namespace ingot::api

const char* ingot_version() { return INGOT_VERSION; }
const char* ingot_last_error() { return ingot::api::last_error.c_str(); }
void ingot_free(char* report) { delete[] report; }  // NOLINT(readability-non-const-parameter)
