"""The architectures, by their checkpoints' names for settings and weights."""

from .._options import PathLike
from ..builder import Value
from ..engine import Engine
from ..errors import ArgumentError
from ._checkpoint import Checkpoint
from ._decoder import Decoder
from ._rotary import frequencies

_USUAL_CAPACITY = 4096
_CLASSES = {
    "llama": ("LlamaForCausalLM", "LLaMAForCausalLM"),
    "qwen2": ("Qwen2ForCausalLM",),
    "gpt2": ("GPT2LMHeadModel", "GPT2Model"),
}


def build(
    folder: PathLike,
    dtype: str | None = None,
    capacity: int | None = None,
    quantize: str | None = None,
    packed: bool = False,
) -> Engine:
    """Of a Llama, a Qwen2, a SmolLM or a GPT-2, by default in the type that its weights have.
    `capacity` is the most tokens in a text, or if it is `packed`, in all the texts that it
    continues together."""
    checkpoint = Checkpoint(folder)
    is_gpt2 = _family(checkpoint) == "gpt2"
    most = checkpoint.config.size("n_positions" if is_gpt2 else "max_position_embeddings")
    capacity = min(most, _USUAL_CAPACITY) if capacity is None else capacity
    if capacity <= 0 or (capacity > most and not packed):
        raise ArgumentError(f"the capacity must be from 1 to the model's {most} positions")
    dtype = checkpoint.dtype if dtype is None else dtype
    if dtype not in ("float16", "bfloat16", "float32"):
        raise ArgumentError(f"the dtype must be float16, bfloat16 or float32, not {dtype}")
    decoder = Decoder(checkpoint, dtype, capacity, quantize)
    if packed:
        decoder.pack(most)
    return decoder.finish((_gpt2 if is_gpt2 else _llama)(decoder, checkpoint))


def _family(checkpoint: Checkpoint) -> str:
    """It refuses the settings by which `transformers` would make any family another model."""
    config = checkpoint.config
    family: str = config.choice("model_type", *_CLASSES)
    config.choice("architectures", *([name] for name in _CLASSES[family]), [])
    for key in ("quantization_config", "compression_config", "quantization"):
        config.refuse(key, "take the checkpoint that is not quantized, and give `quantize`")
    for key in ("auto_map", "per_layer_config", "num_kv_shared_layers", "kv_sharing_modes"):
        config.refuse(key)
    config.choice("is_causal", True)
    config.refuse("attention_chunk_size")
    config.refuse("use_sliding_window" if family == "qwen2" else "sliding_window")
    config.choice("layer_types", ["full_attention"] * len(config.get("layer_types", [])))
    return family


def _gpt2(net: Decoder, checkpoint: Checkpoint) -> Value:
    config = checkpoint.config
    config.choice("scale_attn_weights", True)
    config.choice("scale_attn_by_inverse_layer_idx", False)
    for key, synonym in (
        ("n_embd", "hidden_size"),
        ("n_head", "num_attention_heads"),
        ("n_layer", "num_hidden_layers"),
    ):
        config.choice(synonym, config.size(key))
    is_exact = config.choice("activation_function", "gelu_new", "gelu") == "gelu"
    width, heads, words = map(config.size, ("n_embd", "n_head", "vocab_size"))
    inner, size = config.size("n_inner", 4 * width), width // heads
    root = "transformer." if "transformer.wpe.weight" in checkpoint else ""
    table, head = checkpoint.table_and_head(f"{root}wte", config.get("tie_word_embeddings", True))

    def norm(x: Value, layer: str) -> Value:
        return net.norm(x, layer, width, config.number("layer_norm_epsilon", 1e-5), centres=True)

    def linear(x: Value, layer: str, inputs: int, outputs: int) -> Value:
        return net.linear(x, layer, inputs, outputs, has_bias=True, by_rows=False)

    x = net.embed(net.tokens, table, words, width)
    x += net.embed(net.positions, f"{root}wpe", config.size("n_positions"), width)
    for i in range(config.size("n_layer")):
        block = f"{root}h.{i}"
        y = linear(norm(x, f"{block}.ln_1"), f"{block}.attn.c_attn", width, 3 * width)
        parts = net.builder.add_many(3, "Split", y, axis=2, num_outputs=3)
        q, k, v = (net.heads(part, heads, size) for part in parts)
        x += linear(net.attend(i, q, k, v, heads, size), f"{block}.attn.c_proj", width, width)
        y = linear(norm(x, f"{block}.ln_2"), f"{block}.mlp.c_fc", width, inner)
        y = net.add("Gelu", y, approximate="none" if is_exact else "tanh")
        x += linear(y, f"{block}.mlp.c_proj", inner, width)
    return net.linear(norm(net.last_tokens(x), f"{root}ln_f"), head, width, words)


def _llama(net: Decoder, checkpoint: Checkpoint) -> Value:
    config = checkpoint.config
    config.choice("hidden_act", "silu")
    width, inner, heads, words = map(
        config.size, ("hidden_size", "intermediate_size", "num_attention_heads", "vocab_size")
    )
    key_heads = config.size("num_key_value_heads", heads)
    size = config.size("head_dim", width // heads)
    if config.get("model_type") == "qwen2":
        qkv_bias, out_bias, mlp_bias = True, False, False
    else:
        qkv_bias = out_bias = config.choice("attention_bias", False, True)
        mlp_bias = config.choice("mlp_bias", False, True)
    table, head = checkpoint.table_and_head("model.embed_tokens", config.get("tie_word_embeddings"))
    times = net.add("Unsqueeze", net.positions.astype("float32"), [0, 2])
    angles = times * net.builder.constant("frequencies", frequencies(config, size))
    turn = net.add("Cos", angles), net.add("Sin", angles)

    def norm(x: Value, layer: str) -> Value:
        return net.norm(x, layer, width, config.number("rms_norm_eps", 1e-6), centres=False)

    def project(x: Value, layer: str, count: int) -> Value:
        return net.heads(net.linear(x, layer, width, count * size, qkv_bias), count, size)

    x = net.embed(net.tokens, table, words, width)
    for i in range(config.size("num_hidden_layers")):
        block = f"model.layers.{i}"
        y = norm(x, f"{block}.input_layernorm")
        q, k, v = (
            project(y, f"{block}.self_attn.{kind}_proj", count)
            for kind, count in (("q", heads), ("k", key_heads), ("v", key_heads))
        )
        q, k = (net.add("RotaryEmbedding", part, *turn) for part in (q, k))
        y = net.attend(i, q, k, v, key_heads, size)
        x += net.linear(y, f"{block}.self_attn.o_proj", heads * size, width, out_bias)
        y = norm(x, f"{block}.post_attention_layernorm")
        gate, up = (
            net.linear(y, f"{block}.mlp.{kind}_proj", width, inner, mlp_bias)
            for kind in ("gate", "up")
        )
        y = net.add("SwiGLU", gate, up)
        x += net.linear(y, f"{block}.mlp.down_proj", inner, width, mlp_bias)
    return net.linear(norm(net.last_tokens(x), "model.norm"), head, width, words)
