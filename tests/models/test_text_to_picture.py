"""The sample follows diffusers."""

import runpy
import sys
from pathlib import Path

import diffusers
import numpy as np
import pipelines
import pytest
import torch
from PIL import Image
from safetensors.torch import save_file

SAMPLE = Path(__file__).parents[2] / "samples/text_to_picture.py"
PROMPT = "a lighthouse at dusk"
STEPS = 4


@pytest.fixture(scope="module", params=[pipelines.stable_diffusion, pipelines.xl, pipelines.flux])
def folder(request, tmp_path_factory):
    return pipelines.save(request.param, tmp_path_factory.mktemp(request.param.__name__))


@pytest.fixture
def sample(folder, monkeypatch, tmp_path):
    """Gives the picture."""

    def run(*flags):
        output = tmp_path / "picture.png"
        usual = ["--size", 32, 48, "--steps", STEPS, "--engines", folder / "engines"]
        arguments = [SAMPLE, folder, PROMPT, "--output", output, *usual, *flags]
        monkeypatch.setattr(sys, "argv", list(map(str, arguments)))
        runpy.run_path(SAMPLE, run_name="__main__")
        return np.int32(Image.open(output))

    return run


def paint(pipeline):
    """The latents after each step, and the picture."""
    steps = []

    def keep(_pipeline, _step, _time, tensors):
        steps.append(tensors["latents"].float().clone())
        return tensors

    generator = torch.Generator().manual_seed(0)
    sizes = {"width": 32, "height": 48, "num_inference_steps": STEPS}
    (picture,) = pipeline(PROMPT, generator=generator, callback_on_step_end=keep, **sizes).images
    return steps, np.int32(picture)


def load(folder, dtype=torch.float32):
    return diffusers.DiffusionPipeline.from_pretrained(folder, torch_dtype=dtype)


def on_ingot(folder, dtype=torch.float32, quantize=None):
    parts, pipeline = runpy.run_path(SAMPLE), load(folder, dtype)
    card = parts["Card"](8 * parts["GIGABYTE"], tf32=False)
    parts["hand_over"](pipeline, folder, card, folder / "engines", quantize)
    return pipeline


def worst_error(steps, expected):
    assert len(steps) >= STEPS
    error = max((a - b).norm() / b.norm() for a, b in zip(steps, expected, strict=True))
    print(f"{error:.1e}")
    return error


def test_step_for_step(folder):
    (steps, picture), (expected_steps, expected) = paint(on_ingot(folder)), paint(load(folder))
    assert worst_error(steps, expected_steps) < 1e-4
    assert abs(picture - expected).max() <= 1 and expected.std() > 10


def test_a_lora_is_a_refit_of_the_same_engines(folder, sample, tmp_path):
    plain = sample("--type", "float32")
    engines = {file: file.stat().st_mtime_ns for file in (folder / "engines").iterdir()}

    pipeline, lora = load(folder), {}
    kind = "unet" if hasattr(pipeline, "unet") else "transformer"
    for name, layer in getattr(pipeline, kind).named_modules():
        if name.endswith(("to_q", "to_v")):
            lora[f"{kind}.{name}.lora_A.weight"] = torch.randn(4, layer.in_features) / 2
            lora[f"{kind}.{name}.lora_B.weight"] = torch.randn(layer.out_features, 4) / 2
    save_file(lora, tmp_path / "lora.safetensors")
    pipeline.load_lora_weights(lora, adapter_name="style")
    pipeline.set_adapters("style", 0.7)

    styled = sample(
        "--type", "float32", "--lora", tmp_path / "lora.safetensors", "--lora-scale", 0.7
    )
    assert abs(styled - paint(pipeline)[1]).max() <= 1 and abs(styled - plain).max() > 4
    assert engines == {file: file.stat().st_mtime_ns for file in (folder / "engines").iterdir()}


def test_sixteen_bits(folder, sample):
    """Rounding moves the picture about as far as it moves that of diffusers."""
    dtype = torch.bfloat16 if (folder / "transformer").is_dir() else torch.float16
    assert abs(sample() - paint(load(folder, dtype))[1]).mean() < 1


@pytest.mark.parametrize(("quantize", "bits"), [("int8", 8), ("int4", 4)])
def test_rounded_weights(folder, quantize, bits):
    """The error stays within a few steps of the codes."""
    steps, expected = paint(on_ingot(folder, quantize=quantize))[0], paint(load(folder))[0]
    assert 1e-4 < worst_error(steps, expected) < 4 * 2**-bits


def test_too_little_memory_is_refused(sample):
    with pytest.raises(SystemExit, match="allow more --memory"):
        sample("--type", "float32", "--memory", 1)
