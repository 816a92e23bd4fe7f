import itertools
import os
import subprocess
import sys

import numpy as np
import pytest
import torch
import transformers
from huggingface_hub import snapshot_download

import ingot

SMALL = {"vocab_size": 99, "eos_token_id": None, "bos_token_id": None, "initializer_range": 0.3}
LLAMA = SMALL | {
    "hidden_size": 32,
    "intermediate_size": 40,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 600,
}
STRETCHED = {
    "rope_type": "llama3",
    "rope_theta": 500.0,
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 64,
}
CONFIGS = {
    "llama": lambda: transformers.LlamaConfig(**LLAMA, rope_parameters=STRETCHED, head_dim=16),
    "qwen2": lambda: transformers.Qwen2Config(**LLAMA, tie_word_embeddings=True),
    "gpt2": lambda: transformers.GPT2Config(
        **SMALL, n_embd=32, n_layer=2, n_head=2, n_positions=600
    ),
}


def seeded(family, folder, **settings):
    config = CONFIGS[family]()
    config.update(settings)
    model = transformers.AutoModelForCausalLM.from_config(config).eval()
    for parameter in model.parameters():  # Biases and norms start as zeros and ones.
        parameter += 0.1 * torch.randn_like(parameter)
    model.save_pretrained(folder, max_shard_size="40KB")
    return model


def theirs(model, prompt, count):
    tokens = model.generate(torch.tensor([prompt]), max_new_tokens=count, do_sample=False)
    return tokens[0, len(prompt) :].tolist()


@pytest.mark.parametrize("family", CONFIGS)
def test_gives_the_greedy_tokens_of_transformers(family, device, tmp_path):
    model = seeded(family, tmp_path)
    ours = ingot.load(ingot.llm.build(tmp_path, "float32"), device=device, tf32=False)
    for length in (1, 230, 530):  # The window grows, and the longest prompt comes in two pieces.
        prompt = torch.randint(99, [length]).tolist()
        assert list(itertools.islice(ingot.llm.generate(ours, prompt), 50)) == theirs(
            model, prompt, 50
        )


@pytest.mark.parametrize("family", ["llama", "gpt2"])
def test_packed_texts_of_unequal_lengths_go_on_as_each_would_alone(family, device, tmp_path):
    model = seeded(family, tmp_path)
    engine = ingot.llm.build(tmp_path, "float32", capacity=700, packed=True)
    prompts = [torch.randint(99, [length]).tolist() for length in (7, 520, 1, 113)]
    texts = [[] for _ in prompts]
    for text, token in ingot.llm.generate_many(
        ingot.load(engine, device=device, tf32=False), prompts
    ):
        texts[text].append(token)
    assert sum(map(len, prompts + texts)) == 700 + len(prompts)  # No slot went to padding.
    assert texts == [theirs(model, x, len(y)) for x, y in zip(prompts, texts, strict=True)]


def test_several_texts_need_a_packed_engine(tmp_path):
    seeded("llama", tmp_path)
    with pytest.raises(ingot.ArgumentError, match="packed=True"):
        next(ingot.llm.generate_many(ingot.load(ingot.llm.build(tmp_path)), [[1], [2]]))


def test_in_float16_it_is_close_and_stops_when_full(tmp_path):
    model, steps = seeded("llama", tmp_path), []
    ours = ingot.load(ingot.llm.build(tmp_path, "float16", capacity=8))
    assert (
        list(ingot.llm.generate(ours, [1] * 6, lambda logits: steps.append(logits) or 1)) == [1] * 3
    )
    expected = model(torch.ones(1, 8, dtype=torch.int64)).logits[0, 5:].numpy()
    assert np.linalg.norm(steps - expected) < 1e-2 * np.linalg.norm(expected)
    with pytest.raises(ingot.ArgumentError, match="capacity of 8"):
        next(ingot.llm.generate(ours, [1] * 9))


def test_quantized_it_is_smaller_and_computes_with_the_rounded_matrices(device, tmp_path):
    model, steps = seeded("qwen2", tmp_path), []
    for matrix in (parameter for parameter in model.parameters() if parameter.ndim == 2):
        scales = matrix.abs().amax(1, keepdim=True) / 127
        matrix.copy_((matrix / scales).round() * scales)
    whole, rounded = (ingot.llm.build(tmp_path, "float32", 8, how) for how in (None, "int8"))
    sizes = [sum(w["bytes"] for w in engine.describe()["weights"]) for engine in (whole, rounded)]
    assert sizes[1] < sizes[0] / 3
    ours = ingot.load(rounded, device=device, tf32=False)
    next(ingot.llm.generate(ours, [1, 2], lambda logits: steps.append(logits) or 1))
    expected = model(torch.tensor([[1, 2]])).logits[0, -1].numpy()
    assert np.linalg.norm(steps[0] - expected) < 1e-4 * np.linalg.norm(expected)


def test_the_caches_are_written_in_place(tmp_path):
    seeded("qwen2", tmp_path)
    engine = ingot.llm.build(tmp_path, "float16")
    plan = engine.plan("sm_86", shape={"tokens": [1], "window": (256, 0)})
    assert plan["arena_bytes"] < 2 * 600 * 8 * 2  # That of one cache.


def test_inputs_beyond_their_limits_fail(tmp_path):
    seeded("qwen2", tmp_path)
    model = ingot.load(ingot.llm.build(tmp_path, capacity=8))
    caches = {port.name: np.zeros(port.shape, port.dtype) for port in model.engine.inputs[3:]}

    def run(token, start, window):
        return model(np.int64([token]), np.int64(start), np.empty((window, 0), bool), **caches)

    assert np.isfinite(run(98, 7, 8)["logits"]).all()
    for mistake in [(1, 4, 4), (1, -1, 4), (-1, 0, 4), (99, 0, 4)]:
        with pytest.raises(ingot.ArgumentError, match="out of range"):
            run(*mistake)
    with pytest.raises(ingot.ArgumentError):
        run(1, 8, 9)


@pytest.mark.slow
def test_two_commands_turn_a_trained_checkpoint_into_text(root, tmp_path):
    files = ["config.json", "tokenizer.json", "model.safetensors"]
    folder = snapshot_download("distilbert/distilgpt2", allow_patterns=files)

    def python(*arguments):
        environment = os.environ | {"PYTHONPATH": str(root / "build/python")}
        return subprocess.check_output(
            [sys.executable, *arguments], cwd=tmp_path, env=environment, text=True
        )

    prompt = "The best way to learn a language is"
    python("-m", "ingot.llm", folder, "-o", "engine")
    text = python(
        root / "samples/stream_text.py", "engine", f"{folder}/tokenizer.json", prompt, "12"
    )
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_file=f"{folder}/tokenizer.json")
    tokens = theirs(
        transformers.AutoModelForCausalLM.from_pretrained(folder), tokenizer.encode(prompt), 12
    )
    assert text == f"{prompt}{tokenizer.decode(tokens)}\n"
