"""Trained language models, against transformers."""

import itertools
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from huggingface_hub import hf_hub_download

import ingot

NAMES = ["openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M-Instruct"]


def fetch(name):
    for file in ["config.json", "generation_config.json", "tokenizer.json", "model.safetensors"]:
        folder = Path(hf_hub_download(name, file)).parent
    return folder, transformers.PreTrainedTokenizerFast(tokenizer_file=f"{folder}/tokenizer.json")


@pytest.mark.parametrize("name", NAMES)
def test_fifty_greedy_tokens_are_the_same(name):
    folder, tokenizer = fetch(name)
    prompt = tokenizer.encode("Once upon a time, in a village by the sea,")
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    expected = model.generate(torch.tensor([prompt]), max_new_tokens=50, do_sample=False)
    ours = ingot.load(ingot.llm.build(folder, "float32", capacity=64), tf32=False)
    actual = list(itertools.islice(ingot.llm.generate(ours, prompt), 50))
    assert len(actual) == 50 and prompt + actual == expected[0].tolist()


@pytest.mark.parametrize("name", NAMES)
def test_quantizing_costs_little_perplexity(name):
    """Over the start of this project's licence. docs/quantization.md has what it prints."""
    folder, tokenizer = fetch(name)
    tokens = tokenizer.encode(" ".join((Path(__file__).parents[2] / "LICENSE").read_text().split()))
    tokens = tokens[:512]

    def perplexity(quantize):
        following, losses = iter(tokens[1:]), []

        def choose(logits):
            token = next(following)
            losses.append(np.logaddexp.reduce(logits.astype(float)) - logits[token])
            return token

        model = ingot.load(ingot.llm.build(folder, "float32", len(tokens), quantize), tf32=False)
        list(itertools.islice(ingot.llm.generate(model, tokens[:1], choose), len(tokens) - 1))
        assert len(losses) == len(tokens) - 1
        return np.exp(np.mean(losses))

    exact, eight, four = map(perplexity, (None, "int8", "int4"))
    print(f"{name}: {exact:.2f}, with int8 {eight:.2f}, with int4 {four:.2f}")
    assert eight < 1.05 * exact and four < 1.5 * exact
