"""Trained language models, against transformers."""

import itertools

import pytest
import torch
import transformers
from huggingface_hub import snapshot_download

import ingot


@pytest.mark.parametrize("name", ["openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M-Instruct"])
def test_fifty_greedy_tokens_are_the_same(name):
    files = ["config.json", "tokenizer.json", "model.safetensors"]
    folder = snapshot_download(name, allow_patterns=files)
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_file=f"{folder}/tokenizer.json")
    prompt = tokenizer.encode("Once upon a time, in a village by the sea,")
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    expected = model.generate(torch.tensor([prompt]), max_new_tokens=50, do_sample=False)
    ours = ingot.load(ingot.llm.build(folder, "float32", capacity=64), tf32=False)
    actual = list(itertools.islice(ingot.llm.generate(ours, prompt), 50))
    assert len(actual) == 50 and prompt + actual == expected[0].tolist()
