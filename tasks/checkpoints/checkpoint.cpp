#include "tasks/checkpoints/checkpoint.h"

namespace ingot::tasks {
namespace {

/// Others in the folder are left over from earlier saves.
std::set<std::string> weight_files(const std::string& folder, const Settings& config) {
  std::string first = config.text("transformers_weights", "");
  for (const char* usual : {"model.safetensors", "model.safetensors.index.json"}) {
    if (first.empty() && os::exists(folder + "/" + usual)) first = usual;
  }
  std::set<std::string> names;
  if (first.ends_with(".json")) {
    const Settings homes = Settings::read(folder + "/" + first).section("weight_map");
    for (const auto& entry : homes.all().items()) names.insert(homes.text(entry.key()));
  } else if (!first.empty()) {
    names.insert(first);
  }
  for (const std::string& name :
       first.empty() ? os::names_in(folder) : std::vector<std::string>()) {
    if (name.starts_with("model") && name.ends_with(".safetensors")) names.insert(name);
  }
  if (names.empty())
    fail(Fault::File, "'{}' has no model.safetensors: download it, or save the model so", folder);
  for (const std::string& name : names) {
    if (name.find("..") != std::string::npos)
      fail(Fault::File, "'{}' names weights outside itself, in '{}': mend its index", folder, name);
  }
  return names;
}

/// Old versions of `transformers` saved masks and tables that follow from the settings. The scales
/// of activations are for runtimes that round those.
bool is_derived(std::string_view name) {
  return std::ranges::any_of(
      std::array{".attn.bias", ".attn.masked_bias", ".rotary_emb.inv_freq", ".input_scale",
                 ".input_global_scale", ".k_scale", ".v_scale", ".weight_shape"},
      [&](const char* ending) { return name.ends_with(ending); });
}

}  // namespace

Checkpoint Checkpoint::open(const std::string& path) {
  if (!os::exists(path))
    fail(Fault::File, "there is no '{}': name a Hugging Face folder or a GGUF file", path);
  return os::is_folder(path) ? from_folder(path) : from_gguf(path);
}

Checkpoint Checkpoint::from_folder(const std::string& folder) {
  if (const std::string adapter = folder + "/adapter_config.json"; os::exists(adapter)) {
    fail(Fault::Unsupported,
         "'{}' adds an adapter to the weights: name the base model's own folder, and give this one "
         "as `lora`",
         adapter);
  }
  const Settings config = Settings::read(folder + "/config.json");
  const std::string generation = folder + "/generation_config.json";
  Checkpoint checkpoint{folder,
                        config,
                        os::exists(generation) ? Settings::read(generation) : config,
                        {},
                        TextFiles::open(folder)};
  for (const std::string& file : weight_files(folder, config)) {
    for (const auto& [name, tensor] : read_safetensors(fmt::format("{}/{}", folder, file))) {
      if (is_derived(name) || checkpoint.tensors.emplace(name, tensor).second) continue;
      fail(Fault::File,
           "the weight '{}' is in both {} and {}: save the model again, in an empty folder", name,
           checkpoint.tensors[name].file, tensor.file);
    }
  }
  return checkpoint;
}

StoredTensor Checkpoint::take(const std::string& name, const std::optional<Shape>& shape) {
  if (!has(name))
    fail(Fault::File, "'{}' lacks the weight '{}': download all its files", path, name);
  const StoredTensor& tensor = tensors.at(name);
  if (shape && tensor.shape != *shape) {
    fail(Fault::File, "'{}' in {} is [{}], but {} describes one of [{}]: correct that", name,
         tensor.file, join(tensor.shape), config.place(), join(*shape));
  }
  taken.insert(name);
  return tensor;
}

void Checkpoint::expect_all_taken() const {
  for (const auto& [name, tensor] : tensors) {
    if (taken.contains(name)) continue;
    fail(Fault::Unsupported,
         "{} describes a model with no place for the weight '{:.200}': correct it, or {}",
         config.place(), name, Settings::kExport);
  }
}

ingot_type Checkpoint::matrix_type() const {
  std::set<ingot_type> types;
  for (const auto& [name, tensor] : tensors) {
    if (tensor.is_real() && tensor.shape.size() > 1 && name.ends_with(".weight"))
      types.insert(tensor.type);
  }
  if (types.empty()) return 0;
  return types.size() == 1 && *types.begin() != INGOT_FLOAT64 ? *types.begin() : INGOT_FLOAT32;
}

std::pair<std::string, std::string> Checkpoint::table_and_head(const std::string& table,
                                                               const std::string& head,
                                                               bool are_tied) {
  const auto own = tensors.lower_bound(head + ".");
  const bool has_head = own != tensors.end() && own->first.starts_with(head + ".");
  if (!are_tied) return {table, head};
  if (!has_head) return {table, table};
  if (!has(table + ".weight")) return {head, head};
  if (!has(head + ".weight")) return {table, head};
  const StoredTensor& first = tensors.at(table + ".weight");
  const StoredTensor& second = tensors.at(head + ".weight");
  if (first.type != second.type || text_of(first.read().bytes) != text_of(second.read().bytes))
    return {table, head};
  taken.insert(head + ".weight");
  return {table, table};
}

}  // namespace ingot::tasks
