#include "tasks/llm/build.h"

#include "support/options.h"
#include "tasks/llm/transformer.h"
#include "tasks/llm/whisper.h"
#include "tasks/text/tokenizer.h"

namespace ingot::tasks {
namespace {

/// The settings that change what `transformers` generates, other than those that Ingot obeys.
void refuse_other_decoding(const Settings& settings) {
  constexpr std::string_view kCure = "take it out, and do its work yourself";
  for (const char* key : {"encoder_repetition_penalty", "guidance_scale", "num_beams", "typical_p"})
    settings.choice(key, {1}, kCure);
  for (const char* key :
       {"bad_words_ids", "begin_suppress_tokens", "constraints", "dola_layers",
        "encoder_no_repeat_ngram_size", "exponential_decay_length_penalty", "force_words_ids",
        "min_length", "min_new_tokens", "penalty_alpha", "sequence_bias", "stop_strings",
        "token_healing", "watermarking_config"}) {
    settings.refuse(key, kCure);
  }
  for (const char* key : {"forced_bos_token_id", "forced_eos_token_id"})
    settings.choice(key, {nullptr}, kCure);
}

/// Which tokens may come next, and how the model's makers would draw one.
Options decoding_metadata(const Checkpoint& checkpoint) {
  const Settings& settings = checkpoint.generation;
  refuse_other_decoding(settings);
  const auto unless_zero = [&](const char* key, double otherwise) {
    return settings[key] == 0 ? 0 : settings.has(key) ? settings.number(key) : otherwise;
  };
  const Document sampling{
      {"temperature", settings.flag("do_sample") ? unless_zero("temperature", 1) : 0},
      {"top_k", settings.has("top_k") && settings["top_k"] <= 0 ? 0 : settings.size("top_k", 50)},
      {"top_p", settings.number("top_p", 1)},
      {"min_p", unless_zero("min_p", 0)}};
  const std::string ngrams = "no_repeat_ngram_size";
  return {{"end_tokens",
           Document(
               (settings.has("eos_token_id") ? settings : checkpoint.config).tokens("eos_token_id"))
               .dump()},
          {"repetition_penalty", Document(settings.number("repetition_penalty", 1)).dump()},
          {ngrams, std::to_string(unless_zero(ngrams.c_str(), 0) > 0 ? settings.size(ngrams) : 0)},
          {"suppress_tokens", Document(settings.tokens("suppress_tokens")).dump()},
          {"sampling", sampling.dump()}};
}

/// One of a kind that Ingot lacks is carried all the same, since the engine also takes tokens.
void expect_undamaged_tokenizer(const Checkpoint& checkpoint) {
  if (checkpoint.text.tokenizer.empty()) return;
  try {
    const Tokenizer tokenizer(Settings::parse(
        checkpoint.text.tokenizer, fmt::format("the tokenizer of '{}'", checkpoint.path)));
  } catch (const Error& error) {
    if (error.fault() != Fault::Unsupported) throw;
  }
}

bool is_packed(const Checkpoint& checkpoint) {
  return std::ranges::any_of(checkpoint.tensors,
                             [](const auto& entry) { return !entry.second.is_real(); });
}

/// A GGUF file of blocks does not say what its model was trained in.
ingot_type usual_type(const Checkpoint& checkpoint, const Architecture& model) {
  const ingot_type stored = checkpoint.matrix_type();
  if (!checkpoint.is_gguf) return stored != 0 ? stored : INGOT_FLOAT16;
  std::map<ingot_type, int64_t> bytes;
  for (const auto& [name, tensor] : checkpoint.tensors) bytes[tensor.type] += tensor.bytes();
  const ingot_type most =
      std::ranges::max_element(bytes, {}, [](const auto& x) { return x.second; })->first;
  if (!is_packed(checkpoint) && most != INGOT_FLOAT16) return most;
  return model.outgrows_float16 ? INGOT_BFLOAT16 : INGOT_FLOAT16;
}

Engine build_language_model(Checkpoint& checkpoint, const Options& options) {
  const OptionList list(abi::list(options).data(), checkpoint_keys());
  const int64_t capacity =
      list.string("capacity") ? whole_number(*list.string("capacity")) : INT32_MAX;
  const int64_t cache_bits = list.count("cache_bits", 16);
  check(capacity > 0, "the capacity is a number of tokens, from 1 up");
  check(cache_bits == 8 || cache_bits == 16, "the option 'cache_bits' is 8 or 16");
  const Architecture model = read_architecture(checkpoint);
  const Options decoding = decoding_metadata(checkpoint);
  expect_undamaged_tokenizer(checkpoint);

  // Packed matrices keep their codes, so an adapter's factors stay apart from those.
  const std::optional<Adapter> adapter =
      list.string("lora") ? std::optional(Adapter::read(*list.string("lora"))) : std::nullopt;
  const bool keeps_apart = adapter && (is_packed(checkpoint) || list.string("quantize") ||
                                       (model.is_gpt2 && checkpoint.is_gguf));
  Layers layers(checkpoint, product_type(list.string("dtype"), usual_type(checkpoint, model)),
                keeps_apart ? &*adapter : nullptr, list.count("ranks", 1));
  Network& network = layers.network();
  Decoder decoder(network, layers.type(), cache_bits);
  network.output("logits", add_transformer(layers, decoder, model));
  checkpoint.expect_all_taken();

  int64_t short_length = 0;
  for (const Block& block : model.blocks)
    short_length = std::max(short_length, block.rotary ? block.rotary->short_length : 0);
  const Document facts{{"family", checkpoint.config["model_type"]},
                       {"capacity", std::min(capacity, model.positions)},
                       {"page_size", kPageSize},
                       {"short_length", short_length},
                       {"ranks", network.ranks()},
                       {"dtype", ingot_type_name(layers.type())}};
  network.builder().set_metadata("language_model", facts.dump());
  for (const auto& [key, value] : concatenated(decoding, checkpoint.text.metadata()))
    network.builder().set_metadata(key, value);

  Options building{{"alias", "*.next=*"}};
  for (const auto& option : options) {
    if (contains(std::array<std::string_view, 3>{"keep_fp32", "quantize", "strip_weights"},
                 option.first))
      building.push_back(option);
  }
  if (keeps_apart) {
    for (const auto& [layer, factors] : adapter->layers)
      check(layers.has_adapted(layer),
            "'{}' adapts '{}', which is no linear layer of this model: check that it is for it",
            adapter->folder, layer);
    if (list.string("quantize")) building.emplace_back("keep_fp32", "*.lora");
  }
  const Engine engine = network.finish(building);
  return adapter && !keeps_apart ? adapter->refit(engine) : engine;
}

}  // namespace

std::vector<std::string_view> checkpoint_keys() {
  return {"cache_bits", "capacity", "dtype", "keep_fp32",
          "lora",       "quantize", "ranks", "strip_weights"};
}

Engine build_checkpoint(const std::string& path, const Options& options) {
  Checkpoint checkpoint = Checkpoint::open(path);
  if (checkpoint.tensors.empty())
    fail(Fault::File, "'{}' has no weights: name the model's own file", path);
  return checkpoint.config["model_type"] == "whisper" ? build_whisper(checkpoint, options)
                                                      : build_language_model(checkpoint, options);
}

Engine open_or_build(const std::string& path, const Options& options) {
  if (!os::exists(path))
    fail(Fault::File, "there is no '{}': name an engine, a Hugging Face folder or a GGUF file",
         path);
  if (is_checkpoint(path)) return build_checkpoint(path, options);
  if (!options.empty())
    fail(Fault::Argument,
         "the option '{}' is for building from a checkpoint, and '{}' is an engine",
         options[0].first, path);
  return Engine::open(path);
}

}  // namespace ingot::tasks
