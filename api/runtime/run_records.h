// How a trace tells of inferences, and of the app's device memory.
#pragma once

#include "capture_replay/call.h"
#include "runtime/exec/context.h"

namespace ingot::api {

/// An address means nothing elsewhere, so this is only how far it lies past a multiple of 256.
Json alignment_of(const void* device_memory);

/// What the inputs in the app's memory hold now, if the trace takes data.
void add_lent_inputs(runtime::Context& context, capture::Call& call);

/// The kernels that the last inference ran, and its outputs. It waits if the trace takes data.
void add_inference(runtime::Context& context, capture::Call& call);

}  // namespace ingot::api
