#include "tasks/llm/transformer.h"

namespace ingot::tasks {
namespace {

class Transformer {
 public:
  Transformer(Layers& layers, Decoder& decoder, const Architecture& model)
      : layers_(layers),
        decoder_(decoder),
        checkpoint_(layers.checkpoint()),
        network_(layers.network()),
        model_(model) {}

  Term logits() {
    const auto [table, head] =
        checkpoint_.table_and_head("model.embed_tokens", "lm_head", model_.is_tied);
    Term x = layers_.embed(decoder_.tokens(), table, model_.words, model_.width) *
             model_.embedding_scale;
    for (int64_t i = 0; i < std::ssize(model_.blocks); ++i) {
      const std::string block = fmt::format("model.layers.{}", i);
      const bool wraps = model_.normalizes_results;
      Term y = attention(norm(x, block + ".input_layernorm"), block + ".self_attn", i);
      x = x + (wraps ? norm(y, block + ".post_attention_layernorm") : y) * model_.residual_scale;
      y = norm(x, block + (wraps ? ".pre_feedforward_layernorm" : ".post_attention_layernorm"));
      y = model_.blocks[i].has_experts ? mixture(y, block + ".mlp") : mlp(y, block + ".mlp");
      x = x + (wraps ? norm(y, block + ".post_feedforward_layernorm") : y) * model_.residual_scale;
    }
    const Term y =
        layers_.linear(norm(decoder_.wanted(x), "model.norm"), head, model_.width, model_.words) *
        model_.logit_scale;
    return model_.logit_cap > 0 ? (y * (1 / model_.logit_cap)).then("Tanh") * model_.logit_cap : y;
  }

  Term logits_of_gpt2() {
    const std::string root = checkpoint_.has("transformer.wpe.weight") ? "transformer." : "";
    const auto [table, head] = checkpoint_.table_and_head(root + "wte", "lm_head", model_.is_tied);
    const int64_t width = model_.width;
    const auto norm = [&](Term x, const std::string& layer) {
      return layers_.layer_norm(x, layer, width, model_.epsilon);
    };
    const auto linear = [&](Term x, const std::string& layer, int64_t inputs, int64_t outputs) {
      return layers_.linear(x, layer, inputs, outputs, true, !checkpoint_.is_gguf);
    };
    // Tokens that only pad a prompt may lie past the table's end.
    const Term positions =
        decoder_.positions().then("Min", {network_.integer(model_.positions - 1)});
    Term x = layers_.embed(decoder_.tokens(), table, model_.words, width);
    x = x + layers_.embed(positions, root + "wpe", model_.positions, width);
    for (int64_t i = 0; i < std::ssize(model_.blocks); ++i) {
      const std::string block = fmt::format("{}h.{}", root, i);
      const std::vector<Term> qkv =
          heads_in(linear(norm(x, block + ".ln_1"), block + ".attn.c_attn", width, 3 * width));
      const Term y = decoder_.attend(i, qkv[0], qkv[1], qkv[2],
                                     {model_.heads, model_.head_size, model_.attention_scale});
      x = x + linear(y, block + ".attn.c_proj", width, width);
      const Term inner =
          activated(linear(norm(x, block + ".ln_2"), block + ".mlp.c_fc", width, model_.inner));
      x = x + linear(inner, block + ".mlp.c_proj", model_.inner, width);
    }
    return layers_.linear(norm(decoder_.wanted(x), root + "ln_f"), head, width, model_.words);
  }

 private:
  Term norm(Term x, const std::string& layer, std::optional<int64_t> width = {}) {
    return layers_.rms_norm(x, layer, width.value_or(model_.width), model_.epsilon,
                            model_.norm_offset);
  }

  [[nodiscard]] Term activated(Term x) const {
    return model_.gelu.empty() ? x * x.then("Sigmoid")
                               : x.then("Gelu", {}, {{"approximate", model_.gelu}});
  }

  [[nodiscard]] Ints head_counts() const {
    return {model_.heads, model_.key_heads, model_.key_heads};
  }

  /// The queries, the keys and the values, which lie side by side in `x`.
  [[nodiscard]] std::vector<Term> heads_in(Term x) const {
    int64_t end = 0;
    return transformed(head_counts(), [&](int64_t count) {
      const int64_t start = std::exchange(end, end + count * model_.head_size);
      return x.sliced(2, start, end).reshaped({0, 0, count, model_.head_size});
    });
  }

  Term attention(Term x, const std::string& name, int64_t index) {
    const Block& block = model_.blocks[index];
    const int64_t size = model_.head_size;
    std::vector<Term> qkv;
    if (has_matrix(checkpoint_, name + ".qkv_proj"))
      qkv = heads_in(layers_.linear(x, name + ".qkv_proj", model_.width,
                                    (model_.heads + 2 * model_.key_heads) * size));
    for (size_t i = qkv.size(); i < 3; ++i) {
      const int64_t count = head_counts()[i];
      qkv.push_back(layers_
                        .linear(x, fmt::format("{}.{}_proj", name, "qkv"[i]), model_.width,
                                count * size, model_.biases_queries)
                        .reshaped({0, 0, count, size}));
    }
    for (size_t i = 0; i < 2; ++i) {
      if (model_.normalizes_heads)
        qkv[i] = norm(qkv[i], fmt::format("{}.{}_norm", name, "qk"[i]), size);
      if (block.rotary) qkv[i] = decoder_.rotate(qkv[i], size, *block.rotary);
    }
    const Term sinks = model_.has_sinks ? layers_.vector(name + ".sinks", {model_.heads}) : Term();
    const Term y = decoder_.attend(index, qkv[0], qkv[1], qkv[2],
                                   {model_.key_heads, size, model_.attention_scale,
                                    model_.attention_cap, block.window, sinks});
    return layers_.linear(y, name + ".o_proj", model_.heads * size, model_.width,
                          model_.biases_attention);
  }

  Term mlp(Term x, const std::string& name) {
    const int64_t inner = model_.inner;
    const auto project = [&](const char* layer, int64_t outputs) {
      return layers_.linear(x, name + layer, model_.width, outputs, model_.biases_mlp);
    };
    const bool is_fused = has_matrix(checkpoint_, name + ".gate_up_proj");
    const Term first =
        is_fused ? project(".gate_up_proj", 2 * inner) : project(".gate_proj", inner);
    const Term up = is_fused ? first.sliced(2, inner, 2 * inner) : project(".up_proj", inner);
    return layers_.linear(activated(first.sliced(2, 0, inner)) * up, name + ".down_proj", inner,
                          model_.width, model_.biases_mlp);
  }

  [[nodiscard]] bool has_stack(const std::string& layer) const {
    return checkpoint_.has(layer) || has_matrix(checkpoint_, layer);
  }

  /// Checkpoints store a layer of all the experts as one tensor, or one for each.
  Matrix stack_of(const std::string& experts, const std::string& layer, int64_t inputs,
                  int64_t outputs) {
    const int64_t count = model_.experts.count;
    const std::string whole = experts + "." + layer;
    if (has_matrix(checkpoint_, whole))
      return take_matrix(checkpoint_, whole, {count, outputs, inputs});
    if (checkpoint_.has(whole) && model_.experts.limit > 0)
      return {Matrix::Kind::Plain,
              with_last_two_swapped(checkpoint_.take(whole, {{count, inputs, outputs}}))};
    if (checkpoint_.has(whole))
      return {Matrix::Kind::Plain, checkpoint_.take(whole, {{count, outputs, inputs}})};
    return stacked(transformed(count_up(0, count), [&](int64_t i) {
      return take_matrix(checkpoint_, fmt::format("{}.{}.{}", experts, i, layer),
                         {outputs, inputs});
    }));
  }

  /// For each of the rows, and each of its choices.
  Term by_experts(Term rows, Term choices, const std::string& experts, const std::string& layer,
                  int64_t inputs, int64_t outputs) {
    const std::string name = experts + "." + layer;
    network_.name_layers(name);
    const Term stack =
        network_.matrix(name, stack_of(experts, layer, inputs, outputs), layers_.type());
    const Term y = rows.as(layers_.type())
                       .then("GroupedMatMul", {stack, choices}, {{"transB", int64_t{1}}})
                       .as(INGOT_FLOAT32);
    if (model_.experts.limit == 0) return y;
    return y + layers_
                   .vector(name + (checkpoint_.is_gguf ? ".bias" : "_bias"),
                           {model_.experts.count, outputs})
                   .then("Gather", {choices});
  }

  Term mixture(Term x, const std::string& name) {
    const Experts& settings = model_.experts;
    const bool is_clamped = settings.limit > 0;
    const int64_t inner = settings.inner;
    const std::string experts = name + ".experts";
    const Term rows = x.reshaped({-1, model_.width});
    const Term scores = layers_.linear(rows, name + (is_clamped ? ".router" : ".gate"),
                                       model_.width, settings.count, is_clamped);
    const std::vector<Term> best =
        network_.add_many(2, "TopK",
                          {settings.shares_add_up ? scores : scores.then("Softmax"),
                           network_.list({settings.chosen})});
    const auto project = [&](const char* layer, int64_t outputs) {
      return by_experts(rows, best[1], experts, layer, model_.width, outputs);
    };
    const bool is_fused = has_stack(experts + ".gate_up_proj");
    const Term first = is_fused ? project("gate_up_proj", 2 * inner) : project("gate_proj", inner);
    const int64_t step = is_fused && is_clamped ? 2 : 1;
    Term gate = first.sliced(2, 0, step * inner, step);
    Term up = is_fused ? first.sliced(2, is_clamped ? 1 : inner, 2 * inner, step)
                       : project("up_proj", inner);
    if (is_clamped) {
      gate = gate.then("Min", {network_.real(settings.limit)});
      up = up.then("Clip", {network_.real(-settings.limit), network_.real(settings.limit)}) + 1;
    }
    const Term hidden = gate * (gate * settings.sharpness).then("Sigmoid") * up;
    const Term each = by_experts(hidden.reshaped({-1, inner}), best[1].reshaped({-1, 1}), experts,
                                 "down_proj", inner, model_.width);
    const Term shares = settings.shares_add_up ? best[0].then("Softmax") : best[0];
    return (each.reshaped({-1, settings.chosen, model_.width}) * shares.unsqueezed({2}))
        .reduced("ReduceSum", 1)
        .then("Reshape", {x.then("Shape")});
  }

  Layers& layers_;
  Decoder& decoder_;
  Checkpoint& checkpoint_;
  Network& network_;
  const Architecture& model_;
};

}  // namespace

Term add_transformer(Layers& layers, Decoder& decoder, const Architecture& model) {
  Transformer transformer(layers, decoder, model);
  return model.is_gpt2 ? transformer.logits_of_gpt2() : transformer.logits();
}

}  // namespace ingot::tasks
