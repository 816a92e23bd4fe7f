// The memory and the semaphores of Vulkan and Direct3D 12.
#include "api/recording.h"
#include "api/runtime/handles.h"

using namespace ingot;       // NOLINT(google-build-using-namespace)
using namespace ingot::api;  // NOLINT(google-build-using-namespace)

struct ingot_semaphore {
  std::shared_ptr<runtime::Semaphore> semaphore;
};

namespace {

runtime::SharedHandle shared(ingot_handle_kind kind, intptr_t handle) {
  return {static_cast<runtime::SharedHandle::Kind>(kind), handle};
}

ingot_status order(std::string_view function, ingot_context* context,
                   const ingot_semaphore* semaphore, uint64_t value,
                   decltype(&runtime::Queue::signal) step) {
  const auto arguments = [&](Call& call) {
    call.uses(context).uses(semaphore).add("value", value);
  };
  return guard(function, arguments, [&] {
    runtime::Queue& queue = required(context, "context").context->queue();
    (queue.*step)(required(semaphore, "semaphore").semaphore, value);
  });
}

}  // namespace

ingot_status ingot_buffer_import(ingot_runtime* runtime, ingot_handle_kind kind, intptr_t handle,
                                 size_t size, ingot_buffer** buffer) {
  const auto arguments = [&](Call& call) {
    call.uses(runtime).add("kind", kind).add("size", size);
  };
  return create(__func__, buffer, arguments, [&] {
    check(kind >= INGOT_VULKAN_MEMORY && kind <= INGOT_D3D12_RESOURCE,
          "{} is not a kind of memory, such as INGOT_VULKAN_MEMORY", kind);
    check(size > 0 && size <= INT64_MAX, "the memory cannot have {} bytes: give its whole size",
          size);
    const auto& owner = required(runtime, "runtime").runtime;
    return ingot_buffer{
        owner, size,
        owner->device().import_memory(shared(kind, handle), static_cast<int64_t>(size))};
  });
}

ingot_status ingot_semaphore_import(ingot_runtime* runtime, ingot_handle_kind kind, intptr_t handle,
                                    ingot_semaphore** semaphore) {
  const auto arguments = [&](Call& call) { call.uses(runtime).add("kind", kind); };
  return create(__func__, semaphore, arguments, [&] {
    check(kind >= INGOT_VULKAN_SEMAPHORE && kind <= INGOT_D3D12_FENCE,
          "{} is not a kind of semaphore, such as INGOT_VULKAN_SEMAPHORE", kind);
    return required(runtime, "runtime").runtime->device().import_semaphore(shared(kind, handle));
  });
}

void ingot_semaphore_destroy(ingot_semaphore* semaphore) { destroy(__func__, semaphore); }

ingot_status ingot_context_await(ingot_context* context, const ingot_semaphore* semaphore,
                                 uint64_t value) {
  return order(__func__, context, semaphore, value, &runtime::Queue::await);
}

ingot_status ingot_context_signal(ingot_context* context, const ingot_semaphore* semaphore,
                                  uint64_t value) {
  return order(__func__, context, semaphore, value, &runtime::Queue::signal);
}
