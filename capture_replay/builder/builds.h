// How a trace tells of builder requests.
#pragma once

#include "aot/request.h"
#include "capture_replay/call.h"

namespace ingot::capture {

/// The function of the C ABI that makes this request.
std::string_view function_for(const aot::Request& request);
/// `ids` are those that it will give.
void describe(const aot::Request& request, const Ints& ids, DeferredWeights& deferred, Call& call);

}  // namespace ingot::capture
