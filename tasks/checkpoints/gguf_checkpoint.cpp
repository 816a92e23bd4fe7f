// A GGUF file's settings and tensors, by the names and in the order that `transformers` has.
#include "tasks/checkpoints/checkpoint.h"

namespace ingot::tasks {
namespace {

using Renaming = std::map<std::string, std::string>;

const Renaming kModelTypes{
    {"llama", "llama"},        {"qwen2", "qwen2"},     {"qwen3", "qwen3"},
    {"qwen3moe", "qwen3_moe"}, {"gemma2", "gemma2"},   {"gemma3", "gemma3_text"},
    {"phi3", "phi3"},          {"granite", "granite"}, {"gpt2", "gpt2"},
    {"gpt-oss", "gpt_oss"},    {"smollm3", "smollm3"}};

const Renaming kSettingNames{{"context_length", "max_position_embeddings"},
                             {"embedding_length", "hidden_size"},
                             {"feed_forward_length", "intermediate_size"},
                             {"block_count", "num_hidden_layers"},
                             {"attention.head_count", "num_attention_heads"},
                             {"attention.head_count_kv", "num_key_value_heads"},
                             {"attention.key_length", "head_dim"},
                             {"attention.layer_norm_rms_epsilon", "rms_norm_eps"},
                             {"attention.layer_norm_epsilon", "layer_norm_epsilon"},
                             {"attention.scale", "attention_multiplier"},
                             {"attn_logit_softcapping", "attn_logit_softcapping"},
                             {"final_logit_softcapping", "final_logit_softcapping"},
                             {"embedding_scale", "embedding_multiplier"},
                             {"residual_scale", "residual_multiplier"},
                             {"logit_scale", "logits_scaling"},
                             {"expert_count", "num_local_experts"},
                             {"expert_used_count", "num_experts_per_tok"},
                             {"expert_feed_forward_length", "moe_intermediate_size"},
                             {"rope.freq_base", "rope_theta"},
                             {"rope.freq_base_swa", "rope_local_base_freq"}};

/// A # stands for a block's number.
Renaming layer_names(const std::string& architecture) {
  if (architecture == "gpt2") {
    return {{"token_embd", "wte"},
            {"position_embd", "wpe"},
            {"output_norm", "ln_f"},
            {"output", "lm_head"},
            {"attn_norm", "h.#.ln_1"},
            {"attn_qkv", "h.#.attn.c_attn"},
            {"attn_output", "h.#.attn.c_proj"},
            {"ffn_norm", "h.#.ln_2"},
            {"ffn_up", "h.#.mlp.c_fc"},
            {"ffn_down", "h.#.mlp.c_proj"}};
  }
  Renaming names{{"attn_norm", "input_layernorm"},
                 {"attn_q", "self_attn.q_proj"},
                 {"attn_k", "self_attn.k_proj"},
                 {"attn_v", "self_attn.v_proj"},
                 {"attn_qkv", "self_attn.qkv_proj"},
                 {"attn_output", "self_attn.o_proj"},
                 {"attn_q_norm", "self_attn.q_norm"},
                 {"attn_k_norm", "self_attn.k_norm"},
                 {"attn_sinks", "self_attn.sinks"},
                 {"post_attention_norm", "post_attention_layernorm"},
                 {"ffn_norm", architecture.starts_with("gemma") ? "pre_feedforward_layernorm"
                                                                : "post_attention_layernorm"},
                 {"post_ffw_norm", "post_feedforward_layernorm"},
                 {"ffn_gate", "mlp.gate_proj"},
                 {"ffn_up", architecture == "phi3" ? "mlp.gate_up_proj" : "mlp.up_proj"},
                 {"ffn_down", "mlp.down_proj"},
                 {"ffn_gate_inp", architecture == "gpt-oss" ? "mlp.router" : "mlp.gate"},
                 {"ffn_gate_exps", "mlp.experts.gate_proj"},
                 {"ffn_up_exps", "mlp.experts.up_proj"},
                 {"ffn_down_exps", "mlp.experts.down_proj"}};
  for (auto& [from, to] : names) to.insert(0, "model.layers.#.");
  names.insert(
      {{"token_embd", "model.embed_tokens"}, {"output_norm", "model.norm"}, {"output", "lm_head"}});
  return names;
}

/// A name is [blk.N.]LAYER.KIND. One that is unknown stays, and is refused later.
std::string renamed(const std::string& name, const Renaming& layers) {
  const std::vector<std::string> words = split(name, '.');
  const bool is_in_block = words.size() == 4 && words[0] == "blk";
  const auto found = is_in_block || words.size() == 2 ? layers.find(words.end()[-2]) : layers.end();
  if (found == layers.end() || contains(found->second, '#') != is_in_block) return name;
  std::string layer = found->second;
  if (is_in_block) layer.replace(layer.find('#'), 1, words[1]);
  return layer.ends_with(".sinks") ? layer : layer + "." + words.back();
}

class GgufTranslator {
 public:
  explicit GgufTranslator(Gguf gguf) : gguf_(std::move(gguf)) {
    std::vector<Document> known;
    for (const auto& [name, type] : kModelTypes) known.emplace_back(name);
    if (gguf_.settings["general.type"] == "adapter")
      fail(Fault::Unsupported, "{} is an adapter: give its Hugging Face folder as `lora`",
           gguf_.settings.place());
    std::ignore = gguf_.settings.text("general.architecture");
    architecture_ = gguf_.settings.choice("general.architecture", known);
  }

  Checkpoint translate(const std::string& path) && {
    const Settings config = settings();
    StoredTensors tensors;
    const Renaming layers = layer_names(architecture_);
    const bool pairs_neighbours =
        contains(std::array<std::string_view, 3>{"llama", "granite", "smollm3"}, architecture_);
    for (const auto& [name, tensor] : gguf_.tensors) {
      const bool is_turned =
          name.find(".attn_q.") != std::string::npos || name.find(".attn_k.") != std::string::npos;
      if (!tensors
               .emplace(renamed(name, layers), is_turned && pairs_neighbours
                                                   ? in_halves(tensor, config.size("head_dim"))
                                                   : tensor)
               .second)
        unreadable(config.place(), fmt::format("'{}' has a twin", name));
    }
    return {path, config, generation(), std::move(tensors), TextFiles::of(gguf_), true};
  }

 private:
  [[nodiscard]] std::string key(const std::string& name) const {
    return architecture_ + "." + name;
  }
  [[nodiscard]] const Document& own(const std::string& name) const {
    return gguf_.settings[key(name)];
  }
  [[nodiscard]] int64_t own_size(const std::string& name,
                                 std::optional<int64_t> otherwise = {}) const {
    return gguf_.settings.size(key(name), otherwise);
  }

  /// These files turn neighbouring features together, where `transformers` turns a head's halves.
  static StoredTensor in_halves(const StoredTensor& x, int64_t head) {
    if (head % 2 != 0 || x.shape[0] % head != 0 || (x.shape.size() == 1 && !x.blocks.empty()))
      unreadable(x.file, "its queries and keys are not whole heads");
    return with_rows_from(x, [head](int64_t row) {
      return row / head * head + row % (head / 2) * 2 + row % head / (head / 2);
    });
  }

  Settings settings() {
    Document config{{"model_type", kModelTypes.at(architecture_)}};
    for (const auto& [from, to] : kSettingNames) {
      if (!own(from).is_null()) config[to] = own(from);
    }
    const auto has = [&](const char* name) { return gguf_.tensors.contains(name); };
    const int64_t width = own_size("embedding_length");
    const int64_t heads = own_size("attention.head_count");
    const int64_t head = own_size("attention.key_length", width / heads);
    const bool slides =
        !own("attention.sliding_window").is_null() && own("attention.sliding_window") != 0;
    config.update(
        {{"head_dim", head},
         {"num_key_value_heads", own_size("attention.head_count_kv", heads)},
         {"vocab_size", has("token_embd.weight") ? gguf_.tensors["token_embd.weight"].shape[0] : 1},
         {"tie_word_embeddings", !has("output.weight")},
         {"attention_bias", has("blk.0.attn_output.bias")},
         {"mlp_bias", has("blk.0.ffn_down.bias")},
         {"norm_topk_prob", true},
         {"sliding_window", slides ? own("attention.sliding_window") : Document()},
         {"partial_rotary_factor",
          static_cast<double>(own_size("rope.dimension_count", head)) / static_cast<double>(head)},
         {"rope_scaling", rope_scaling()}});
    // The format has no key for this. Its readers know the largest Gemmas by their depth.
    const bool is_largest = own_size("block_count") == (architecture_ == "gemma2" ? 46 : 62);
    if (architecture_.starts_with("gemma"))
      config["query_pre_attn_scalar"] = is_largest ? width / heads : head;
    if (architecture_ == "gpt2") {
      config.update({{"n_embd", width},
                     {"n_head", heads},
                     {"n_layer", own("block_count")},
                     {"n_positions", own("context_length")},
                     {"n_inner", own("feed_forward_length")}});
    }
    return Settings(std::move(config), gguf_.settings.place());
  }

  Document take_factors(const std::string& name) {
    constexpr int64_t kMostFactors = 4096;
    const auto found = gguf_.tensors.extract(name);
    return found && found.mapped().elements() <= kMostFactors ? Document(found.mapped().floats())
                                                              : Document();
  }

  /// Llama 3's scaling comes as a factor for each pair of features, as LongRoPE's does.
  Document rope_scaling() {
    const Document trained = own("rope.scaling.original_context_length");
    if (const Document factors = take_factors("rope_freqs.weight"); !factors.is_null())
      return {{"rope_type", "longrope"},
              {"short_factor", factors},
              {"long_factor", factors},
              {"attention_factor", 1}};
    if (const Document factors = take_factors("rope_factors_short.weight"); !factors.is_null()) {
      return {{"rope_type", "longrope"},
              {"short_factor", factors},
              {"long_factor", take_factors("rope_factors_long.weight")},
              {"attention_factor", own("rope.scaling.attn_factor")},
              {"original_max_position_embeddings", trained}};
    }
    const std::string type =
        gguf_.settings.choice(key("rope.scaling.type"), {"none", "linear", "yarn"});
    if (type == "none") return {};
    return {{"rope_type", type},
            {"factor", own("rope.scaling.factor")},
            {"original_max_position_embeddings", trained},
            {"beta_fast", own("rope.scaling.yarn_beta_fast")},
            {"beta_slow", own("rope.scaling.yarn_beta_slow")},
            {"truncate", architecture_ != "gpt-oss"}};
  }

  [[nodiscard]] Settings generation() const {
    const auto usual = [&](const char* name) {
      return gguf_.settings[std::string("general.sampling.") + name];
    };
    return Settings({{"eos_token_id", end_tokens_of(gguf_)},
                     {"do_sample", !usual("temp").is_null()},
                     {"temperature", usual("temp")},
                     {"top_k", usual("top_k")},
                     {"top_p", usual("top_p")},
                     {"min_p", usual("min_p")},
                     {"repetition_penalty", usual("penalty_repeat")}},
                    gguf_.settings.place());
  }

  Gguf gguf_;
  std::string architecture_;
};

}  // namespace

Checkpoint Checkpoint::from_gguf(const std::string& path) {
  return GgufTranslator(read_gguf(path)).translate(path);
}

}  // namespace ingot::tasks
