#include "tasks/checkpoints/adapter.h"

#include <cmath>

#include "support/thread_pool.h"
#include "tasks/checkpoints/network.h"

namespace ingot::tasks {
namespace {

constexpr std::string_view kMergeIt = "merge it into the weights with PEFT's merge_and_unload";

StoredTensor stored_array(const Array& array) {
  const auto owner = std::make_shared<const Array>(array);
  return {array.type, array.shape, [owner] { return SharedBytes{owner->bytes(), owner}; }};
}

/// whole + left right
StoredTensor with_product(const StoredTensor& whole, const StoredTensor& left,
                          const StoredTensor& right) {
  return of_floats(whole.shape, [=] {
    std::vector<float> sums = whole.floats();
    const std::vector<float> a = left.floats();
    const std::vector<float> b = right.floats();
    const int64_t rank = left.shape[1];
    const int64_t width = right.shape[1];
    ThreadPool(os::processor_count()).for_each(left.shape[0], [&](int64_t row) {
      for (int64_t k = 0; k < rank; ++k) {
        for (int64_t column = 0; column < width; ++column)
          sums[row * width + column] += a[row * rank + k] * b[k * width + column];
      }
    });
    return sums;
  });
}

/// `x` at the top left of zeros. Null is all zeros.
StoredTensor padded_to(const Shape& shape, const StoredTensor* x) {
  return of_floats(shape, [shape, x] {
    std::vector<float> all(shape[0] * shape[1]);
    const std::vector<float> given = x != nullptr ? x->floats() : std::vector<float>();
    for (int64_t i = 0; i < std::ssize(given); ++i)
      all[i / x->shape[1] * shape[1] + i % x->shape[1]] = given[i];
    return all;
  });
}

}  // namespace

Adapter Adapter::read(const std::string& folder) {
  constexpr std::string_view kRoot = "base_model.model.";
  constexpr std::string_view kFirst = ".lora_A.weight";
  const Settings config = Settings::read(folder + "/adapter_config.json");
  config.choice("peft_type", {"LORA"}, kMergeIt);
  for (const char* key : {"use_dora", "alpha_pattern", "layer_replication",
                          "alora_invocation_tokens", "use_qalora", "target_parameters"})
    config.refuse(key, kMergeIt);
  const Document initial = config["init_lora_weights"];
  if (initial.is_string())
    config.choice("init_lora_weights", {"gaussian", "eva", "orthogonal"}, kMergeIt);
  StoredTensors tensors = read_safetensors(folder + "/adapter_model.safetensors");
  Adapter adapter{folder, {}, config.flag("fan_in_fan_out")};
  while (!tensors.empty()) {
    const auto first = tensors.extract(tensors.begin());
    const std::string& name = first.key();
    const StoredTensor& a = first.mapped();
    const std::string layer = name.substr(0, name.rfind(kFirst));
    const auto second = tensors.extract(layer + ".lora_B.weight");
    if (!second || !name.starts_with(kRoot) || a.shape.size() != 2 ||
        second.mapped().shape.size() != 2 || a.elements() == 0 ||
        second.mapped().shape[1] != a.shape[0]) {
      fail(Fault::Unsupported, "{} has '{}', which is no factor of a linear layer: {}", a.file,
           name, kMergeIt);
    }
    const auto rank = static_cast<double>(a.shape[0]);
    const auto scale = static_cast<float>(config.number("lora_alpha", 8) /
                                          (config.flag("use_rslora") ? std::sqrt(rank) : rank));
    const StoredTensor& b = second.mapped();
    adapter.layers[layer.substr(kRoot.size())] = {
        a, of_floats(b.shape,
                     [=] { return transformed(b.floats(), [&](float x) { return x * scale; }); })};
  }
  if (adapter.layers.empty())
    fail(Fault::File, "'{}' adapts no layer: save the adapter again", folder);
  return adapter;
}

Engine Adapter::refit(const Engine& engine) const {
  const Document report = Document::parse(engine.describe());
  std::map<std::string, Document> weights;
  StoredTensors changed;
  for (const Document& weight : report["weights"]) {
    const std::string name = weight["name"];
    weights[name] = weight;
    if (name.find(".lora_") != std::string::npos)
      changed[name] = padded_to(weight["shape"], nullptr);
  }
  for (const auto& [layer, factors] : layers) {
    const auto& [a, b] = factors;
    const auto fits = [&](const std::string& name, const StoredTensor& x, size_t rank_axis) {
      return changed.contains(name) &&
             changed[name].shape[1 - rank_axis] == x.shape[1 - rank_axis] &&
             changed[name].shape[rank_axis] >= x.shape[rank_axis];
    };
    const std::string first = layer + ".lora_A.weight";
    const std::string second = layer + ".lora_B.weight";
    const std::string whole = layer + ".weight";
    const Shape shape =
        is_by_columns ? Shape{a.shape[1], b.shape[0]} : Shape{b.shape[0], a.shape[1]};
    if (fits(first, a, 0) && fits(second, b, 1)) {
      changed[first] = padded_to(changed[first].shape, &a);
      changed[second] = padded_to(changed[second].shape, &b);
    } else if (!changed.contains(first) && weights.contains(whole) &&
               weights[whole]["shape"] == shape && stored_array(engine.weight(whole)).is_real()) {
      const StoredTensor base = stored_array(engine.weight(whole));
      changed[whole] = is_by_columns
                           ? with_product(base, with_last_two_swapped(a), with_last_two_swapped(b))
                           : with_product(base, b, a);
    } else {
      fail(Fault::Argument,
           "'{}' adapts '{}', which the engine lacks, or has packed, or with less room: check that "
           "it is for this "
           "model, and build the engine with it as `lora`",
           folder, layer);
    }
  }
  return filled_with(engine, changed);
}

}  // namespace ingot::tasks
