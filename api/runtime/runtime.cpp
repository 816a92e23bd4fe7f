#include "api/recording.h"
#include "api/reports.h"
#include "api/runtime/handles.h"
#include "api/runtime/options.h"
#include "jit/schedule/bind.h"

using namespace ingot;       // NOLINT(google-build-using-namespace)
using namespace ingot::api;  // NOLINT(google-build-using-namespace)

namespace {

runtime::KernelLoader& loader_of(ingot_runtime* runtime) {
  return required(runtime, "runtime").runtime->loader();
}

runtime::Allocation allocate(const ingot_allocator& app, int64_t bytes) {
  void* start = app.allocate(app.user, bytes);
  if (start == nullptr)
    fail(Fault::Memory, "the app's allocator has no {} bytes: free some, or use smaller inputs",
         bytes);
  const std::shared_ptr<void> owner(
      start, [app, bytes](void* memory) { app.free(app.user, memory, bytes); });
  check(runtime::address_of(start) % jit::kAlignment == 0,
        "the app's allocator must give multiples of {} bytes", jit::kAlignment);
  return {runtime::address_of(start), bytes, owner};
}

void call_plugin(ingot_plugin_callback callback, void* user, const std::string& name,
                 const codegen::cpu::PluginCall& call) {
  const auto view = [](const codegen::cpu::PluginCall::Operand& x) {
    return ingot_tensor{
        static_cast<ingot_type>(x.type), INGOT_HOST, x.shape.size(), x.shape.data(), nullptr,
        runtime::pointer_to(x.address)};
  };
  const auto inputs = transformed(call.inputs, view);
  const auto outputs = transformed(call.outputs, view);
  const auto attributes = transformed(call.numbers, [](const auto& entry) -> ingot_attribute {
    const char* key = entry.first.c_str();
    if (const auto* real = std::get_if<double>(&entry.second))
      return {key, INGOT_ATTRIBUTE_REAL, 1, real};
    return {key, INGOT_ATTRIBUTE_INTEGER, 1, &std::get<int64_t>(entry.second)};
  });
  const ingot_plugin_call operands{inputs.data(),  inputs.size(),     outputs.data(),
                                   outputs.size(), attributes.data(), attributes.size()};
  const ingot_status status = callback(user, &operands);
  check(status == INGOT_OK, "the app's CPU form of the plugin '{}' failed, with status {}", name,
        status);
}

/// All that decides its kernels, but for the options.
void add_facts(const runtime::Device& device, Call& call) {
  const codegen::Target& target = device.target();
  call.add("device", device.name()).add("hardware", device.description());
  call.add("target", to_string(target)).add("compiler", device.compiler()->version());
  if (!target.is_gpu()) return;
  call.add("driver", device.driver()).add("sms", target.processors);
  call.add("shared_memory", target.shared_bytes);
}

}  // namespace

ingot_status ingot_engine_plan(const ingot_engine* engine, const ingot_option* options,
                               char** report) {
  const auto arguments = [&](Call& call) { call.uses(engine).add(options); };
  return api::report(__func__, report, arguments, [&] {
    const auto& contents = required(engine, "engine").engine;
    const OptionList list(options, {"fp16_sums", "longest_kernel_ms", "round_activations", "shape",
                                    "shared_memory", "sms", "source", "target", "tf32"});
    const std::string name = list.string("target").value_or("");
    const codegen::Target target =
        name == "cpu" ? runtime::open_device({name})->target() : named_target(name, list);
    return describe_plan(contents, target, contents->sizes_for(list.shapes()),
                         list.flag("source", false));
  });
}

ingot_status ingot_compile_kernel(const char* source, const ingot_option* options, char** report) {
  return api::report(report, [&] {
    const OptionList list(options, {"target"});
    return describe_kernel(required(source, "source"),
                           named_target(list.string("target").value_or(""), list));
  });
}

ingot_status ingot_runtime_create(const ingot_option* options, ingot_runtime** runtime) {
  return ingot_runtime_create_with_allocator(options, nullptr, runtime);
}

ingot_status ingot_runtime_create_with_allocator(const ingot_option* options,
                                                 const ingot_allocator* allocator,
                                                 ingot_runtime** runtime) {
  const auto make = [&] {
    const OptionList list(options, runtime_keys());
    runtime::RuntimeOptions chosen = runtime_options(list);
    if (allocator != nullptr) {
      check(allocator->allocate != nullptr && allocator->free != nullptr,
            "an allocator needs both of its functions");
      chosen.allocator = [app = *allocator](int64_t bytes) { return allocate(app, bytes); };
    }
    return std::make_shared<runtime::Runtime>(open_devices(device_options(list)), chosen);
  };
  return create(
      allocator != nullptr ? __func__ : "ingot_runtime_create", runtime,
      [&](Call& call) { call.add(options); }, make,
      [&](Call& call) { add_facts((*runtime)->runtime->device(), call); });
}

ingot_status ingot_runtime_register_plugin(ingot_runtime* runtime, const char* name,
                                           ingot_plugin_callback callback, void* user) {
  const auto arguments = [&](Call& call) { call.extends(runtime).add("name", name); };
  return guard(__func__, arguments, [&] {
    const std::string plugin = required(name, "name");
    check(callback != nullptr, "the callback is null");
    runtime::Runtime& self = *required(runtime, "runtime").runtime;
    for (size_t i = 0; i < self.device_count(); ++i)
      self.on(i).loader().add_host_plugins(
          {{plugin, [=](const auto& call) { call_plugin(callback, user, plugin, call); }}});
  });
}

ingot_status ingot_nccl_id(char** id) {
  return api::report(id, [] { return runtime::Nccl::open().make_id(); });
}

ingot_status ingot_runtime_set_communicator(ingot_runtime* runtime, void* communicator) {
  return guard(
      __func__, [&](Call& call) { call.extends(runtime); },
      [&] { required(runtime, "runtime").runtime->set_communicator(communicator); });
}

ingot_status ingot_runtime_export_cache(ingot_runtime* runtime, ingot_array** bytes) {
  return create(bytes, [&] {
    const auto image =
        std::make_shared<const std::string>(loader_of(runtime).cache().export_image());
    return as_tensor({bytes_of(*image), image});
  });
}

ingot_status ingot_runtime_import_cache(ingot_runtime* runtime, const void* data, size_t size) {
  return guard(
      __func__, [&](Call& call) { call.uses(runtime).add("size", size); },
      [&] { loader_of(runtime).cache().import_image(bytes_at(data, size)); });
}

ingot_status ingot_runtime_set_tactics(ingot_runtime* runtime, const ingot_option* tactics) {
  const auto arguments = [&](Call& call) { call.sets(runtime).add(tactics); };
  return guard(__func__, arguments, [&] {
    runtime::Tactics chosen;
    for (const ingot_option* next = tactics; next != nullptr && next->key != nullptr; ++next) {
      const std::optional<Digest> work = parse_digest(next->key);
      check(work.has_value(), "'{}' is not the key of a tactic: take those from a runtime's report",
            next->key);
      chosen[*work] = required(next->value, "tactic");
    }
    runtime::Runtime& self = *required(runtime, "runtime").runtime;
    for (size_t i = 0; i < self.device_count(); ++i) self.on(i).loader().set_tactics(chosen);
  });
}

ingot_status ingot_runtime_copy(ingot_runtime* runtime, void* to, const void* from, size_t size) {
  return guard([&] {
    ingot_runtime& self = required(runtime, "runtime");
    const auto target = required(static_cast<std::byte*>(to), size, "place to copy to");
    const std::scoped_lock lock(self.copying);
    if (!self.copies) self.copies = self.runtime->device().make_queue({});
    self.copies->copy(runtime::address_of(to), runtime::address_of(bytes_at(from, size).data()),
                      std::ssize(target));
    self.copies->wait();
  });
}

ingot_status ingot_runtime_wait(ingot_runtime* runtime) {
  return guard([&] { required(runtime, "runtime").runtime->device().wait(); });
}

ingot_status ingot_runtime_describe(const ingot_runtime* runtime, char** report) {
  return api::report(report,
                     [&] { return describe_runtime(*required(runtime, "runtime").runtime); });
}

void ingot_runtime_destroy(ingot_runtime* runtime) { destroy(__func__, runtime); }
