#include "api/boundary.h"
#include "api/options.h"
#include "api/reports.h"
#include "ir/interpreter.h"
#include "ir/sizes.h"
#include "runtime/tuner.h"
#include "runtime/verifier.h"

using namespace ingot;       // NOLINT(google-build-using-namespace)
using namespace ingot::api;  // NOLINT(google-build-using-namespace)

struct ingot_runtime {
  std::shared_ptr<runtime::Runtime> runtime;
};

struct ingot_model {
  std::shared_ptr<runtime::Model> model;
};

struct ingot_context {
  std::unique_ptr<runtime::Context> context;
};

namespace {

struct RuntimeOptions {
  runtime::DeviceOptions device;
  std::string cache;
  int compile_threads = 0;
};

RuntimeOptions read_runtime_options(const ingot_option* options) {
  const OptionList list(
      options, {"cache", "compile_threads", "device", "fp16_sums", "target", "tf32", "threads"});
  return {{list.string("device").value_or("auto"), list.string("target").value_or(""),
           list.flag("tf32", true), list.count("threads", 0), list.flag("fp16_sums", false)},
          list.string("cache").value_or(runtime_cache::Cache::default_path()),
          list.count("compile_threads", 0)};
}

ir::SymValues sizes_from(const ir::Graph& graph, const std::map<std::string, Ints>& given) {
  std::vector<std::optional<Ints>> shapes(graph.inputs().size());
  for (const auto& [name, shape] : given) shapes[graph.input_index(name)] = shape;
  return bind_sizes(graph, transformed(count_up(0, std::ssize(shapes)), [&](int64_t i) {
                      if (const std::optional<Ints>& shape = shapes[i]) return *shape;
                      const ir::Value input = graph.inputs()[i];
                      check(std::ranges::all_of(input->shape, &ir::Sym::is_constant),
                            "the input '{}' is {}: give its shape, as NAME=1x3x224x224",
                            input->as<ir::Input>()->name, input);
                      return evaluate(input->shape, {});
                    }));
}

runtime::Context& context_of(ingot_context* context) {
  return *required(context, "context").context;
}

}  // namespace

ingot_status ingot_engine_plan(const ingot_engine* engine, const ingot_option* options,
                               char** report) {
  return api::report(report, [&] {
    const ir::Engine& contents = *required(engine, "engine").engine;
    const OptionList list(options, {"fp16_sums", "shape", "source", "target", "tf32"});
    const std::string name = list.string("target").value_or("");
    codegen::Target target =
        name == "cpu" ? runtime::open_device({name})->target() : codegen::Target::parse(name);
    target.allow_tf32 = list.flag("tf32", true);
    target.allow_fp16_sums = list.flag("fp16_sums", false);
    return describe_plan(contents, target, sizes_from(contents.graph, list.shapes()),
                         list.flag("source", false));
  });
}

ingot_status ingot_diagnose(const ingot_option* options, char** report) {
  return api::report(report, [&] {
    const RuntimeOptions chosen = read_runtime_options(options);
    return diagnose(chosen.device, chosen.cache);
  });
}

ingot_status ingot_runtime_create(const ingot_option* options, ingot_runtime** runtime) {
  return create(runtime, [&] {
    const RuntimeOptions chosen = read_runtime_options(options);
    return std::make_shared<runtime::Runtime>(open_device(chosen.device), chosen.cache,
                                              chosen.compile_threads);
  });
}

ingot_status ingot_runtime_describe(const ingot_runtime* runtime, char** report) {
  return api::report(report,
                     [&] { return describe_runtime(*required(runtime, "runtime").runtime); });
}

void ingot_runtime_destroy(ingot_runtime* runtime) { delete runtime; }

ingot_status ingot_model_load(ingot_runtime* runtime, const ingot_engine* engine,
                              const ingot_option* options, ingot_model** model) {
  return create(model, [&] {
    const runtime::ModelOptions chosen{
        OptionList(options, {"random_weights"}).flag("random_weights", false)};
    return std::make_shared<runtime::Model>(required(runtime, "runtime").runtime,
                                            required(engine, "engine").engine, chosen);
  });
}

void ingot_model_destroy(ingot_model* model) { delete model; }

ingot_status ingot_context_create(ingot_model* model, ingot_context** context) {
  return create(context,
                [&] { return std::make_unique<runtime::Context>(required(model, "model").model); });
}

ingot_status ingot_context_create_on_stream(ingot_model* model, void* stream,
                                            ingot_context** context) {
  return create(context, [&] {
    return std::make_unique<runtime::Context>(required(model, "model").model, stream);
  });
}

ingot_status ingot_context_set_input(ingot_context* context, const char* name,
                                     const ingot_tensor* tensor) {
  return guard([&] {
    const std::string input = required(name, "name");
    if (required(tensor, "tensor").memory != INGOT_DEVICE)
      return context_of(context).set_input(input, borrow(*tensor));
    if (!is_dense(*tensor)) {
      fail(Fault::Unsupported,
           "the input '{}' has strides, which only host memory may have: make it dense", input);
    }
    context_of(context).bind_input(input, ir::dtype_from_code(tensor->type), shape_of(*tensor),
                                   runtime::address_of(tensor->data));
  });
}

ingot_status ingot_context_output_shape(ingot_context* context, const char* name, int64_t* shape) {
  return guard([&] {
    const Ints sizes = context_of(context).output_shape(required(name, "name"));
    std::ranges::copy(sizes, required(shape, sizes.size(), "place for the shape").begin());
  });
}

ingot_status ingot_context_bind_output(ingot_context* context, const char* name, void* data,
                                       size_t capacity) {
  return guard([&] {
    const auto bytes = static_cast<int64_t>(std::min<size_t>(capacity, INT64_MAX));
    context_of(context).bind_output(required(name, "name"), runtime::address_of(data), bytes);
  });
}

ingot_status ingot_context_enqueue(ingot_context* context) {
  return guard([&] { context_of(context).enqueue(); });
}

ingot_status ingot_context_wait(ingot_context* context) {
  return guard([&] { context_of(context).wait(); });
}

ingot_status ingot_context_read_output(ingot_context* context, const char* name,
                                       ingot_array** array) {
  return create(array, [&] { return context_of(context).read_output(required(name, "name")); });
}

ingot_status ingot_context_get_output(ingot_context* context, const char* name,
                                      ingot_tensor* tensor) {
  return guard([&] {
    const auto& [type, shape, address] = context_of(context).result(required(name, "name"));
    required(tensor, "place for the tensor") = {
        static_cast<ingot_type>(type), INGOT_DEVICE, shape.size(), shape.data(), nullptr,
        runtime::pointer_to(address)};
  });
}

ingot_status ingot_context_tune(ingot_context* context, const ingot_option* options) {
  constexpr int kCandidates = 12;
  return guard([&] {
    tune(context_of(context), OptionList(options, {"candidates"}).count("candidates", kCandidates));
  });
}

ingot_status ingot_context_bench(ingot_context* context, const ingot_option* options,
                                 char** report) {
  constexpr int kRounds = 15;
  return api::report(report, [&] {
    const OptionList list(options, {"per_kernel", "rounds"});
    return bench(context_of(context), list.count("rounds", kRounds),
                 list.flag("per_kernel", false));
  });
}

ingot_status ingot_context_verify(ingot_context* context, const ingot_tensor* expected,
                                  const ingot_option* options, char** report) {
  return api::report(report, [&] {
    const OptionList list(options, {"reference", "tolerance"});
    runtime::VerifyOptions chosen;
    chosen.tolerance = list.real("tolerance", chosen.tolerance);
    chosen.reference = list.string("reference").value_or("");
    const size_t count = context_of(context).model().engine().graph.outputs().size();
    if (expected != nullptr) chosen.expected = transformed(std::span(expected, count), borrow);
    return describe_verdict(context_of(context), chosen);
  });
}

ingot_status ingot_context_describe(ingot_context* context, char** report) {
  return api::report(report, [&] { return describe_context(context_of(context)); });
}

void ingot_context_destroy(ingot_context* context) { delete context; }
