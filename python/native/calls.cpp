#include "calls.h"

#include <chrono>
#include <cstring>

namespace ingot::python {
namespace {

namespace nb = nanobind;
using Clock = std::chrono::steady_clock;

thread_local std::exception_ptr deferred;
thread_local ProgressListener::Callback progress;
thread_local Clock::time_point last_heard;

/// Taking the GIL may cost milliseconds, so a short call never does.
void hear_signals() {
  constexpr std::chrono::milliseconds kInterval{50};
  if (Clock::now() - last_heard < kInterval) return;
  const nb::gil_scoped_acquire acquire;
  last_heard = Clock::now();
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

int32_t should_go_on(void* /*user*/, const char* stage, int64_t done, int64_t total) {
  try {
    hear_signals();
    return !progress || progress(stage, done, total) ? 1 : 0;
  } catch (...) {
    defer(std::current_exception());
    return 0;
  }
}

void translate(const std::exception_ptr& exception, void* /*payload*/) {
  try {
    try {
      std::rethrow_exception(exception);
    } catch (const Exception&) {
      if (deferred) std::rethrow_exception(std::exchange(deferred, nullptr));
      throw;
    }
  } catch (nb::python_error& error) {
    error.restore();
  } catch (const Exception& error) {
    const nb::object type = nb::module_::import_("ingot.errors").attr("_BY_STATUS")[error.status()];
    // It may quote a damaged file.
    const nb::object message =
        nb::steal(PyUnicode_DecodeUTF8(error.what(), std::strlen(error.what()), "replace"));
    PyErr_SetObject(type.ptr(), message.ptr());
  }
}

}  // namespace

Unlocked::Unlocked() {
  [[maybe_unused]] thread_local const ingot_status kListening =
      ingot_set_progress_callback(should_go_on, nullptr);
  last_heard = Clock::now();
}

void defer(std::exception_ptr exception) { deferred = std::move(exception); }

void set_progress(ProgressListener::Callback callback) { progress = std::move(callback); }

void translate_exceptions() { nb::register_exception_translator(translate); }

}  // namespace ingot::python
