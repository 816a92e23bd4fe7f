#include "tasks/llm/whisper.h"

#include "support/options.h"
#include "tasks/llm/decoder.h"

namespace ingot::tasks {
namespace {

class Whisper {
 public:
  explicit Whisper(Layers& layers)
      : layers_(layers),
        network_(layers.network()),
        config_(layers.checkpoint().config),
        width_(config_.size("d_model")),
        moments_(config_.size("max_source_positions")) {
    config_.choice("activation_function", {"gelu"});
    if (moments_ != 1500) config_.needs("1500", "max_source_positions");
  }

  Term encode() {
    const int64_t bands = config_.size("num_mel_bins");
    Term x =
        network_.input("features", INGOT_FLOAT32, {Network::kAny, 2 * moments_, bands}, {"windows"})
            .permuted({0, 2, 1});
    x = convolve(convolve(x, "model.encoder.conv1", bands, 1), "model.encoder.conv2", width_, 2)
            .permuted({0, 2, 1});
    x = x + layers_.vector("model.encoder.embed_positions.weight", {moments_, width_});
    for (int64_t i = 0; i < config_.size("encoder_layers"); ++i) {
      const std::string block = fmt::format("model.encoder.layers.{}", i);
      const std::string name = block + ".self_attn";
      const Term y = norm(x, name + "_layer_norm");
      x = x + project(attend(project(y, name, "q"), project(y, name, "k"), project(y, name, "v"),
                             heads("encoder")),
                      name, "out");
      x = x + mlp(x, block, config_.size("encoder_ffn_dim"));
    }
    return norm(x, "model.encoder.layer_norm");
  }

  Term decode(Term sound) {
    Decoder decoder(network_, layers_.type(), 16);
    const int64_t words = config_.size("vocab_size");
    const int64_t count = heads("decoder");
    const int64_t size = width_ / count;
    const auto [table, head] = layers_.checkpoint().table_and_head(
        "model.decoder.embed_tokens", "proj_out", config_.flag("tie_word_embeddings", true));
    Term x = layers_.embed(decoder.tokens(), table, words, width_);
    x = x + layers_.embed(decoder.positions(), "model.decoder.embed_positions",
                          config_.size("max_target_positions"), width_);
    for (int64_t i = 0; i < config_.size("decoder_layers"); ++i) {
      const std::string block = fmt::format("model.decoder.layers.{}", i);
      const std::string own = block + ".self_attn";
      const Term y = norm(x, own + "_layer_norm");
      const auto split = [&](const char* part) {
        return project(y, own, part).reshaped({0, 0, count, size});
      };
      const std::array qkv{split("q"), split("k"), split("v")};
      x = x + project(decoder.attend(i, qkv[0], qkv[1], qkv[2], {count, size, 1 / std::sqrt(size)}),
                      own, "out");

      const std::string cross = block + ".encoder_attn";
      const Term keys = kept(fmt::format("heard.keys.{}", i), project(sound, cross, "k"));
      const Term values = kept(fmt::format("heard.values.{}", i), project(sound, cross, "v"));
      const Term queries =
          project(norm(x, cross + "_layer_norm"), cross, "q").reshaped({1, -1, width_});
      x = x + project(attend(queries, keys, values, count).then("Reshape", {x.then("Shape")}),
                      cross, "out");
      x = x + mlp(x, block, config_.size("decoder_ffn_dim"));
    }
    return layers_.linear(norm(decoder.wanted(x), "model.decoder.layer_norm"),
                          {head, width_, {words}});
  }

 private:
  [[nodiscard]] int64_t heads(const std::string& half) const {
    const std::string key = half + "_attention_heads";
    if (width_ % config_.size(key) != 0) config_.needs("a divisor of d_model", key);
    return config_.size(key);
  }

  Term norm(Term x, const std::string& layer) { return layers_.layer_norm(x, layer, width_, 1e-5); }

  Term project(Term x, const std::string& attention, std::string_view part) {
    return layers_.linear(
        x, {fmt::format("{}.{}_proj", attention, part), width_, {width_}, part != "k"});
  }

  Term convolve(Term x, const std::string& layer, int64_t inputs, int64_t stride) {
    network_.name_layers(layer);
    const Term filter = network_.weight(
        layer + ".weight", layers_.checkpoint().take(layer + ".weight", {{width_, inputs, 3}}),
        layers_.type());
    const Term y = x.as(layers_.type())
                       .then("Conv", {filter}, {{"pads", Ints{1, 1}}, {"strides", Ints{stride}}});
    return (y.as(INGOT_FLOAT32) + layers_.vector(layer + ".bias", {width_}).unsqueezed({1}))
        .then("Gelu");
  }

  [[nodiscard]] Term attend(Term q, Term k, Term v, int64_t count) const {
    const ingot_type type = layers_.type();
    return q.as(type).then("Attention", {k.as(type), v.as(type)},
                           {{"q_num_heads", count}, {"kv_num_heads", count}});
  }

  Term mlp(Term x, const std::string& block, int64_t inner) {
    const Term hidden =
        layers_
            .linear(norm(x, block + ".final_layer_norm"), {block + ".fc1", width_, {inner}, true})
            .then("Gelu");
    return layers_.linear(hidden, {block + ".fc2", inner, {width_}, true});
  }

  /// What the last window gave.
  Term kept(const std::string& name, Term windows) {
    const Term old = network_.input(name, layers_.type(), {1, moments_, width_});
    const Term written =
        old.then("ScatterND", {windows.places(0).unsqueezed({1}), windows.as(layers_.type())});
    network_.output(name + ".next", written);
    return written;
  }

  Layers& layers_;
  Network& network_;
  const Settings& config_;
  int64_t width_;
  int64_t moments_;
};

}  // namespace

Engine build_whisper(Checkpoint& checkpoint, const Options& options) {
  const OptionList list(abi::list(options).data(),
                        {"dtype", "keep_fp32", "quantize", "strip_weights"});
  if (!checkpoint.generation.has("no_timestamps_token_id") || checkpoint.text.tokenizer.empty())
    fail(Fault::File,
         "'{}' lacks Whisper's generation_config.json or tokenizer.json: download all its files",
         checkpoint.path);
  const ingot_type stored = checkpoint.matrix_type();
  Layers layers(checkpoint,
                product_type(list.string("dtype"), stored != 0 ? stored : INGOT_FLOAT16));
  Network& network = layers.network();
  Whisper whisper(layers);
  network.output("logits", whisper.decode(whisper.encode()));
  checkpoint.expect_all_taken();

  Document facts{{"capacity", checkpoint.config.size("max_target_positions")},
                 {"page_size", kPageSize}};
  for (const char* key :
       {"begin_suppress_tokens", "decoder_start_token_id", "eos_token_id", "lang_to_id",
        "max_initial_timestamp_index", "no_timestamps_token_id", "suppress_tokens", "task_to_id"}) {
    facts[key] = checkpoint.generation[key];
  }
  network.builder().set_metadata("speech_model", facts.dump());
  for (const auto& [key, value] : checkpoint.text.metadata())
    network.builder().set_metadata(key, value);
  Options building{{"alias", "*.next=*"}};
  std::ranges::copy_if(options, std::back_inserter(building),
                       [](const auto& option) { return option.first != "dtype"; });
  return network.finish(building);
}

}  // namespace ingot::tasks
