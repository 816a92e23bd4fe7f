"""Small seeded checkpoints of each family, as folders and as GGUF files."""

import itertools
import json

import gguf
import numpy as np
import tokenizers
import torch
import transformers
from safetensors.torch import load_file, save_file

import ingot

SMALL = {"vocab_size": 99, "eos_token_id": None, "bos_token_id": None, "initializer_range": 0.3}
LLAMA = SMALL | {
    "hidden_size": 32,
    "intermediate_size": 40,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 600,
    "pad_token_id": None,
}
TRAINED = {"rope_theta": 500.0, "original_max_position_embeddings": 64}
STRETCHED = TRAINED | {
    "rope_type": "llama3",
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
}
YARN = TRAINED | {"rope_type": "yarn", "factor": 4.0}
LONG = TRAINED | {
    "rope_type": "longrope",
    "short_factor": [1.0, 1.5, 2.0],
    "long_factor": [2.0, 5.0, 9.0],
    "partial_rotary_factor": 0.75,
}
WINDOWED = LLAMA | {"head_dim": 16, "sliding_window": 24}
ALTERNATING = {"layer_types": ["sliding_attention", "full_attention"]}
EXPERTS = {"num_local_experts": 4, "num_experts_per_tok": 2}
SETTINGS = {
    "llama": LLAMA | {"rope_parameters": STRETCHED, "head_dim": 16},
    "mistral": WINDOWED,
    "qwen2": LLAMA | {"tie_word_embeddings": True},
    "qwen3": WINDOWED
    | {"rope_parameters": YARN, "use_sliding_window": True, "max_window_layers": 1},
    "qwen3_moe": LLAMA
    | {
        "num_experts": 4,
        "num_experts_per_tok": 2,
        "moe_intermediate_size": 32,
        "norm_topk_prob": True,
    },
    "gemma2": WINDOWED
    | {"attn_logit_softcapping": 5.0, "final_logit_softcapping": 9.0, "query_pre_attn_scalar": 16},
    "gemma3_text": WINDOWED | ALTERNATING | {"query_pre_attn_scalar": 16},
    "phi3": LLAMA | {"rope_parameters": LONG, "original_max_position_embeddings": 64},
    "smollm3": LLAMA | {"no_rope_layers": [1, 0]},
    "granite": LLAMA
    | {
        "embedding_multiplier": 3.0,
        "attention_multiplier": 0.2,
        "residual_multiplier": 0.5,
        "logits_scaling": 2.0,
    },
    "gpt_oss": WINDOWED | EXPERTS | {"intermediate_size": 32},
    "gpt2": SMALL | {"n_embd": 32, "n_layer": 2, "n_head": 2, "n_positions": 600},
}
CHATML = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)


def seeded(family, folder, **settings):
    config = transformers.AutoConfig.for_model(
        family, **json.loads(json.dumps(SETTINGS[family] | settings))
    )
    model = transformers.AutoModelForCausalLM.from_config(
        config, attn_implementation="eager"
    ).eval()
    for parameter in model.parameters():  # Biases and norms start as zeros and ones.
        parameter += 0.1 * torch.randn_like(parameter)
    model.save_pretrained(folder, max_shard_size="40KB")
    return model


def talkative(folder, **settings):
    """A Llama with a token for each byte, and a chat template."""
    alphabet = sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())
    tokenizer = tokenizers.Tokenizer(
        tokenizers.models.BPE({x: i for i, x in enumerate(alphabet)}, [])
    )
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = tokenizers.decoders.ByteLevel()
    tokenizer.add_special_tokens(["<|im_start|>", "<|im_end|>"])
    model = seeded("llama", folder, vocab_size=258, eos_token_id=257, **settings)
    transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, chat_template=CHATML
    ).save_pretrained(folder)
    return model


def theirs(model, prompt, count):
    tokens = model.generate(torch.tensor([prompt]), max_new_tokens=count, do_sample=False)
    return tokens[0, len(prompt) :].tolist()


def logits_after(model, tokens, first):
    """Of Ingot's model: after the `first` tokens, which are read together, and after each other."""
    rest, rows = iter([*tokens[first:], 0]), []
    steps = ingot.llm.generate(model, tokens[:first], lambda x: rows.append(x) or next(rest))
    list(itertools.islice(steps, len(tokens) - first + 1))
    return np.array(rows)


def error_of(engine, reference, device="cpu", first=70, length=75):
    """Of its logits against those of `transformers`, as a share of their size."""
    tokens = torch.randint(99, [length]).tolist()
    actual = logits_after(ingot.load(engine, device=device, tf32=False), tokens, first)
    ends = range(first, length + 1)
    expected = np.array([reference(torch.tensor([tokens[:n]])).logits[0, -1] for n in ends])
    return np.linalg.norm(actual - expected) / np.linalg.norm(expected)


def edit(file, **changes):
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))


def edit_weights(folder, change):
    """It leaves them in one file."""
    weights = {}
    for file in folder.glob("model*"):
        weights |= load_file(file) if file.suffix == ".safetensors" else {}
        file.unlink()
    weights = {name: x.clone() for name, x in weights.items()}
    change(weights)
    save_file(
        {name: x.contiguous() for name, x in weights.items()},
        folder / "model.safetensors",
        {"format": "pt"},
    )


def add_tokenizer(writer, folder, pre):
    file = json.loads((folder / "tokenizer.json").read_text())
    added = {x["content"]: x["id"] for x in file["added_tokens"]}
    words = sorted((file["model"]["vocab"] | added).items(), key=lambda x: x[1])
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(pre)
    writer.add_token_list([word for word, _ in words])
    writer.add_token_types([3 if word in added else 1 for word, _ in words])
    writer.add_token_merges(
        [x if isinstance(x, str) else " ".join(x) for x in file["model"]["merges"]]
    )
    writer.add_chat_template(transformers.AutoTokenizer.from_pretrained(folder).chat_template)


def as_gguf(
    model, path, encode=lambda name, x: (x, None), tokenizer=None, pre="gpt-2", **splitting
):
    """Writes a Llama or a Qwen3 with a plain rotary embedding. `encode` gives each matrix's blocks
    and their type."""
    config = model.config
    writer = gguf.GGUFWriter(path, config.model_type, **splitting)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_key_length(config.head_dim)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_rope_freq_base(config.rope_parameters["rope_theta"])
    if tokenizer:
        add_tokenizer(writer, tokenizer, pre)
        writer.add_eos_token_id(config.eos_token_id)
    names = gguf.get_tensor_name_map(
        gguf.MODEL_ARCH[config.model_type.upper()], config.num_hidden_layers
    )
    for name, parameter in model.named_parameters():
        x, kind = (
            encode(name, parameter.numpy()) if parameter.ndim == 2 else (parameter.numpy(), None)
        )
        if config.model_type == "llama" and name.endswith(("q_proj.weight", "k_proj.weight")):
            x = x.reshape(-1, 2, config.head_dim // 2, x.shape[1]).swapaxes(1, 2).reshape(x.shape)
        writer.add_tensor(names.get_name(name, [".weight"]), x, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def lora(model, folder):
    """Saves an adapter as PEFT does. The function that it gives adds it to the model."""
    folder.mkdir()
    layers = {
        name: x for name, x in model.named_modules() if name.endswith(("q_proj", "down_proj"))
    }
    factors = {
        name: (0.2 * torch.randn(4, x.in_features), 0.1 * torch.randn(x.out_features, 4))
        for name, x in layers.items()
    }
    tensors = {
        f"base_model.model.{name}.lora_{side}.weight": x
        for name, pair in factors.items()
        for side, x in zip("AB", pair, strict=True)
    }
    save_file(tensors, folder / "adapter_model.safetensors")
    (folder / "adapter_config.json").write_text(
        json.dumps({"peft_type": "LORA", "r": 4, "lora_alpha": 8})
    )
    return lambda sign=1: [
        layers[name].weight.add_(sign * 2 * b @ a) for name, (a, b) in factors.items()
    ]
