#include "api/boundary.h"
#include "api/reports.h"
#include "support/os.h"

using namespace ingot;       // NOLINT(google-build-using-namespace)
using namespace ingot::api;  // NOLINT(google-build-using-namespace)

namespace {

const ingot_port* list_ports(const std::vector<ingot_port>* ports, size_t* count) {
  if (count != nullptr) *count = ports != nullptr ? ports->size() : 0;
  return ports != nullptr ? ports->data() : nullptr;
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
  return create(engine, [&] {
    const std::string name = required(path, "path");
    return ir::read_engine(os::map_file(name), name);
  });
}

ingot_status ingot_engine_from_memory(const void* data, size_t size, ingot_engine** engine) {
  return create(engine, [&] { return ir::read_engine(copy_of(data, size), "in memory"); });
}

ingot_status ingot_engine_save(const ingot_engine* engine, const char* path) {
  return guard([&] {
    const ir::Engine& contents = *required(engine, "engine").engine;
    os::AtomicFile file(required(path, "path"));
    write_engine(contents, [&](Bytes bytes) { file.write(bytes); });
    file.commit();
  });
}

ingot_status ingot_engine_to_memory(const ingot_engine* engine, ingot_array** bytes) {
  return create(bytes, [&] {
    std::vector<std::byte> file;
    write_engine(*required(engine, "engine").engine,
                 [&](Bytes piece) { file.insert(file.end(), piece.begin(), piece.end()); });
    return as_tensor(SharedBytes::holding(std::move(file)));
  });
}

const ingot_port* ingot_engine_inputs(const ingot_engine* engine, size_t* count) {
  return list_ports(engine != nullptr ? &engine->inputs : nullptr, count);
}

const ingot_port* ingot_engine_outputs(const ingot_engine* engine, size_t* count) {
  return list_ports(engine != nullptr ? &engine->outputs : nullptr, count);
}

ingot_status ingot_engine_describe(const ingot_engine* engine, char** report) {
  return api::report(report, [&] { return describe_engine(*required(engine, "engine").engine); });
}

void ingot_engine_destroy(ingot_engine* engine) { delete engine; }
