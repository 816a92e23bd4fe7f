#include "tasks/llm/transformer.h"

#include <numeric>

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
    const Term y = logits_from(norm(decoder_.wanted(x), "model.norm"), head) * model_.logit_scale;
    return model_.logit_cap > 0 ? (y * (1 / model_.logit_cap)).then("Tanh") * model_.logit_cap : y;
  }

  Term logits_of_gpt2() {
    const std::string root = checkpoint_.has("transformer.wpe.weight") ? "transformer." : "";
    const auto [table, head] = checkpoint_.table_and_head(root + "wte", "lm_head", model_.is_tied);
    const int64_t width = model_.width;
    const auto norm = [&](Term x, const std::string& layer) {
      return layers_.layer_norm(x, layer, width, model_.epsilon);
    };
    const auto linear = [&](const std::string& layer, int64_t inputs, const Ints& outputs) {
      return Linear{layer, inputs, outputs, true, !checkpoint_.is_gguf};
    };
    // Tokens that only pad a prompt may lie past the table's end.
    const Term positions =
        decoder_.positions().then("Min", {network_.integer(model_.positions - 1)});
    Term x = layers_.embed(decoder_.tokens(), table, model_.words, width);
    x = x + layers_.embed(positions, root + "wpe", model_.positions, width);
    for (int64_t i = 0; i < std::ssize(model_.blocks); ++i) {
      const std::string block = fmt::format("{}h.{}", root, i);
      const std::vector<Term> qkv = as_heads(layers_.spread(
          norm(x, block + ".ln_1"), linear(block + ".attn.c_attn", width, {width, width, width})));
      const Term y = decoder_.attend(i, qkv[0], qkv[1], qkv[2],
                                     {own(model_.heads), model_.head_size, model_.attention_scale});
      x = x + layers_.collect(y, linear(block + ".attn.c_proj", width, {width}));
      const Term inner = layers_.spread(norm(x, block + ".ln_2"),
                                        linear(block + ".mlp.c_fc", width, {model_.inner}))[0];
      x = x +
          layers_.collect(activated(inner), linear(block + ".mlp.c_proj", model_.inner, {width}));
    }
    return logits_from(norm(decoder_.wanted(x), root + "ln_f"), head);
  }

 private:
  /// One rank's share.
  [[nodiscard]] int64_t own(int64_t size) const { return size / network_.ranks(); }

  /// The head is divided as the table of embeddings is, which it may be.
  Term logits_from(Term x, const std::string& head) {
    return layers_.collect(x.shard(-1), {head, model_.width, {model_.words}});
  }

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

  /// Of the queries, the keys and the values.
  [[nodiscard]] std::vector<Term> as_heads(std::vector<Term> qkv) const {
    for (size_t i = 0; i < qkv.size(); ++i)
      qkv[i] = qkv[i].reshaped({0, 0, own(head_counts()[i]), model_.head_size});
    return qkv;
  }

  /// Layers that read `x`, which a checkpoint may have as the one layer `fused`.
  std::vector<Term> spread(Term x, const Linear& fused, const std::vector<std::string>& names) {
    if (has_matrix(checkpoint_, fused.name)) return layers_.spread(x, fused);
    return transformed(count_up(0, std::ssize(names)), [&](int64_t i) {
      return layers_.spread(x, {names[i], fused.inputs, {fused.outputs[i]}, fused.has_bias})[0];
    });
  }

  Term attention(Term x, const std::string& name, int64_t index) {
    const Block& block = model_.blocks[index];
    const int64_t size = model_.head_size;
    const Ints widths = transformed(head_counts(), [&](int64_t count) { return count * size; });
    std::vector<Term> qkv =
        as_heads(spread(x, {name + ".qkv_proj", model_.width, widths, model_.biases_queries},
                        {name + ".q_proj", name + ".k_proj", name + ".v_proj"}));
    for (size_t i = 0; i < 2; ++i) {
      if (model_.normalizes_heads)
        qkv[i] = norm(qkv[i], fmt::format("{}.{}_norm", name, "qk"[i]), size);
      if (block.rotary) qkv[i] = decoder_.rotate(qkv[i], size, *block.rotary);
    }
    const Term sinks =
        model_.has_sinks ? layers_.vector(name + ".sinks", {model_.heads}).shard(0) : Term();
    const Term y = decoder_.attend(index, qkv[0], qkv[1], qkv[2],
                                   {own(model_.key_heads), size, model_.attention_scale,
                                    model_.attention_cap, block.window, sinks});
    return layers_.collect(y,
                           {name + ".o_proj", widths[0], {model_.width}, model_.biases_attention});
  }

  Term mlp(Term x, const std::string& name) {
    const int64_t inner = model_.inner;
    const std::vector<Term> halves =
        spread(x, {name + ".gate_up_proj", model_.width, {inner, inner}, model_.biases_mlp},
               {name + ".gate_proj", name + ".up_proj"});
    return layers_.collect(activated(halves[0]) * halves[1],
                           {name + ".down_proj", inner, {model_.width}, model_.biases_mlp});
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

  /// A matrix for each expert, and a bias if they have those.
  struct Stack {
    Term matrices;
    Term biases{};
  };

  Stack stack(const std::string& experts, const std::string& layer, int64_t inputs,
              int64_t outputs) {
    const std::string name = experts + "." + layer;
    network_.name_layers(name);
    const Term matrices =
        network_.matrix(name, stack_of(experts, layer, inputs, outputs), layers_.type());
    if (model_.experts.limit == 0) return {matrices};
    return {matrices, layers_.vector(name + (checkpoint_.is_gguf ? ".bias" : "_bias"),
                                     {model_.experts.count, outputs})};
  }

  /// For each of the rows, and each of its choices.
  Term by_experts(Term rows, Term choices, const Stack& layer) {
    const Term y = rows.as(layers_.type())
                       .then("GroupedMatMul", {layer.matrices, choices}, {{"transB", int64_t{1}}})
                       .as(INGOT_FLOAT32);
    return layer.biases ? y + layer.biases.then("Gather", {choices}) : y;
  }

  /// The rank's own part of the gates, and of what they gate.
  std::array<Term, 2> gates_and_values(Term rows, Term choices, const std::string& experts) {
    const int64_t inner = model_.experts.inner;
    const auto project = [&](const Stack& layer, int64_t start, int64_t end) {
      const auto part = [&](Term x) { return x ? x.sliced(1, start, end).shard(1) : x; };
      return by_experts(rows, choices, {part(layer.matrices), part(layer.biases)});
    };
    if (!has_stack(experts + ".gate_up_proj"))
      return {project(stack(experts, "gate_proj", model_.width, inner), 0, inner),
              project(stack(experts, "up_proj", model_.width, inner), 0, inner)};
    const Stack fused = stack(experts, "gate_up_proj", model_.width, 2 * inner);
    const bool is_interleaved = model_.experts.limit > 0;
    if (!is_interleaved && network_.ranks() > 1)
      return {project(fused, 0, inner), project(fused, inner, 2 * inner)};
    const Term both = project(fused, 0, 2 * inner);
    if (is_interleaved) return {both.sliced(2, 0, INT64_MAX, 2), both.sliced(2, 1, INT64_MAX, 2)};
    return {both.sliced(2, 0, inner), both.sliced(2, inner, 2 * inner)};
  }

  Term mixture(Term x, const std::string& name) {
    const Experts& settings = model_.experts;
    const bool is_clamped = settings.limit > 0;
    const std::string experts = name + ".experts";
    const Term rows = x.reshaped({-1, model_.width});
    const Linear router{
        name + (is_clamped ? ".router" : ".gate"), model_.width, {settings.count}, is_clamped};
    const Term scores = layers_.linear(rows, router).agreed();
    const std::vector<Term> best =
        network_.add_many(2, "TopK",
                          {settings.shares_add_up ? scores : scores.then("Softmax"),
                           network_.list({settings.chosen})});
    auto [gate, up] = gates_and_values(rows, best[1], experts);
    if (is_clamped) {
      gate = gate.then("Min", {network_.real(settings.limit)});
      up = up.then("Clip", {network_.real(-settings.limit), network_.real(settings.limit)}) + 1;
    }
    const Term hidden = gate * (gate * settings.sharpness).then("Sigmoid") * up;
    Stack down = stack(experts, "down_proj", settings.inner, model_.width);
    down.matrices = down.matrices.shard(2);
    if (down.biases) down.biases = down.biases * (1 / static_cast<double>(network_.ranks()));
    const Term each =
        by_experts(hidden.reshaped({-1, own(settings.inner)}), best[1].reshaped({-1, 1}), down);
    const Term shares = settings.shares_add_up ? best[0].then("Softmax") : best[0];
    return (each.reshaped({-1, settings.chosen, model_.width}) * shares.unsqueezed({2}))
        .reduced("ReduceSum", 1)
        .all_reduced()
        .then("Reshape", {x.then("Shape")});
  }

  Layers& layers_;
  Decoder& decoder_;
  Checkpoint& checkpoint_;
  Network& network_;
  const Architecture& model_;
};

void expect_divisible(const Architecture& model, int64_t ranks) {
  int64_t most = std::gcd(std::gcd(model.heads, model.key_heads), model.width);
  for (const Block& block : model.blocks)
    most = std::gcd(most, block.has_experts ? model.experts.inner : model.inner);
  check(most % ranks == 0,
        "the model's {} heads of keys and its widths do not divide among {} ranks: use a number "
        "that divides {}, or divide it by layers, with a list of devices such as cuda:0,cuda:1",
        model.key_heads, ranks, most);
}

}  // namespace

Term add_transformer(Layers& layers, Decoder& decoder, const Architecture& model) {
  expect_divisible(model, layers.network().ranks());
  Transformer transformer(layers, decoder, model);
  return model.is_gpt2 ? transformer.logits_of_gpt2() : transformer.logits();
}

}  // namespace ingot::tasks
