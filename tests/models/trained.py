"""Trained models from Hugging Face as ONNX files, and real input for them."""

import json
import os
from pathlib import Path

import numpy as np
import torch
import transformers
from huggingface_hub import hf_hub_download
from sklearn.datasets import load_sample_image
from torch.export import Dim

EXPORTS = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "ingot/models"

# The quick brown fox jumps over the lazy dog.
PHONEMES = "ðə kwˈɪk bɹˈaʊn fˈɑːks dʒˈʌmps ˌoʊvɚ ðə lˈeɪzi dˈɑːɡ."


def piper(phonemes=PHONEMES):
    """Its file, its inputs, and its sample rate."""
    voice = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    config = json.loads(Path(hf_hub_download("rhasspy/piper-voices", f"{voice}.json")).read_text())
    ids = [config["phoneme_id_map"][symbol][0] for symbol in "_".join(f"^{phonemes}$")]
    inputs = {
        "input": np.int64([ids]),
        "input_lengths": np.int64([len(ids)]),
        "scales": np.float32([0, 1, 0]),  # Noise, length, and noise in the durations.
    }
    return hf_hub_download("rhasspy/piper-voices", voice), inputs, config["audio"]["sample_rate"]


def kokoro(file="model.onnx"):
    """Its file and its inputs. The style is made up."""
    name = "onnx-community/Kokoro-82M-v1.0-ONNX"
    ids = json.loads(Path(hf_hub_download(name, "tokenizer.json")).read_text())["model"]["vocab"]
    return hf_hub_download(name, f"onnx/{file}"), {
        "input_ids": np.int64([[0, *(ids[symbol] for symbol in PHONEMES), 0]]),
        "style": np.zeros((1, 256), np.float32),
        "speed": np.float32([1]),
    }


def photo(height, width):
    """Of a pagoda, by danielbuechele (CC BY 2.0), normalized as for ImageNet."""
    pixels = torch.tensor(load_sample_image("china.jpg").copy()).permute(2, 0, 1)[None] / 255
    pixels = torch.nn.functional.interpolate(pixels, (height, width), mode="area").numpy()
    mean, spread = np.float32([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    return (pixels - mean) / spread


class Wrapped(torch.nn.Module):
    def __init__(self, model, function):
        super().__init__()
        self.model, self.function = model, function

    def forward(self, *inputs):
        return self.function(self.model, *inputs)


def exported(name, exporter, load, function, inputs, dynamic, outputs):
    """`dynamic` has the axes that vary, by input."""
    file = EXPORTS / f"{name}-{exporter}.onnx"
    if file.exists():
        return file
    axes = [dynamic.get(port, []) for port in inputs]
    options = {
        "dynamo": {"dynamic_shapes": (tuple(dict.fromkeys(each, Dim.DYNAMIC) for each in axes),)},
        "torchscript": {"dynamo": False, "dynamic_axes": dynamic},
    }
    EXPORTS.mkdir(parents=True, exist_ok=True)
    with torch.no_grad():
        torch.onnx.export(
            Wrapped(load(), function).eval(),
            tuple(map(torch.tensor, inputs.values())),
            file,
            input_names=list(inputs),
            output_names=outputs,
            opset_version=18,
            verbose=False,
            **options[exporter],
        )
    return file


def detr(exporter):
    return exported(
        "detr",
        exporter,
        lambda: transformers.DetrForObjectDetection.from_pretrained("facebook/detr-resnet-50"),
        lambda model, pixels: model(pixels)[:2],
        {"pixels": photo(320, 480)},
        {"pixels": [2, 3]},
        ["logits", "boxes"],
    )


def dinov2(exporter):
    return exported(
        "dinov2",
        exporter,
        lambda: transformers.Dinov2Model.from_pretrained("facebook/dinov2-small"),
        lambda model, pixels: model(pixels)[:2],
        {"pixels": photo(224, 336)},
        {"pixels": [2, 3]},
        ["patches", "pooled"],
    )


WHISPER = "openai/whisper-tiny"
PAST = [f"{kind}{layer}" for layer in range(4) for kind in ("key", "value")]


def load_whisper():
    return transformers.WhisperForConditionalGeneration.from_pretrained(WHISPER)


def whisper_encoder(exporter):
    return exported(
        "whisper-encoder",
        exporter,
        load_whisper,
        lambda model, features: model.get_encoder()(features)[0],
        {"features": np.zeros((1, 80, 3000), np.float32)},
        {},
        ["heard"],
    )


def past_of(length):
    return {name: np.zeros((1, 6, length, 64), np.float32) for name in PAST}


def decode(model, tokens, heard, *past):
    own = transformers.DynamicCache()
    for layer in range(len(past) // 2):
        own.update(past[2 * layer], past[2 * layer + 1], layer)
    cache = transformers.EncoderDecoderCache(own, transformers.DynamicCache())
    logits = model(decoder_input_ids=tokens, encoder_outputs=(heard,), past_key_values=cache)[0]
    return logits, *(tensor for layer in own.layers for tensor in (layer.keys, layer.values))


def whisper_decoder(exporter):
    return exported(
        "whisper-decoder",
        exporter,
        load_whisper,
        decode,
        {"tokens": np.int64([[1, 2, 3]]), "heard": np.zeros((1, 1500, 384), np.float32)}
        | past_of(5),
        {"tokens": [1]} | {name: [2] for name in PAST},
        ["logits", *(f"next_{name}" for name in PAST)],
    )
