"""Trained language models, against transformers."""

import itertools
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from checkpoints import as_gguf, theirs
from huggingface_hub import hf_hub_download, snapshot_download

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


def test_three_turns_are_the_same_from_the_folder_and_from_gguf(tmp_path):
    folder = Path(snapshot_download(NAMES[1], allow_patterns=["*.json", "model.safetensors"]))
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    file = as_gguf(
        model.requires_grad_(False), tmp_path / "model.gguf", tokenizer=folder, pre="smollm"
    )
    for source in (folder, file):
        chat = ingot.llm.Llm(source, dtype="float32", tf32=False).conversation()
        known = 0
        for words in ["What is the capital of France?", "And of Österreich?", "Add 12 and 345."]:
            chat.add("user", words)
            messages = chat.describe()["messages"]
            prompt = tokenizer.apply_chat_template(messages, add_generation_prompt=True).input_ids
            text = chat.reply(max_tokens=40, temperature=0)
            expected = [x for x in theirs(model, prompt, 40) if x != tokenizer.eos_token_id]
            report = chat.describe()["reply"]
            assert (report["prompt_tokens"], report["tokens"]) == (prompt, expected)
            assert text == tokenizer.decode(expected) and report["reused"] >= known
            known = len(prompt) + len(expected) - 1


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

    exact = perplexity(None)
    for quantize, most in {"int8": 1.05, "fp8": 1.1, "int4": 1.5, "nvfp4": 1.5}.items():
        rounded = perplexity(quantize)
        print(f"{name}: {exact:.2f}, with {quantize} {rounded:.2f}")
        assert rounded < most * exact
