// The composite operations in small steps and loops, one file for each. See ir/composite_ops.h.
#pragma once

#include "codegen/program.h"
#include "ir/vocabulary/flow.h"
#include "ir/vocabulary/idioms.h"

namespace ingot::jit {

using namespace ir;  // NOLINT(google-build-using-namespace)

// A size is that of the result's last axis.
Value expand(const Sort& op, Value x, const Sym& count);
Value expand(const Scan& op, Value x);
Value expand(const Compact& op, Value flags, const Sym& count);
Value expand(const Nms& op, const Values& inputs, const Sym& most);
Value expand(const Fft& op, const Values& inputs, const codegen::Target& target);
Value expand(const PagedAttention& op, const Values& inputs, const codegen::Target& target);
Value expand(const Recurrence& op, const Values& inputs);

}  // namespace ingot::jit
