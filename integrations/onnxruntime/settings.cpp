#include "integrations/onnxruntime/settings.h"

#include <onnxruntime_session_options_config_keys.h>

#include "ingot/builder.hpp"
#include "support/options.h"
#include "support/os.h"

namespace ingot::ort {
namespace {

/// ONNX Runtime puts it before each of a provider's options.
constexpr std::string_view kPrefix = "ep.ingotexecutionprovider.";

/// Those of NVIDIA's provider for TensorRT-RTX that have a meaning here.
const std::vector<std::string_view> kHonoured{"device_id",
                                              "enable_cuda_graph",
                                              "has_user_compute_stream",
                                              "nv_max_shared_mem_size",
                                              "nv_op_types_to_exclude",
                                              "nv_profile_max_shapes",
                                              "nv_profile_min_shapes",
                                              "nv_profile_opt_shapes",
                                              "nv_runtime_cache_path",
                                              "nv_weight_streaming_budget",
                                              "user_compute_stream"};
/// And those that steer what Ingot does not have, or always does.
const std::vector<std::string_view> kIgnored{
    "nv_detailed_build_log", "nv_dump_subgraphs",       "nv_length_aux_stream_array",
    "nv_max_workspace_size", "nv_multi_profile_enable", "nv_use_external_data_initializer",
    "user_aux_stream_array"};

const std::vector<std::string_view> kOfBuilding{"precision", "quantize"};
const std::vector<std::string_view> kOfContext{"pin_kernels", "seed", "specialize"};

using Entries = std::map<std::string, std::string>;

Entries entries_of(const OrtSessionOptions& session) {
  OrtKeyValuePairs* pairs = nullptr;
  Ort::ThrowOnError(Ort::GetApi().GetSessionOptionsConfigEntries(&session, &pairs));
  const auto entries = Ort::KeyValuePairs(pairs).GetKeyValuePairs();
  return {entries.begin(), entries.end()};
}

Options own_options(const Entries& entries) {
  Options own;
  for (const auto& [key, value] : entries) {
    if (!key.starts_with(kPrefix) || value.empty()) continue;
    const bool is_pythons_flag = value == "True" || value == "False";
    own.emplace_back(key.substr(kPrefix.size()), !is_pythons_flag  ? value
                                                 : value == "True" ? "true"
                                                                   : "false");
  }
  return own;
}

Options among(Options options, const std::vector<std::string_view>& keys) {
  std::erase_if(options, [&](const auto& option) { return !contains(keys, option.first); });
  return options;
}

/// NVIDIA's flags may be numbers.
bool is_on(const OptionList& list, const std::string& key) {
  return list.string(key) == "1" || (list.string(key) != "0" && list.flag(key, true));
}

std::optional<void*> stream_in(const OptionList& list) {
  const std::optional<std::string> given = list.string("user_compute_stream");
  if (!given || !is_on(list, "has_user_compute_stream")) return std::nullopt;
  const int64_t address = whole_number(*given);
  check(address >= 0,
        "the option 'user_compute_stream' is a CUDA stream's address, in decimal, not '{}'",
        *given);
  return reinterpret_cast<void*>(address);
}

/// Each of the three options is NAME:1x3x224x224,... An input comes once for each profile.
std::map<std::string, std::vector<std::string>> ranges_in(const OptionList& list) {
  std::map<std::string, std::array<std::vector<std::string>, 3>> shapes;
  for (size_t bound = 0; const char* key : {"nv_profile_min_shapes", "nv_profile_opt_shapes",
                                            "nv_profile_max_shapes"}) {
    for (const std::string& given : split(list.string(key).value_or(""), ',')) {
      const size_t colon = given.rfind(':');
      check(colon != std::string::npos && parse_shape(given.substr(colon + 1)),
            "the option '{}' has the form NAME:1x3x224x224,..., unlike '{}'", key, given);
      shapes[given.substr(0, colon)][bound].push_back(given.substr(colon + 1));
    }
    ++bound;
  }
  std::map<std::string, std::vector<std::string>> ranges;
  for (const auto& [name, bounds] : shapes) {
    const auto& [least, usual, most] = bounds;
    check(least.size() == usual.size() && usual.size() == most.size(),
          "give the input '{}' as many shapes in each of nv_profile_min_shapes, _opt_ and _max_",
          name);
    for (size_t i = 0; i < least.size(); ++i)
      ranges[name].push_back(fmt::format("{}:{}:{}", least[i], usual[i], most[i]));
  }
  return ranges;
}

/// ONNX Runtime passes over a provider that fails to partition, so a bad value must be met before.
void try_building(const Options& options) {
  Builder builder;
  builder.output("y", builder.input("x", INGOT_FLOAT32, {}));
  std::ignore = builder.build(options);
}

}  // namespace

Settings::Settings(const OrtSessionOptions& session, const std::string& device) {
  Entries entries = entries_of(session);
  const Options own = own_options(entries);
  std::vector<std::string_view> of_runtime = runtime_keys();
  std::erase(of_runtime, "device");
  const OptionList list(abi::list(own).data(),
                        concatenated(concatenated(concatenated(kHonoured, kIgnored),
                                                  concatenated(kOfBuilding, kOfContext)),
                                     of_runtime));

  const std::optional<std::string> ordinal = list.string("device_id");
  check(!ordinal || device == "cuda:" + *ordinal || (device == "cpu" && ordinal == "0"),
        "the option device_id is {}, but the session has the device {}: take the one that you "
        "want from ONNX Runtime's list of devices",
        ordinal.value_or(""), device);
  runtime = among(own, of_runtime);
  runtime.emplace_back("device", device);
  if (const auto folder = list.string("nv_runtime_cache_path"))
    runtime.emplace_back("cache", *folder + "/ingot-kernels.sqlite");
  if (const auto bytes = list.string("nv_max_shared_mem_size"); bytes && bytes != "0")
    runtime.emplace_back("shared_memory", *bytes);

  building = among(own, kOfBuilding);
  try_building(building);
  ranges = ranges_in(list);
  for (const std::string& op : split(list.string("nv_op_types_to_exclude").value_or(""), ','))
    excluded_operators.insert(op);

  // To NVIDIA, 0 is no streaming, and -1 leaves the choice to the runtime.
  if (const auto budget = list.string("nv_weight_streaming_budget");
      budget && budget != "0" && budget != "-1")
    loading.emplace_back("weight_budget", *budget);

  context = among(own, kOfContext);
  context.emplace_back("graphs", is_on(list, "enable_cuda_graph") ? "true" : "false");
  if (device != "cpu") stream = stream_in(list);

  context_model = {entries[kOrtSessionOptionEpContextEnable] == "1",
                   entries[kOrtSessionOptionEpContextEmbedMode] == "1",
                   entries[kOrtSessionOptionEpContextFilePath],
                   entries[kOrtSessionOptionEpContextNodeNamePrefix]};
}

Options Settings::building_for(const std::vector<Port>& inputs) const {
  Options options = building;
  for (size_t index = 0;; ++index) {
    std::vector<std::string> profile;
    for (const Port& input : inputs) {
      if (!contains(input.shape, INGOT_DYNAMIC)) continue;
      if (!ranges.contains(input.name) || index >= ranges.at(input.name).size()) return options;
      profile.push_back(input.name + "=" + ranges.at(input.name)[index]);
    }
    if (profile.empty()) return options;
    options.emplace_back("profile", join(profile, ","));
  }
}

}  // namespace ingot::ort
