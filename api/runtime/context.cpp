#include <charconv>

#include "api/recording.h"
#include "api/reports.h"
#include "api/runtime/handles.h"
#include "api/runtime/run_records.h"
#include "runtime/tools/timing.h"
#include "runtime/tools/verifier.h"
#include "support/options.h"

using namespace ingot;       // NOLINT(google-build-using-namespace)
using namespace ingot::api;  // NOLINT(google-build-using-namespace)

namespace {

runtime::Context& context_of(ingot_context* context) {
  return *required(context, "context").context;
}

int64_t capacity_of(size_t bytes) {
  return static_cast<int64_t>(std::min<size_t>(bytes, INT64_MAX));
}

ingot_tensor view_of(const runtime::Result& result) {
  return {static_cast<ingot_type>(result.type),
          INGOT_DEVICE,
          result.shape.size(),
          result.shape.data(),
          result.strides.empty() ? nullptr : result.strides.data(),
          runtime::pointer_to(result.address)};
}

bool is_on_device(const ingot_tensor& tensor) {
  return tensor.memory == INGOT_DEVICE || tensor.memory == INGOT_CUDA_ARRAY;
}

runtime::Surface surface_of(const ingot_tensor& tensor) {
  check(is_on_device(tensor), "the tensor must be in the device's memory, or in a CUDA array");
  const bool is_array = tensor.memory == INGOT_CUDA_ARRAY;
  check(!is_array || is_dense(tensor), "a tensor in a CUDA array has no strides");
  return {ir::dtype_from_code(tensor.type), shape_of(tensor), runtime::address_of(tensor.data),
          is_dense(tensor) ? Ints() : Ints(tensor.strides, tensor.strides + tensor.rank), is_array};
}

runtime::ContextOptions changed(runtime::ContextOptions options, const OptionList& list) {
  using runtime::Strategy;
  if (const std::optional<std::string> name = list.string("specialize")) {
    const std::map<std::string, Strategy> known{
        {"lazy", Strategy::Lazy}, {"eager", Strategy::Eager}, {"none", Strategy::None}};
    check(known.contains(*name), "the option 'specialize' is lazy, eager or none, not '{}'", *name);
    options.strategy = known.at(*name);
  }
  if (const std::optional<std::string> index = list.string("profile")) {
    check(*index == "auto" || whole_number(*index) >= 0,
          "the option 'profile' is auto or a number from 0, not '{}'", *index);
    options.profile = *index == "auto" ? std::nullopt : std::optional<size_t>(whole_number(*index));
  }
  if (list.string("generic_input")) options.generic_inputs = list.all("generic_input");
  options.pins_kernels = list.flag("pin_kernels", options.pins_kernels);
  options.uses_graphs = list.flag("graphs", options.uses_graphs);
  options.fails_early = list.flag("fail_early", options.fails_early);
  return options;
}

std::optional<uint64_t> seed_in(const OptionList& list) {
  const std::optional<std::string> given = list.string("seed");
  if (!given) return std::nullopt;
  uint64_t seed = 0;
  const char* end = std::to_address(given->end());
  const auto [stop, error] = std::from_chars(given->data(), end, seed);
  check(error == std::errc() && stop == end,
        "the option 'seed' is a whole number from 0 to {}, not '{}'", UINT64_MAX, *given);
  return seed;
}

auto making(ingot_context** context) {
  return [=](Call& call) { call.add("seed", context_of(*context).draws().seed()); };
}

auto reading(const ingot_context* context, const char* name) {
  return [=](Call& call) { call.uses(context).add("name", required(name, "name")); };
}

auto running(ingot_context* context, const ingot_option* options = nullptr) {
  return [=](Call& call) { add_lent_inputs(context_of(context), call.uses(context).add(options)); };
}

auto setting_callback(const ingot_context* context, bool is_set) {
  return [=](Call& call) { call.sets(context).add("callback", is_set); };
}

void add_tensor(const ingot_tensor& tensor, Call& call) {
  if (!is_on_device(tensor) && call.has_data()) {
    call.add("tensor", call.data(borrow(tensor)));
    return;
  }
  call.add("tensor", capture::outline(ir::dtype_from_code(tensor.type), shape_of(tensor)));
  if (!is_on_device(tensor)) return;
  const runtime::Surface surface = surface_of(tensor);
  call.add("address", surface.is_array ? Json(0) : alignment_of(tensor.data));
  if (surface.is_array) call.add("array", true);
  if (!surface.strides.empty()) call.add("strides", surface.strides);
}

auto setting_tensor(const ingot_context* context, const char* name, const ingot_tensor* tensor) {
  return [=](Call& call) {
    add_tensor(required(tensor, "tensor"),
               call.sets(context, required(name, "name")).add("name", name));
  };
}

ingot_status create_context(std::string_view function, ingot_model* model,
                            std::optional<void*> stream, ingot_context** context) {
  return create(
      function, context, [&](Call& call) { call.uses(model); },
      [&] { return std::make_shared<runtime::Context>(required(model, "model").model, stream); },
      making(context));
}

}  // namespace

ingot_status ingot_context_create(ingot_model* model, ingot_context** context) {
  return create_context(__func__, model, std::nullopt, context);
}

ingot_status ingot_context_create_on_stream(ingot_model* model, void* stream,
                                            ingot_context** context) {
  return create_context(__func__, model, stream, context);
}

void* ingot_context_stream(const ingot_context* context) {
  return context != nullptr ? context->context->queue().stream() : nullptr;
}

ingot_status ingot_context_configure(ingot_context* context, const ingot_option* options) {
  const auto arguments = [&](Call& call) { call.sets(context, keys_of(options)).add(options); };
  return guard(__func__, arguments, [&] {
    runtime::Context& self = context_of(context);
    const OptionList list(options, {"fail_early", "generic_input", "graphs", "pin_kernels",
                                    "profile", "seed", "specialize"});
    const std::optional<uint64_t> seed = seed_in(list);
    self.configure(changed(self.options(), list));
    if (seed) self.draws().restart(*seed);
  });
}

ingot_status ingot_context_set_scratch(ingot_context* context, void* data, size_t capacity) {
  const auto arguments = [&](Call& call) {
    call.sets(context).add("address", alignment_of(data)).add("capacity", capacity_of(capacity));
  };
  return guard(__func__, arguments, [&] {
    const runtime::Allocation memory{runtime::address_of(data), capacity_of(capacity)};
    context_of(context).borrow_scratch(data != nullptr ? std::optional(memory) : std::nullopt);
  });
}

ingot_status ingot_context_set_output_allocator(ingot_context* context,
                                                ingot_output_allocator allocator, void* user) {
  return guard(__func__, setting_callback(context, allocator != nullptr), [&] {
    const auto ask = [=](const std::string& name, const runtime::Result& result, int64_t bytes) {
      const ingot_tensor tensor = view_of(result);
      return runtime::address_of(allocator(user, name.c_str(), &tensor, bytes));
    };
    context_of(context).ports().set_output_allocator(
        allocator != nullptr ? runtime::OutputAllocator(ask) : nullptr);
  });
}

ingot_status ingot_context_set_profiler(ingot_context* context, ingot_profiler profiler,
                                        void* user) {
  return guard(__func__, setting_callback(context, profiler != nullptr), [&] {
    const auto tell = [=](const runtime::Inference& inference, const jit::BoundStep& bound,
                          double milliseconds) {
      const auto origins =
          transformed(bound.step->origins, [](const std::string& x) { return x.c_str(); });
      profiler(user, describe(bound.step->kernel, inference.sizes).c_str(), origins.data(),
               origins.size(), milliseconds);
    };
    context_of(context).set_profiler(profiler != nullptr ? runtime::Profiler(tell) : nullptr);
  });
}

ingot_status ingot_context_set_input(ingot_context* context, const char* name,
                                     const ingot_tensor* tensor) {
  return guard(__func__, setting_tensor(context, name, tensor), [&] {
    const std::string input = required(name, "name");
    if (is_on_device(required(tensor, "tensor")))
      return context_of(context).ports().bind_input(input, surface_of(*tensor));
    context_of(context).set_input(input, borrow(*tensor));
  });
}

ingot_status ingot_context_set_output(ingot_context* context, const char* name,
                                      const ingot_tensor* tensor) {
  return guard(__func__, setting_tensor(context, name, tensor), [&] {
    context_of(context).ports().bind_output(required(name, "name"),
                                            surface_of(required(tensor, "tensor")));
  });
}

ingot_status ingot_context_output_shape(ingot_context* context, const char* name, int64_t* shape) {
  return guard(__func__, reading(context, name), [&] {
    const Ints sizes = context_of(context).ports().output_shape(required(name, "name"));
    std::ranges::copy(sizes, required(shape, sizes.size(), "place for the shape").begin());
  });
}

ingot_status ingot_context_bind_output(ingot_context* context, const char* name, void* data,
                                       size_t capacity) {
  const auto arguments = [&](Call& call) {
    call.sets(context, required(name, "name")).add("name", name);
    call.add("address", alignment_of(data)).add("capacity", capacity_of(capacity));
  };
  return guard(__func__, arguments, [&] {
    context_of(context).ports().bind_output(required(name, "name"), runtime::address_of(data),
                                            capacity_of(capacity));
  });
}

ingot_status ingot_context_enqueue(ingot_context* context) {
  return guard(
      __func__, running(context), [&] { context_of(context).enqueue(); },
      [&](Call& call) {
        if (call.has_succeeded()) add_inference(context_of(context), call);
      });
}

ingot_status ingot_context_wait(ingot_context* context) {
  return guard(
      __func__, [&](Call& call) { call.uses(context); }, [&] { context_of(context).wait(); });
}

ingot_status ingot_context_read_output(ingot_context* context, const char* name,
                                       ingot_array** array) {
  return guard(__func__, reading(context, name), [&] {
    give(array, [&] { return context_of(context).read_output(required(name, "name")); });
  });
}

ingot_status ingot_context_get_output(ingot_context* context, const char* name,
                                      ingot_tensor* tensor) {
  return guard(__func__, reading(context, name), [&] {
    required(tensor, "place for the tensor") =
        view_of(context_of(context).result(required(name, "name")));
  });
}

ingot_status ingot_context_tune(ingot_context* context, const ingot_option* options) {
  constexpr int kCandidates = 12;
  return guard(__func__, running(context, options), [&] {
    tune(context_of(context), OptionList(options, {"candidates"}).count("candidates", kCandidates));
  });
}

ingot_status ingot_context_bench(ingot_context* context, const ingot_option* options,
                                 char** report) {
  constexpr int kRounds = 15;
  return api::report(__func__, report, running(context, options), [&] {
    const OptionList list(options, {"per_kernel", "rounds"});
    return bench(context_of(context), list.count("rounds", kRounds),
                 list.flag("per_kernel", false));
  });
}

ingot_status ingot_context_verify(ingot_context* context, const ingot_tensor* expected,
                                  const ingot_option* options, char** report) {
  const auto expectation = [&] {
    const size_t count = context_of(context).model().engine().graph.outputs().size();
    return transformed(std::span(expected, count), borrow);
  };
  runtime::Verdict verdict;
  return api::report(
      __func__, report,
      [&](Call& call) {
        call.tell(running(context, options));
        if (expected == nullptr) return;
        call.add("expected",
                 transformed(expectation(), [&](const auto& x) { return call.data(x); }));
      },
      [&] {
        const OptionList list(options, {"reference", "tolerance"});
        runtime::VerifyOptions chosen;
        chosen.tolerance = list.real("tolerance", chosen.tolerance);
        chosen.reference = list.string("reference").value_or("");
        if (expected != nullptr) chosen.expected = expectation();
        verdict = verify(context_of(context), chosen);
        return describe_verdict(context_of(context), chosen, verdict);
      },
      [&](Call& call) {
        if (call.has_succeeded()) call.add("agrees", verdict.is_right);
      });
}

ingot_status ingot_context_describe(ingot_context* context, char** report) {
  return api::report(report, [&] { return describe_context(context_of(context)); });
}

void ingot_context_destroy(ingot_context* context) { destroy(__func__, context); }
