"""Trained models in float16, with a GeForce card's sums, on an emulated one."""

import copy
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch
import trained
import transformers
from run_models import Runner
from scipy import signal
from test_transcribe import spoken

T5 = "google-t5/t5-small"
TOKENS = 48
FRAMES = 300  # Three seconds.


def passage(name, place):
    """Of this project's licence."""
    text = " ".join((Path(__file__).parents[2] / "LICENSE").read_text().split()[: 2 * TOKENS])
    tokens = transformers.AutoTokenizer.from_pretrained(name)(text, return_tensors="pt").input_ids
    return tokens[:, place * TOKENS : (place + 1) * TOKENS]


def on_text(name, kind, function):
    model = kind.from_pretrained(name, dtype=torch.float32)
    return trained.Wrapped(model, function), passage(name, 1)


def minilm():
    name = "sentence-transformers/all-MiniLM-L6-v2"
    return on_text(name, transformers.AutoModel, lambda model, x: model(x)[0])


def t5():
    def logits(model, x):
        return model(x, decoder_input_ids=x, use_cache=False)[0]

    return on_text(T5, transformers.AutoModelForSeq2SeqLM, logits)


def t5_when_ill_conditioned():
    """On the licence's title, T5 magnifies one rounding of many, so that any error is a matter of
    chance. The embeddings are dithered, to draw it many times."""
    model = transformers.T5EncoderModel.from_pretrained(T5, dtype=torch.float32)
    x = model.shared(passage(T5, 0))
    noise = torch.randn(24, *x.shape[1:], generator=torch.Generator().manual_seed(0))
    draws = (x * (1 + 4e-4 * noise)).half().float()
    return trained.Wrapped(model, lambda model, x: model(inputs_embeds=x)[0]), draws


def smollm2():
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    return on_text(
        name, transformers.AutoModelForCausalLM, lambda model, x: model(x, use_cache=False)[0]
    )


def whisper():
    sound, rate = spoken(1)
    processor = transformers.WhisperProcessor.from_pretrained(trained.WHISPER)
    features = processor(signal.resample_poly(sound, 16_000, rate), sampling_rate=16_000)
    tokens = processor.tokenizer("The quick brown fox jumps over the lazy dog.").input_ids
    model = trained.load_whisper()
    model.config.max_source_positions = FRAMES // 2
    encoder = model.get_encoder()
    places = encoder.embed_positions.weight[: FRAMES // 2]
    encoder.embed_positions = torch.nn.Embedding.from_pretrained(places)

    def logits(model, x):
        return model(x, decoder_input_ids=torch.tensor([tokens]), use_cache=False)[0]

    return (
        trained.Wrapped(model, logits),
        torch.tensor(np.array(features.input_features)[..., :FRAMES]).half().float(),
    )


@pytest.mark.parametrize("load", [minilm, whisper, t5, t5_when_ill_conditioned, smollm2])
@torch.no_grad()
def test_the_error_is_at_most_twice_that_of_eager_float16(load, root, tmp_path):
    """docs/performance.md has what it prints."""
    model, x = load()
    half = copy.deepcopy(model).eval().half()
    exact = model.eval().half().float()(x).numpy()
    x = x.half() if x.is_floating_point() else x
    torch.onnx.export(half, (x,), tmp_path / "half.onnx", input_names=["x"], verbose=False)
    with Runner(root / "build/bin/ingot_run_models", "emulator", "sm_86", patience=900) as runner:
        runner.load(onnx.load(tmp_path / "half.onnx"), tmp_path)
        (y,) = runner.run({"x": x.numpy()}, tmp_path)
    ours, eager = (np.linalg.norm(z - exact) / np.linalg.norm(exact) for z in (y, half(x).numpy()))
    print(f"{load.__name__}: {ours:.2g}, eager {eager:.2g}")
    assert ours <= 2 * eager
