// Faults, as the C API numbers them.
#pragma once

#include "ingot/ingot.h"
#include "support/error.h"

namespace ingot::api {

ingot_status status_of(Fault fault);

}  // namespace ingot::api
