#include "integrations/onnxruntime/context_node.h"

#include <filesystem>

#include "support/hash.h"
#include "support/os.h"

namespace ingot::ort {
namespace {

template <class T>
T attribute_of(Ort::ConstNode node, const std::string& name, T otherwise) {
  Ort::ConstOpAttr attribute;
  if (node.GetAttributeByName(name, attribute).IsOK() && attribute != nullptr)
    verify(attribute.GetValue(otherwise));
  return otherwise;
}

/// Empty for a model that came from memory.
std::string path_of(Ort::ConstGraph graph) {
  const std::u8string path = std::filesystem::path(graph.GetModelPath()).u8string();
  return {path.begin(), path.end()};
}

/// A model is data, and may not reach for other files than its own.
bool stays_in_folder(std::string path) {
  std::ranges::replace(path, '\\', '/');
  return !path.starts_with('/') && !contains(path, ':') && !contains(split(path, '/'), "..");
}

std::vector<std::string> names_of(const std::vector<Ort::ConstValueInfo>& values) {
  return transformed(values, [](Ort::ConstValueInfo value) { return value.GetName(); });
}

/// The name comes from the bytes, so no model's engine replaces another's in the same folder.
std::string write_beside(const std::string& model_path, Bytes engine) {
  const std::string model = os::file_name(model_path);
  const std::string name =
      fmt::format("{}_{:016x}.ingot", model.substr(0, model.rfind('.')), digest_of(engine).low);
  os::AtomicFile file(os::parent_folder(model_path) + "/" + name);
  file.write(engine);
  file.commit();
  return name;
}

}  // namespace

bool holds_an_engine(Ort::ConstNode node) {
  return node.GetOperatorType() == "EPContext" &&
         attribute_of<std::string>(node, "source", "") == kProviderName;
}

Engine read_engine(Ort::ConstNode node, Ort::ConstGraph graph, const ContextModel& model) {
  const auto contents = attribute_of<std::string>(node, "ep_cache_context", "");
  if (attribute_of<int64_t>(node, "embed_mode", 1) == 1)
    return Engine::from_memory(bytes_of(contents));
  const std::string model_path = path_of(graph).empty() ? model.path : path_of(graph);
  check(!model_path.empty(),
        "the model came from memory, and its engine '{}' is a file beside it: give the model's "
        "path in the session's entry ep.context_file_path",
        contents);
  if (!stays_in_folder(contents))
    fail(Fault::File, "the engine '{}' must lie in the model's folder, and be named from there",
         contents);
  return Engine::open(os::parent_folder(model_path) + "/" + contents);
}

Ort::Node make_context_node(const Engine& engine, Ort::ConstNode fused, Ort::ConstGraph graph,
                            const ContextModel& model) {
  const Array file = engine.to_memory();
  const std::string model_path = model.path.empty() ? path_of(graph) : model.path;
  const bool is_embedded = model.embeds_engines || model_path.empty();
  check(!is_embedded || file.size() < INT32_MAX,
        "an ONNX file cannot hold an engine of 2 GB: set ep.context_embed_mode to 0, and give "
        "ep.context_file_path");

  const std::string name = model.node_prefix + fused.GetName();
  std::vector<Ort::OpAttr> attributes;
  const auto add_text = [&](const char* key, std::string_view text) {
    attributes.emplace_back(key, text.data(), static_cast<int>(text.size()), ORT_OP_ATTR_STRING);
  };
  const auto add_flag = [&](const char* key, int64_t flag) {
    attributes.emplace_back(key, &flag, 1, ORT_OP_ATTR_INT);
  };
  if (is_embedded) {
    add_text("ep_cache_context", text_of(file.bytes()));
  } else {
    add_text("ep_cache_context", write_beside(model_path, file.bytes()));
  }
  add_flag("embed_mode", is_embedded ? 1 : 0);
  add_flag("main_context", 1);
  add_text("ep_sdk_version", ingot_version());
  add_text("partition_name", name);
  add_text("source", kProviderName);
  return {
      "EPContext", "com.microsoft", name, names_of(fused.GetInputs()), names_of(fused.GetOutputs()),
      attributes};
}

}  // namespace ingot::ort
