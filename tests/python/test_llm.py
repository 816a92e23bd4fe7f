import itertools
import os
import subprocess
import sys

import numpy as np
import pytest
import torch
import transformers
from checkpoints import SETTINGS, error_of, seeded, theirs
from huggingface_hub import snapshot_download

import ingot

QUICK = ["gemma2", "gpt_oss", "phi3"]
FAMILIES = [x if x in QUICK else pytest.param(x, marks=pytest.mark.slow) for x in SETTINGS]


@pytest.mark.parametrize("family", FAMILIES)
def test_each_family_gives_the_logits_of_transformers(family, device, tmp_path):
    model = seeded(family, tmp_path)
    assert error_of(ingot.llm.build(tmp_path), model, device, 62, 67) < 1e-4


@pytest.mark.slow
@pytest.mark.parametrize("family", SETTINGS)
def test_each_family_is_close_in_float16(family, device, tmp_path):
    # Rounding may choose another of two experts that nearly tie, so here all are chosen.
    experts = {"num_experts_per_tok": 4} if family == "qwen3_moe" else {}
    model = seeded(family, tmp_path, initializer_range=0.1, **experts)
    assert error_of(ingot.llm.build(tmp_path, "float16"), model, device) < 5e-3


@pytest.mark.parametrize("family", ["llama", "qwen2", "gpt2"])
def test_gives_the_greedy_tokens_of_transformers(family, device, tmp_path):
    model = seeded(family, tmp_path)
    ours = ingot.load(ingot.llm.build(tmp_path, "float32"), device=device, tf32=False)
    for length in (1, 230, 530):  # The cache grows, and the longest prompt comes in chunks.
        prompt = torch.randint(99, [length]).tolist()
        assert list(itertools.islice(ingot.llm.generate(ours, prompt), 50)) == theirs(
            model, prompt, 50
        )


@pytest.mark.parametrize("family", ["llama", "gpt2"])
def test_packed_texts_of_unequal_lengths_go_on_as_each_would_alone(family, device, tmp_path):
    model = seeded(family, tmp_path)
    engine = ingot.llm.build(tmp_path, "float32", capacity=700, packed=True)
    prompts = [torch.randint(99, [length]).tolist() for length in (7, 520, 1, 113)]
    texts, ours = [[] for _ in prompts], ingot.load(engine, device=device, tf32=False)
    for text, token in itertools.islice(ingot.llm.generate_many(ours, prompts), 60):
        texts[text].append(token)
    assert texts == [theirs(model, x, 15) for x in prompts]


def test_a_stored_engine_of_fixed_caches_still_generates(root):
    model = ingot.load(root / "tests/formats/engine_v2_fixed_caches.ingot", tf32=False)
    texts = [[], []]
    for text, token in ingot.llm.generate_many(model, [[1, 2, 3], [4]]):
        texts[text].append(token)
    assert texts == [[3, 87, 11, 11, 11], [55, 55, 97, 78, 50]]  # As transformers gave.
    with pytest.raises(ingot.ArgumentError, match="build it again"):
        ingot.llm.Llm(model)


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
    caches = {port.name: (4096, 2, 8) for port in engine.inputs[4:]}
    shapes = {"tokens": (1, 1), "starts": [1], "pages": (1, 1), "last": [1]} | caches
    assert engine.plan("sm_86", shape=shapes)["arena_bytes"] < 4096 * 2 * 8 * 2  # One cache's.


def test_inputs_beyond_their_limits_fail(device, tmp_path):
    seeded("qwen2", tmp_path, head_dim=16)
    model = ingot.load(ingot.llm.build(tmp_path, "float16"), device=device)
    caches = {port.name: np.zeros((256, 2, 16), port.dtype) for port in model.engine.inputs[4:]}

    def run(token, start, page):
        return model(
            np.int64([[token]]), np.int64([start]), np.int64([[page]]), np.int64([0]), **caches
        )

    assert np.isfinite(run(98, 127, 1)["logits"]).all()
    for mistake in [(1, 128, 0), (1, 0, 2), (-1, 0, 0), (99, 0, 0)]:
        with pytest.raises(ingot.ArgumentError, match="out of range"):
            run(*mistake)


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
    text = python(root / "samples/stream_text.py", "engine", prompt, "12")
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_file=f"{folder}/tokenizer.json")
    tokens = theirs(
        transformers.AutoModelForCausalLM.from_pretrained(folder), tokenizer.encode(prompt), 12
    )
    assert text == f"{prompt}{tokenizer.decode(tokens)}\n"
