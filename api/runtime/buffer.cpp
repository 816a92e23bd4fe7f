#include "api/recording.h"
#include "api/runtime/handles.h"

using namespace ingot;       // NOLINT(google-build-using-namespace)
using namespace ingot::api;  // NOLINT(google-build-using-namespace)

namespace {

runtime::Address address_in(const ingot_buffer& buffer, size_t offset, size_t count) {
  check(offset <= buffer.size && count <= buffer.size - offset,
        "{} bytes at offset {} do not lie in a buffer of {}", count, offset, buffer.size);
  return buffer.memory.address + offset;
}

/// Does work on these bytes of it, and waits for that.
void touch(const ingot_buffer& buffer, size_t offset, size_t count,
           const std::function<void(runtime::Queue&, runtime::Address)>& work) {
  const std::unique_ptr<runtime::Queue> queue = buffer.runtime->device().make_queue({});
  work(*queue, address_in(buffer, offset, count));
  queue->wait();
}

ingot_buffer zeros_on(const std::shared_ptr<runtime::Runtime>& owner, size_t size) {
  const auto bytes = static_cast<int64_t>(std::clamp<size_t>(size, 1, INT64_MAX / 2));
  ingot_buffer made{owner, size, owner->allocate(bytes)};
  touch(made, 0, size, [&](auto& queue, auto address) { queue.zero(address, bytes); });
  return made;
}

}  // namespace

ingot_status ingot_buffer_create(ingot_runtime* runtime, size_t size, ingot_buffer** buffer) {
  const auto arguments = [&](Call& call) { call.uses(runtime).add("size", size); };
  return create(__func__, buffer, arguments,
                [&] { return zeros_on(required(runtime, "runtime").runtime, size); });
}

ingot_status ingot_buffer_create_for(ingot_model* model, const char* input, size_t size,
                                     ingot_buffer** buffer) {
  const auto arguments = [&](Call& call) { call.uses(model).add("name", input).add("size", size); };
  return create(__func__, buffer, arguments, [&] {
    const runtime::Model& self = *required(model, "model").model;
    return zeros_on(
        {self.shared_runtime(), &self.runtime().on(self.device_for(required(input, "name")))},
        size);
  });
}

void* ingot_buffer_data(const ingot_buffer* buffer) {
  return buffer != nullptr ? runtime::pointer_to(buffer->memory.address) : nullptr;
}

ingot_status ingot_buffer_write(ingot_buffer* buffer, size_t offset, const void* data,
                                size_t size) {
  const auto arguments = [&](Call& call) {
    call.uses(buffer).add("offset", offset).add("size", size);
  };
  return guard(__func__, arguments, [&] {
    touch(required(buffer, "buffer"), offset, size,
          [&](auto& queue, auto address) { queue.upload(address, bytes_at(data, size)); });
  });
}

ingot_status ingot_buffer_read(ingot_buffer* buffer, size_t offset, void* data, size_t size) {
  return guard([&] {
    touch(required(buffer, "buffer"), offset, size, [&](auto& queue, auto address) {
      queue.download(required(static_cast<std::byte*>(data), size, "data"), address);
    });
  });
}

ingot_status ingot_buffer_copy(ingot_buffer* to, size_t to_offset, const ingot_buffer* from,
                               size_t from_offset, size_t size) {
  const auto arguments = [&](Call& call) {
    call.uses(to).add("offset", to_offset).add("size", size);
  };
  return guard(__func__, arguments, [&] {
    const runtime::Address source = address_in(required(from, "buffer"), from_offset, size);
    check(required(to, "buffer").runtime == from->runtime, "the buffers are of two runtimes");
    touch(*to, to_offset, size, [&](auto& queue, auto address) {
      check(std::max(address, source) >= std::min(address, source) + size,
            "the bytes would be copied over themselves");
      queue.copy(address, source, static_cast<int64_t>(size));
    });
  });
}

void ingot_buffer_destroy(ingot_buffer* buffer) { destroy(__func__, buffer); }
