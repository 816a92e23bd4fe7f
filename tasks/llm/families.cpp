#include "tasks/llm/families.h"

#include <cmath>

#include "tasks/checkpoints/matrix.h"

namespace ingot::tasks {
namespace {

double inverse_root(double x) { return 1 / std::sqrt(x); }
double cap_in(const Settings& config, const std::string& key) {
  return config.has(key) && config[key] != 0 ? config.number(key) : 0;
}

/// Unless the settings list the layers' types, `slides` says which have a window.
void slide(Architecture& model, const Settings& config,
           const std::function<bool(int64_t)>& slides) {
  const Document& types = config["layer_types"];
  if (!types.is_null() && (!types.is_array() || types.size() != model.blocks.size()))
    config.needs("a type for each layer", "layer_types");
  for (size_t i = 0; i < model.blocks.size(); ++i) {
    const Settings own({{"layer_types", types.is_null() ? Document() : types[i]}}, config.place());
    const bool has_window =
        types.is_null() ? config.has("sliding_window") && slides(static_cast<int64_t>(i))
                        : own.choice("layer_types", {"full_attention", "sliding_attention"}) !=
                              "full_attention";
    if (has_window) model.blocks[i].window = config.size("sliding_window");
  }
}

/// For the families that pass over a list of types.
void slide_alike(Architecture& model, const Settings& config, bool slides) {
  config.choice("layer_types", {std::vector(model.blocks.size(),
                                            slides ? "sliding_attention" : "full_attention")});
  for (Block& block : model.blocks) block.window = slides ? config.size("sliding_window") : 0;
}

Architecture sizes_of(const Settings& config) {
  constexpr int64_t kMostLayers = 1024;
  constexpr int64_t kLargestSize = 1 << 20;
  Architecture model{config.size("vocab_size"), config.size("max_position_embeddings"),
                     config.size("hidden_size"), config.size("intermediate_size"),
                     config.size("num_attention_heads")};
  model.key_heads = config.size("num_key_value_heads", model.heads);
  model.head_size = config.size("head_dim", model.width / model.heads);
  if (model.heads % model.key_heads != 0)
    config.needs("a divisor of the heads", "num_key_value_heads");
  if (model.heads * model.head_size > kLargestSize || model.head_size > 4096)
    config.needs("a smaller number", "head_dim");
  if (config.size("num_hidden_layers") > kMostLayers)
    config.needs(fmt::format("at most {}", kMostLayers), "num_hidden_layers");
  model.blocks.resize(config.size("num_hidden_layers"));
  model.epsilon = config.number("rms_norm_eps");
  model.is_tied = config.flag("tie_word_embeddings");
  model.attention_scale = inverse_root(static_cast<double>(model.head_size));
  return model;
}

/// With one rotary embedding for all layers.
Architecture plain(const Settings& config) {
  Architecture model = sizes_of(config);
  config.choice("hidden_act", {"silu"});
  const Rotary rotary =
      read_rotary(config, rope_parameters(config), config.number("rope_theta"), model.head_size);
  for (Block& block : model.blocks) block.rotary = rotary;
  return model;
}

Architecture with_biases(const Settings& config) {
  Architecture model = plain(config);
  model.biases_queries = model.biases_attention = config.flag("attention_bias");
  model.biases_mlp = config.flag("mlp_bias");
  return model;
}

Architecture llama(const Settings& config) {
  config.refuse("sliding_window");
  Architecture model = with_biases(config);
  slide_alike(model, config, false);
  return model;
}

/// Phi-3 and Phi-4 are the same, but that they store some matrices as one.
Architecture mistral(const Settings& config) {
  Architecture model = plain(config);
  slide_alike(model, config, config.has("sliding_window"));
  return model;
}

Architecture qwen3(const Settings& config) {
  Architecture model = with_biases(config);
  model.normalizes_heads = true;
  slide(model, config, [&](int64_t i) {
    return config.flag("use_sliding_window") && config["max_window_layers"] <= i;
  });
  return model;
}

Architecture qwen2(const Settings& config) {
  Architecture model = qwen3(config);
  model.biases_queries = true;
  model.biases_attention = model.normalizes_heads = false;
  return model;
}

Experts experts_of(const Settings& config, const std::string& inner) {
  const Experts experts{
      config.size(config.has("num_local_experts") ? "num_local_experts" : "num_experts"),
      config.size("num_experts_per_tok"), config.size(inner)};
  if (experts.chosen > experts.count) config.needs("no more than there are", "num_experts_per_tok");
  return experts;
}

Architecture qwen3_moe(const Settings& config) {
  Architecture model = with_biases(config);
  model.normalizes_heads = true;
  slide_alike(model, config, config.flag("use_sliding_window") && config.has("sliding_window"));
  model.experts = experts_of(config, "moe_intermediate_size");
  model.experts.shares_add_up = config.flag("norm_topk_prob");
  for (int64_t i = 0; i < std::ssize(model.blocks); ++i)
    model.blocks[i].has_experts = !contains(config.tokens("mlp_only_layers"), i) &&
                                  (i + 1) % config.size("decoder_sparse_step", 1) == 0;
  return model;
}

Architecture as_gemma(Architecture model, const Settings& config, int64_t period) {
  config.refuse("use_bidirectional_attention");
  model.gelu =
      config.choice("hidden_activation", {"gelu_pytorch_tanh", "gelu"}) == "gelu" ? "none" : "tanh";
  model.biases_queries = model.biases_attention = config.flag("attention_bias");
  model.normalizes_results = model.outgrows_float16 = true;
  model.norm_offset = 1;
  model.embedding_scale = std::sqrt(model.width);
  model.attention_scale = inverse_root(config.number("query_pre_attn_scalar", 256));
  model.logit_cap = cap_in(config, "final_logit_softcapping");
  slide(model, config, [&](int64_t i) { return (i + 1) % period != 0; });
  return model;
}

Architecture gemma2(const Settings& config) {
  Architecture model = as_gemma(sizes_of(config), config, 2);
  model.attention_cap = cap_in(config, "attn_logit_softcapping");
  for (Block& block : model.blocks)
    block.rotary =
        read_rotary(config, rope_parameters(config), config.number("rope_theta"), model.head_size);
  return model;
}

Architecture gemma3(const Settings& config) {
  Architecture model = as_gemma(sizes_of(config), config, config.size("sliding_window_pattern", 6));
  model.normalizes_heads = true;
  const Settings by_type = config.section("rope_parameters");
  for (const auto& entry : by_type.all().items()) {
    if (!entry.key().ends_with("_attention")) by_type.refuse(entry.key());
  }
  const Settings of_full_layers = by_type.section("full_attention");
  const Settings far = config.section("rope_scaling").over(of_full_layers.all());
  for (Block& block : model.blocks) {
    block.rotary = block.window > 0
                       ? read_rotary(config, by_type.section("sliding_attention"),
                                     config.number("rope_local_base_freq", 1e4), model.head_size)
                       : read_rotary(config, far, config.number("rope_theta"), model.head_size);
  }
  return model;
}

Architecture smollm3(const Settings& config) {
  Architecture model = with_biases(config);
  const Ints turns = config.tokens("no_rope_layers");
  for (int64_t i = 0; i < std::ssize(model.blocks); ++i) {
    if (i < std::ssize(turns) ? turns[i] == 0
                              : (i + 1) % config.size("no_rope_layer_interval", 4) == 0)
      model.blocks[i].rotary.reset();
  }
  slide(model, config,
        [&](int64_t i) { return config.flag("use_sliding_window") && !model.blocks[i].rotary; });
  return model;
}

Architecture granite(const Settings& config) {
  Architecture model = llama(config);
  model.embedding_scale = config.number("embedding_multiplier", 1);
  model.attention_scale = config.number("attention_multiplier", 1);
  model.residual_scale = config.number("residual_multiplier", 1);
  model.logit_scale = 1 / config.number("logits_scaling", 1);
  return model;
}

Architecture gpt_oss(const Settings& given) {
  const Document yarn{{"rope_type", "yarn"},
                      {"factor", 32},
                      {"truncate", false},
                      {"original_max_position_embeddings", 4096}};
  const Settings config =
      given.has("rope_scaling") ? given : given.over({{"rope_parameters", yarn}});
  Architecture model = with_biases(config);
  model.has_sinks = model.outgrows_float16 = true;
  model.experts = experts_of(config, "intermediate_size");
  model.experts.limit = config.number("swiglu_limit", 7);
  model.experts.sharpness = config.number("swiglu_alpha", 1.702);
  for (Block& block : model.blocks) block.has_experts = true;
  slide(model, config, [](int64_t i) { return i % 2 == 0; });
  return model;
}

Architecture gpt2(const Settings& config) {
  config.choice("scale_attn_weights", {true});
  config.choice("scale_attn_by_inverse_layer_idx", {false});
  Document usual{{"intermediate_size", config.size("n_inner", 4 * config.size("n_embd"))},
                 {"rms_norm_eps", config.number("layer_norm_epsilon", 1e-5)}};
  for (const auto& [key, synonym] : {std::pair("n_embd", "hidden_size"),
                                     {"n_head", "num_attention_heads"},
                                     {"n_layer", "num_hidden_layers"},
                                     {"n_positions", "max_position_embeddings"}}) {
    usual[synonym] = config.choice(synonym, {config.size(key)});
  }
  usual.update({{"vocab_size", config["vocab_size"]},
                {"tie_word_embeddings", config.flag("tie_word_embeddings", true)}});
  Architecture model = sizes_of(Settings(usual, config.place()));
  model.is_gpt2 = true;
  model.gelu =
      config.choice("activation_function", {"gelu_new", "gelu"}) == "gelu" ? "none" : "tanh";
  return model;
}

struct Family {
  const char* type;
  std::vector<const char*> classes;
  Architecture (*read)(const Settings& config);
  const char* defaults;  ///< Those of `transformers`, where they differ from the usual ones.
};

const std::vector<Family> kFamilies{
    {"llama", {"LlamaForCausalLM", "LLaMAForCausalLM"}, llama, "{}"},
    {"mistral",
     {"MistralForCausalLM"},
     mistral,
     R"({"num_key_value_heads": 8, "sliding_window": 4096})"},
    {"qwen2",
     {"Qwen2ForCausalLM"},
     qwen2,
     R"({"num_key_value_heads": 32, "sliding_window": 4096, "max_window_layers": 28})"},
    {"qwen3",
     {"Qwen3ForCausalLM"},
     qwen3,
     R"({"num_key_value_heads": 32, "head_dim": 128, "sliding_window": 4096, "max_window_layers": 28})"},
    {"qwen3_moe",
     {"Qwen3MoeForCausalLM"},
     qwen3_moe,
     R"({"num_key_value_heads": 4, "sliding_window": 4096})"},
    {"gemma2",
     {"Gemma2ForCausalLM"},
     gemma2,
     R"({"num_key_value_heads": 4, "head_dim": 256, "tie_word_embeddings": true, "sliding_window": 4096,
         "attn_logit_softcapping": 50, "final_logit_softcapping": 30})"},
    {"gemma3_text",
     {"Gemma3ForCausalLM"},
     gemma3,
     R"({"vocab_size": 262208, "max_position_embeddings": 131072, "num_attention_heads": 8, "rope_theta": 1e6,
         "num_key_value_heads": 4, "head_dim": 256, "tie_word_embeddings": true, "sliding_window": 4096})"},
    {"phi3", {"Phi3ForCausalLM"}, mistral, R"({"rms_norm_eps": 1e-5})"},
    {"smollm3",
     {"SmolLM3ForCausalLM"},
     smollm3,
     R"({"num_key_value_heads": 4, "tie_word_embeddings": true, "rope_theta": 2e6})"},
    {"granite", {"GraniteForCausalLM"}, granite, "{}"},
    {"gpt_oss",
     {"GptOssForCausalLM"},
     gpt_oss,
     R"({"num_key_value_heads": 8, "head_dim": 64, "rms_norm_eps": 1e-5, "rope_theta": 150000, "sliding_window": 128,
         "attention_bias": true})"},
    {"gpt2", {"GPT2LMHeadModel", "GPT2Model"}, gpt2, "{}"},
};

void keep_part_for_text(Checkpoint& checkpoint) {
  const Settings whole = checkpoint.config;
  checkpoint.config = whole.section("text_config")
                          .over({{"model_type", "gemma3_text"},
                                 {"eos_token_id", whole["eos_token_id"]},
                                 {"quantization_config", whole["quantization_config"]}});
  StoredTensors kept;
  for (const auto& [name, tensor] : checkpoint.tensors) {
    constexpr std::string_view kPart = "language_model.";
    if (name.find("vision_tower.") != std::string::npos ||
        name.find("multi_modal_projector.") != std::string::npos)
      continue;
    const size_t place = name.find(kPart);
    kept[place == std::string::npos ? name : std::string(name).erase(place, kPart.size())] = tensor;
  }
  checkpoint.tensors = std::move(kept);
}

}  // namespace

Architecture read_architecture(Checkpoint& checkpoint) {
  if (checkpoint.config["model_type"] == "gemma3") keep_part_for_text(checkpoint);
  const Settings& given = checkpoint.config;
  std::ignore = given.text("model_type");
  const Document type = given.choice(
      "model_type", transformed(kFamilies, [](const Family& x) { return Document(x.type); }));
  const Family& family =
      *std::ranges::find_if(kFamilies, [&](const Family& x) { return type == x.type; });
  given.choice(
      "architectures",
      concatenated(transformed(family.classes, [](const char* x) { return Document::array({x}); }),
                   {Document::array()}));
  // Phi's checkpoints still point to the code that `transformers` has since taken in.
  if (type != "phi3") given.refuse("auto_map");
  for (const char* key :
       {"per_layer_config", "num_kv_shared_layers", "kv_sharing_modes", "attention_chunk_size"})
    given.refuse(key);
  given.choice("is_causal", {true});
  expect_known_quantization(given);
  Architecture model = family.read(given.over(Document::parse(family.defaults))
                                       .over({{"rope_theta", 1e4}, {"rms_norm_eps", 1e-6}}));
  if (checkpoint.is_gguf) model.norm_offset = 0;  // Its weights have it already.
  return model;
}

}  // namespace ingot::tasks
