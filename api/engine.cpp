#include "api/recording.h"
#include "api/reports.h"
#include "capture_replay/format.h"
#include "support/lazy_file.h"
#include "support/options.h"
#include "support/os.h"

using namespace ingot;       // NOLINT(google-build-using-namespace)
using namespace ingot::api;  // NOLINT(google-build-using-namespace)

namespace {

const ingot_port* list_ports(const std::vector<ingot_port>* ports, size_t* count) {
  if (count != nullptr) *count = ports != nullptr ? ports->size() : 0;
  return ports != nullptr ? ports->data() : nullptr;
}

void add_file(const std::function<SharedBytes()>& open, Call& call) {
  if (call.has_weights()) call.add("file", call.blob(open()));
}

void add_contents(const ingot_engine& engine, Call& call) {
  call.add("structure", engine.engine->structure());
  // A trace without weights can have the engine only once it has been read.
  if (!call.has_weights()) call.add("file", redacted(*engine.engine, call));
}

void add_header(Bytes file, Call& call) {
  call.add("header", digest_of(file.first(capture::kEngineHeaderBytes)));
}

const ir::Tensor& weight_named(const ir::Engine& engine, const std::string& name) {
  const auto found = std::ranges::find(engine.weight_names, name);
  check(found != engine.weight_names.end(),
        "the engine has no weight '{}': `ingot inspect --json` lists them", name);
  return engine.weights[found - engine.weight_names.begin()];
}

}  // namespace

ingot_engine::ingot_engine(ir::Engine contents)
    : engine(std::make_shared<const ir::Engine>(std::move(contents))) {
  const auto port = [&](const std::string& name, ir::Value value) {
    const Ints& shape = shapes.emplace_back(transformed(value->shape, [](const ir::Sym& size) {
      return size.is_constant() ? size.constant() : int64_t{INGOT_DYNAMIC};
    }));
    return ingot_port{name.c_str(), static_cast<ingot_type>(value->type), shape.size(),
                      shape.data()};
  };
  for (const ir::Value input : engine->graph.inputs())
    inputs.push_back(port(input->as<ir::Input>()->name, input));
  for (const ir::Output& output : engine->graph.outputs())
    outputs.push_back(port(output.name, output.value));
}

ingot_status ingot_engine_open(const char* path, ingot_engine** engine) {
  return ingot_engine_open_with_options(path, nullptr, engine);
}

ingot_status ingot_engine_open_with_options(const char* path, const ingot_option* options,
                                            ingot_engine** engine) {
  const bool has_options = options != nullptr && options->key != nullptr;
  std::optional<LazyFile> file;
  const auto open = [&] {
    return (file ? *file : file.emplace(required(path, "path"))).contents();
  };
  return create(
      has_options ? __func__ : "ingot_engine_open", engine,
      [&](Call& call) {
        call.reads(path).add(options);
        if (!has_options) add_file(open, call);
      },
      [&] {
        const OptionList list(options, {"keep_weight", "load_weights"});
        const ir::Names kept = list.all("keep_weight");
        const SharedBytes contents = open();
        ir::Engine read =
            ir::read_engine(contents, path, list.flag("load_weights", true) ? nullptr : &kept);
        for (const std::string& name : kept) weight_named(read, name);
        return read;
      },
      [&](Call& call) {
        // The file would replay as an engine with all its weights.
        if (has_options) add_file([&] { return engine_file(*(*engine)->engine); }, call);
        add_contents(**engine, call);
      });
}

ingot_status ingot_engine_from_memory(const void* data, size_t size, ingot_engine** engine) {
  return create(
      __func__, engine,
      [&](Call& call) { add_file([&] { return SharedBytes{bytes_at(data, size), {}}; }, call); },
      [&] { return ir::read_engine(copy_of(data, size), "in memory"); },
      [&](Call& call) { add_contents(**engine, call); });
}

ingot_status ingot_engine_save(const ingot_engine* engine, const char* path) {
  std::vector<std::byte> header;
  return guard(
      __func__, [&](Call& call) { call.uses(engine).add("path", path); },
      [&] {
        const ir::Engine& contents = *required(engine, "engine").engine;
        os::AtomicFile file(required(path, "path"));
        const auto write = [&](Bytes bytes) {
          if (header.empty()) header.assign(bytes.begin(), bytes.end());
          file.write(bytes);
        };
        write_engine(contents, write, capture::weight_hash());
        file.commit();
      },
      [&](Call& call) {
        if (call.has_succeeded()) add_header(header, call);
      });
}

ingot_status ingot_engine_to_memory(const ingot_engine* engine, ingot_array** bytes) {
  return guard(
      __func__, [&](Call& call) { call.uses(engine); },
      [&] {
        give(bytes, [&] {
          return as_tensor(engine_file(*required(engine, "engine").engine, capture::weight_hash()));
        });
      },
      [&](Call& call) {
        if (call.has_succeeded()) add_header((*bytes)->tensor.data.bytes, call);
      });
}

const ingot_port* ingot_engine_inputs(const ingot_engine* engine, size_t* count) {
  return list_ports(engine != nullptr ? &engine->inputs : nullptr, count);
}

const ingot_port* ingot_engine_outputs(const ingot_engine* engine, size_t* count) {
  return list_ports(engine != nullptr ? &engine->outputs : nullptr, count);
}

ingot_status ingot_engine_weight(const ingot_engine* engine, const char* name,
                                 ingot_array** values) {
  return api::create(values, [&] {
    const ir::Tensor& weight =
        weight_named(*required(engine, "engine").engine, required(name, "name"));
    check(weight.has_data(), "the weight '{}' was stripped: a refit gives it values", name);
    return weight;
  });
}

const char* ingot_engine_metadata(const ingot_engine* engine, const char* key) {
  if (engine == nullptr || key == nullptr) return nullptr;
  const auto found = engine->engine->metadata.find(key);
  return found != engine->engine->metadata.end() ? found->second.c_str() : nullptr;
}

ingot_status ingot_engine_describe(const ingot_engine* engine, char** report) {
  return api::report(report, [&] { return describe_engine(*required(engine, "engine").engine); });
}

ingot_engine* ingot_engine_retain(const ingot_engine* engine) {
  auto* same = const_cast<ingot_engine*>(engine);
  if (same != nullptr) ++same->owners;
  return same;
}

void ingot_engine_destroy(ingot_engine* engine) {
  if (engine != nullptr && --engine->owners == 0) destroy(__func__, engine);
}
