// The boundary of the calls that a capture records. `arguments` and `results` tell a Call of them,
// or are null if there is nothing to tell. Without a capture they cost one branch.
#pragma once

#include "api/boundary.h"
#include "capture_replay/call.h"

namespace ingot::api {

using capture::Call;

namespace detail {
void record(std::string_view function, const Call::Describe& arguments,
            const std::function<void()>& body, const Call::Describe& results);
}

/// What `body` throws goes on to the caller.
template <class Arguments, class Body, class Results = std::nullptr_t>
void record(std::string_view function, const Arguments& arguments, const Body& body,
            const Results& results = {}) {
  if (capture::is_on()) [[unlikely]]
    return detail::record(function, arguments, body, results);
  body();
}

template <class Arguments, class Body, class Results = std::nullptr_t>
ingot_status guard(std::string_view function, const Arguments& arguments, const Body& body,
                   const Results& results = {}) noexcept {
  return guard([&] { record(function, arguments, body, results); });
}

/// For a call that is recorded only once `convert` has made sense of its arguments.
template <class Convert>
void record_if_malformed(std::string_view function, const Convert& convert) {
  try {
    convert();
  } catch (const Error&) {
    record(function, [](Call& call) { call.add("malformed", true); }, [] { throw; });
  }
}

template <class Arguments, class Make, class Results = std::nullptr_t>
ingot_status report(std::string_view function, char** result, const Arguments& arguments,
                    const Make& make, const Results& results = {}) noexcept {
  return guard(function, arguments, [&] { give_report(result, make); }, results);
}

/// For a call that makes a handle, which is null unless it succeeds.
template <class T, class Arguments, class Make, class Results = std::nullptr_t>
void record_making(std::string_view function, T** handle, const Arguments& arguments,
                   const Make& make, const Results& results = {}) {
  record(
      function,
      [&](Call& call) {
        call.makes(static_cast<T*>(nullptr));
        required(handle, "place for the result");
        call.tell(arguments);
      },
      [&] { give(handle, make); },
      [&](Call& call) {
        if (call.has_succeeded()) call.made(*handle).tell(results);
      });
}

template <class T, class Arguments, class Make, class Results = std::nullptr_t>
ingot_status create(std::string_view function, T** handle, const Arguments& arguments,
                    const Make& make, const Results& results = {}) noexcept {
  return guard([&] { record_making(function, handle, arguments, make, results); });
}

template <class T>
void destroy(std::string_view function, T* handle) noexcept {
  if (handle == nullptr) return;
  guard(function, [&](Call& call) { call.destroys(handle); }, [&] { delete handle; });
}

}  // namespace ingot::api
