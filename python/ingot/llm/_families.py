"""The architectures, by their checkpoints' names for settings and weights."""

import numpy as np
from numpy.typing import NDArray

from .._options import PathLike
from ..builder import Value
from ..engine import Engine
from ..errors import ArgumentError, UnsupportedError
from ._checkpoint import Checkpoint
from ._decoder import Decoder

_USUAL_CAPACITY = 4096


def build(
    folder: PathLike,
    dtype: str = "float16",
    capacity: int | None = None,
    quantize: str | None = None,
    packed: bool = False,
) -> Engine:
    """Of a Llama, a Qwen2, a SmolLM or a GPT-2. `capacity` is the most tokens in a text, or if
    it is `packed`, in all the texts that it continues together."""
    checkpoint = Checkpoint(folder)
    is_gpt2 = checkpoint.choice("model_type", "llama", "qwen2", "gpt2") == "gpt2"
    most = checkpoint.size("n_positions" if is_gpt2 else "max_position_embeddings")
    capacity = min(most, _USUAL_CAPACITY) if capacity is None else capacity
    if capacity <= 0 or (capacity > most and not packed):
        raise ArgumentError(f"the capacity must be from 1 to the model's {most} positions")
    if dtype not in ("float16", "bfloat16", "float32"):
        raise ArgumentError(f"the dtype must be float16, bfloat16 or float32, not {dtype}")
    decoder = Decoder(checkpoint, dtype, capacity, quantize)
    if packed:
        decoder.pack(most)
    return decoder.finish((_gpt2 if is_gpt2 else _llama)(decoder, checkpoint))


def _gpt2(net: Decoder, checkpoint: Checkpoint) -> Value:
    checkpoint.choice("scale_attn_weights", True)
    checkpoint.choice("scale_attn_by_inverse_layer_idx", False)
    is_exact = checkpoint.choice("activation_function", "gelu_new", "gelu") == "gelu"
    width, heads, words = map(checkpoint.size, ("n_embd", "n_head", "vocab_size"))
    inner, size = checkpoint.size("n_inner", 4 * width), width // heads
    root = "transformer." if "transformer.wte.weight" in checkpoint else ""

    def norm(x: Value, layer: str) -> Value:
        return net.norm(
            x, layer, width, checkpoint.setting("layer_norm_epsilon", 1e-5), centres=True
        )

    x = net.embed(net.tokens, f"{root}wte", words, width)
    x += net.embed(net.positions, f"{root}wpe", checkpoint.size("n_positions"), width)
    for i in range(checkpoint.size("n_layer")):
        block = f"{root}h.{i}"
        y = net.linear(
            norm(x, f"{block}.ln_1"), f"{block}.attn.c_attn", width, 3 * width, by_rows=False
        )
        parts = net.builder.add_many(3, "Split", y, axis=2, num_outputs=3)
        q, k, v = (net.heads(part, heads, size) for part in parts)
        x += net.linear(
            net.attend(i, q, k, v, heads, size), f"{block}.attn.c_proj", width, width, by_rows=False
        )
        y = net.linear(norm(x, f"{block}.ln_2"), f"{block}.mlp.c_fc", width, inner, by_rows=False)
        y = net.add("Gelu", y, approximate="none" if is_exact else "tanh")
        x += net.linear(y, f"{block}.mlp.c_proj", inner, width, by_rows=False)
    head = f"{root}wte" if checkpoint.setting("tie_word_embeddings", True) else "lm_head"
    return net.linear(norm(net.last_tokens(x), f"{root}ln_f"), head, width, words)


def _llama(net: Decoder, checkpoint: Checkpoint) -> Value:
    checkpoint.choice("hidden_act", "silu")
    checkpoint.choice("use_sliding_window", False)
    width, inner, heads, words = map(
        checkpoint.size, ("hidden_size", "intermediate_size", "num_attention_heads", "vocab_size")
    )
    key_heads = checkpoint.size("num_key_value_heads", heads)
    size = checkpoint.size("head_dim", width // heads)
    times = net.add("Unsqueeze", net.positions.astype("float32"), [0, 2])
    angles = times * net.builder.constant("frequencies", _frequencies(checkpoint, size))
    turn = net.add("Cos", angles), net.add("Sin", angles)

    def norm(x: Value, layer: str) -> Value:
        return net.norm(x, layer, width, checkpoint.setting("rms_norm_eps", 1e-6), centres=False)

    x = net.embed(net.tokens, "model.embed_tokens", words, width)
    for i in range(checkpoint.size("num_hidden_layers")):
        block = f"model.layers.{i}"
        y = norm(x, f"{block}.input_layernorm")
        q, k, v = (
            net.heads(
                net.linear(y, f"{block}.self_attn.{kind}_proj", width, count * size), count, size
            )
            for kind, count in (("q", heads), ("k", key_heads), ("v", key_heads))
        )
        q, k = (net.add("RotaryEmbedding", part, *turn) for part in (q, k))
        x += net.linear(
            net.attend(i, q, k, v, key_heads, size),
            f"{block}.self_attn.o_proj",
            heads * size,
            width,
        )
        y = norm(x, f"{block}.post_attention_layernorm")
        gate, up = (
            net.linear(y, f"{block}.mlp.{kind}_proj", width, inner) for kind in ("gate", "up")
        )
        x += net.linear(net.add("SwiGLU", gate, up), f"{block}.mlp.down_proj", inner, width)
    head = "model.embed_tokens" if checkpoint.setting("tie_word_embeddings") else "lm_head"
    return net.linear(norm(net.last_tokens(x), "model.norm"), head, width, words)


def _frequencies(checkpoint: Checkpoint, size: int) -> NDArray[np.float32]:
    """In radians for each position."""
    rope = checkpoint.setting("rope_parameters") or checkpoint.setting("rope_scaling", {})
    base = rope.get("rope_theta", checkpoint.setting("rope_theta", 1e4))
    frequencies = base ** (-np.arange(0, size, 2) / size)
    kind = rope.get("rope_type", rope.get("type", "default"))
    if kind == "linear":
        frequencies /= rope["factor"]
    elif kind == "llama3":  # Slow pairs are stretched, fast ones kept, and those between blended.
        turns = frequencies * rope["original_max_position_embeddings"] / (2 * np.pi)
        kept = np.interp(turns, [rope["low_freq_factor"], rope["high_freq_factor"]], [0, 1])
        frequencies *= kept + (1 - kept) / rope["factor"]
    elif kind != "default":
        raise UnsupportedError(f"the rope_type {kind!r} is not supported: use ingot.torch.export")
    return np.asarray(frequencies, np.float32)
