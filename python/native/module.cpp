// ingot._native: the C++ API as it is. The package around it makes it Python.
#include <nanobind/ndarray.h>
#include <nanobind/stl/function.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "calls.h"
#include "ingot/chat.hpp"
#include "ingot/ingot.hpp"
#include "ingot/speech.hpp"

namespace ingot::python {
namespace {

namespace nb = nanobind;
using Name = const std::string&;
using Bytes = const nb::ndarray<const uint8_t, nb::ndim<1>, nb::c_contig, nb::device::cpu>&;
using Elements = nb::ndarray<nb::ro>;

constexpr nb::call_guard<Unlocked> kUnlocked;

std::span<const std::byte> span_of(Bytes bytes) {
  return std::as_bytes(std::span(bytes.data(), bytes.size()));
}

void* pointer_to(uintptr_t address) { return reinterpret_cast<void*>(address); }

/// A view that keeps its elements alive.
struct Tensor : TensorView {
  Tensor(const Elements& elements, ingot_type of_type, bool is_lent)
      : TensorView(of_type, elements.data(),
                   {elements.shape_ptr(), elements.shape_ptr() + elements.ndim()},
                   is_lent ? INGOT_DEVICE : INGOT_HOST),
        owner(elements) {
    if (elements.itemsize() != ingot_type_size(type))
      throw Exception(INGOT_ERROR_ARGUMENT, "the tensor's elements are not of its type's size");
    if (!is_lent) strides.assign(elements.stride_ptr(), elements.stride_ptr() + elements.ndim());
  }

  Elements owner;
};

void bind_tensors(nb::module_& module) {
  nb::class_<TensorView>(module, "View")
      .def_ro("type", &TensorView::type)
      .def_ro("shape", &TensorView::shape);
  nb::class_<Tensor, TensorView>(module, "Tensor").def(nb::init<Elements, ingot_type, bool>());
  nb::class_<Array, TensorView>(module, "Array").def("bytes", [](const Array& self) {
    return nb::ndarray<nb::numpy, uint8_t>(const_cast<void*>(self.data), {self.bytes().size()},
                                           nb::find(self));
  });
  module.def("type_name", ingot_type_name);
}

void bind_engines(nb::module_& module) {
  nb::class_<Port>(module, "Port")
      .def_ro("name", &Port::name)
      .def_ro("type", &Port::type)
      .def_ro("shape", &Port::shape);
  nb::class_<Engine>(module, "Engine")
      .def_static("open", nb::overload_cast<Name, const Options&>(Engine::open), kUnlocked)
      .def_static(
          "from_memory", [](Bytes bytes) { return Engine::from_memory(span_of(bytes)); }, kUnlocked)
      .def("save", &Engine::save, kUnlocked)
      .def("to_memory", &Engine::to_memory, kUnlocked)
      .def("refit", &Engine::refit, kUnlocked)
      .def("refit_from_file", &Engine::refit_from_file, kUnlocked)
      .def("inputs", &Engine::inputs)
      .def("outputs", &Engine::outputs)
      .def("weight", &Engine::weight, kUnlocked)
      .def("describe", &Engine::describe, kUnlocked)
      .def("plan", plan, kUnlocked);
}

void bind_builders(nb::module_& module) {
  using Setting = decltype(Attribute::value);
  const auto from_memory = [](Bytes bytes, const Options& options) {
    return Builder::from_onnx_memory(span_of(bytes), options);
  };
  const auto add = [](Builder& self, Name op, const std::vector<Value>& inputs,
                      const std::map<std::string, Setting>& attributes, Name name, Name domain,
                      int64_t opset, size_t output_count) {
    Layer layer{op, inputs, {}, name, domain, opset};
    for (const auto& [key, value] : attributes) layer.attributes.push_back({key, value});
    return self.add(layer, output_count);
  };
  nb::class_<Value>(module, "Value").def(nb::init<>());
  const nb::class_<Subgraph> subgraph(module, "Subgraph");
  nb::class_<ValueType>(module, "ValueType")
      .def(nb::init<ingot_type, std::optional<Shape>, std::vector<std::string>>());
  nb::class_<Builder>(module, "Builder")
      .def(nb::init<>())
      .def_static("from_onnx", Builder::from_onnx, kUnlocked)
      .def_static("from_onnx_memory", from_memory, kUnlocked)
      .def("input", nb::overload_cast<Name, const ValueType&>(&Builder::input))
      .def("constant", &Builder::constant, kUnlocked)
      .def("placeholder", &Builder::placeholder)
      .def("add_plugin", &Builder::add_plugin)
      .def("add", add, kUnlocked)
      .def("begin_graph", &Builder::begin_graph)
      .def("end_graph", &Builder::end_graph)
      .def("output", &Builder::output)
      .def("set_metadata", &Builder::set_metadata)
      .def("build", &Builder::build, kUnlocked);
}

void bind_runtimes(nb::module_& module) {
  const auto create = [](const Options& options) { return shared(Runtime(options)); };
  const auto load = [](const Runtime& self, const Engine& engine, const Options& options) {
    return shared(self.load(engine, options));
  };
  const auto import_cache = [](Runtime& self, Bytes bytes) { self.import_cache(span_of(bytes)); };
  nb::class_<Runtime>(module, "Runtime")
      .def_static("create", create, kUnlocked)
      .def("load", load, kUnlocked)
      .def("set_tactics", &Runtime::set_tactics, kUnlocked)
      .def(
          "set_communicator",
          [](Runtime& self, uintptr_t handle) {
            self.set_communicator(std::bit_cast<void*>(handle));
          },
          kUnlocked)
      .def("export_cache", &Runtime::export_cache, kUnlocked)
      .def("import_cache", import_cache, kUnlocked)
      .def("describe", &Runtime::describe, kUnlocked);

  const auto needs = [](const Model& self, const Shapes& shapes) {
    const auto [weights, scratch, inputs, outputs, other, are_exact] = self.needs(shapes);
    return std::tuple(weights, scratch, inputs, outputs, other, are_exact != 0);
  };
  nb::class_<Model>(module, "Model")
      .def("prepare", &Model::prepare, kUnlocked)
      .def("needs", needs, kUnlocked)
      .def("refit", &Model::refit, kUnlocked)
      .def("unload_weights", &Model::unload_weights, kUnlocked)
      .def("reload_weights", &Model::reload_weights, kUnlocked);
}

void bind_contexts(nb::module_& module) {
  using Allocate = std::function<uintptr_t(const char*, ingot_type, Shape)>;
  using Timing = std::tuple<std::string, std::vector<std::string>, double>;
  const auto create = [](const Model& model, std::optional<uintptr_t> stream) {
    return shared(stream ? Context(model, pointer_to(*stream)) : Context(model));
  };
  const auto set_allocator = [](Context& self, const Allocate& allocate) {
    const auto ask = [allocate](const char* name, const TensorView& view, size_t) -> void* {
      try {
        return pointer_to(allocate(name, view.type, view.shape));
      } catch (...) {
        defer(std::current_exception());
        return nullptr;
      }
    };
    self.set_output_allocator(allocate ? Context::OutputAllocator(ask) : nullptr);
  };
  const auto profile = [](Context& self) {
    const auto timings = std::make_shared<std::vector<Timing>>();
    self.set_profiler([timings](const char* kernel, auto origins, double milliseconds) {
      timings->emplace_back(kernel, std::vector<std::string>(origins.begin(), origins.end()),
                            milliseconds);
    });
    const std::shared_ptr<Context> reset(&self, [](Context* x) { x->set_profiler(nullptr); });
    self.run();
    return *timings;
  };
  nb::class_<Context>(module, "Context")
      .def_static("create", create, nb::arg(), nb::arg().none(), kUnlocked)
      .def(
          "keep", [](Context&, nb::handle) {}, nb::arg().none(), nb::keep_alive<1, 2>())
      .def("configure", &Context::configure, kUnlocked)
      .def("set_output_allocator", set_allocator, nb::arg().none())
      .def("set_input", &Context::set_input, kUnlocked)
      .def("enqueue", &Context::enqueue, kUnlocked)
      .def("wait", &Context::wait, kUnlocked)
      .def("output", &Context::output, kUnlocked)
      .def("profile", profile, kUnlocked)
      .def("tune", &Context::tune, kUnlocked)
      .def("bench", &Context::bench, kUnlocked)
      .def("verify", &Context::verify, kUnlocked)
      .def("describe", &Context::describe, kUnlocked);
}

void bind_tools(nb::module_& module) {
  nb::class_<CacheFile>(module, "CacheFile")
      .def(nb::init<>())
      .def(nb::init<std::string>())
      .def("describe", &CacheFile::describe, kUnlocked)
      .def("prune", &CacheFile::prune, kUnlocked)
      .def("merge", &CacheFile::merge, kUnlocked)
      .def("clear", &CacheFile::clear, kUnlocked)
      .def("warm", &CacheFile::warm, kUnlocked);
  module.def("version", ingot_version)
      .def("user_message", ingot_user_message)
      .def("operators", operators)
      .def("check", check_file, kUnlocked)
      .def("validate", nb::overload_cast<Name, const Options&>(validate), kUnlocked)
      .def("devices", devices, kUnlocked)
      .def("nccl_id", nccl_id, kUnlocked)
      .def("diagnose", diagnose, kUnlocked)
      .def("allow_capture", allow_capture, kUnlocked)
      .def("start_capture", start_capture, kUnlocked)
      .def("stop_capture", stop_capture, kUnlocked)
      .def("set_progress", set_progress, nb::arg().none());
}

void bind_chat(nb::module_& module) {
  using Fields = std::tuple<std::string, int64_t, double, std::vector<std::pair<int64_t, double>>>;
  const auto open = [](Name path, const Options& options) { return shared(Llm(path, options)); };
  const auto of_model = [](const Runtime& runtime, const Model& model, const Options& options) {
    return shared(Llm(runtime, model, options));
  };
  const auto create = [](const Llm& llm, const Options& options) {
    return shared(Conversation(llm, options));
  };
  const auto next = [](Conversation& self) -> std::optional<Fields> {
    const std::optional<Piece> piece = self.next();
    if (!piece) return std::nullopt;
    Fields fields{piece->text, piece->token, piece->logprob, {}};
    for (const auto& [token, logprob] : piece->alternatives)
      std::get<3>(fields).emplace_back(token, logprob);
    return fields;
  };
  module.def("build_from_checkpoint", build_from_checkpoint, kUnlocked)
      .def("adapt_llm", adapt_llm, kUnlocked);
  nb::class_<Tokenizer>(module, "Tokenizer")
      .def(nb::init<std::string>(), kUnlocked)
      .def("encode", &Tokenizer::encode, kUnlocked)
      .def("decode", &Tokenizer::decode, kUnlocked)
      .def("render", &Tokenizer::render, kUnlocked);
  nb::class_<Llm>(module, "Llm")
      .def_static("open", open, kUnlocked)
      .def_static("create", of_model, kUnlocked)
      .def("describe", &Llm::describe, kUnlocked);
  nb::class_<Conversation>(module, "Conversation")
      .def_static("create", create, kUnlocked)
      .def_static("logits", Conversation::logits, kUnlocked)
      .def("add_json", &Conversation::add_json, kUnlocked)
      .def("add_text", &Conversation::add_text, kUnlocked)
      .def("add_tokens", &Conversation::add_tokens, kUnlocked)
      .def("begin", &Conversation::begin, kUnlocked)
      .def("next", next, kUnlocked)
      .def("cancel", &Conversation::cancel)
      .def("rewind", &Conversation::rewind, kUnlocked)
      .def("save", &Conversation::save, kUnlocked)
      .def("restore", &Conversation::restore, kUnlocked)
      .def("describe", &Conversation::describe, kUnlocked);
}

void bind_speech(nb::module_& module) {
  using Samples = const nb::ndarray<const float, nb::ndim<1>, nb::c_contig, nb::device::cpu>&;
  const auto open = [](Name path, const Options& options) {
    return shared(Transcriber(path, options));
  };
  const auto of_samples = [](Transcriber& self, Samples samples, int rate, const Options& options) {
    return self.transcribe({samples.data(), samples.size()}, rate, options);
  };
  nb::class_<Transcriber>(module, "Transcriber")
      .def_static("open", open, kUnlocked)
      .def("of_file", nb::overload_cast<Name, const Options&>(&Transcriber::transcribe), kUnlocked)
      .def("of_samples", of_samples, kUnlocked);
}

void bind(nb::module_& module) {
  // Frameworks keep compiled models until the process ends.
  nb::set_leak_warnings(false);
  translate_exceptions();
  bind_tensors(module);
  bind_engines(module);
  bind_builders(module);
  bind_runtimes(module);
  bind_contexts(module);
  bind_tools(module);
  bind_chat(module);
  bind_speech(module);
}

}  // namespace
}  // namespace ingot::python

NB_MODULE(_native, module) { ingot::python::bind(module); }  // NOLINT
