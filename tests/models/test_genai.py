"""What ONNX Runtime GenAI's model builder writes, for small seeded checkpoints."""

import importlib.util
import itertools
import runpy
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import tokenizers
import torch
import transformers

WORDS = 256
SIZES = {
    "vocab_size": WORDS,
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 32,
    "max_position_embeddings": 64,
    "initializer_range": 0.1,
    "bos_token_id": 1,
    "eos_token_id": 2,
    "pad_token_id": 0,
}
WINDOW = {"sliding_window": 4, "query_pre_attn_scalar": 24}
FAMILIES = {
    "qwen3": lambda: transformers.Qwen3Config(**SIZES),
    "gemma": lambda: transformers.GemmaConfig(**SIZES),
    "gemma2": lambda: transformers.Gemma2Config(**SIZES, **WINDOW, attn_logit_softcapping=3.0),
    "gemma3": lambda: transformers.Gemma3TextConfig(**SIZES | {"num_hidden_layers": 6}, **WINDOW),
}


def save_checkpoint(family, folder):
    torch.manual_seed(0)
    model = transformers.AutoModelForCausalLM.from_config(FAMILIES[family]()).eval()
    for name, weight in model.named_parameters():
        if "norm" in name:
            weight.data += torch.randn_like(weight) * 0.2
    model.save_pretrained(folder)
    words = tokenizers.models.WordLevel({f"w{i}": i for i in range(WORDS)}, "w0")
    tokenizer = tokenizers.Tokenizer(words)
    transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer).save_pretrained(folder)


def export(checkpoint, folder, precision, provider):
    flags = [
        "-i",
        checkpoint,
        "-o",
        folder,
        "-c",
        folder / "cache",
        "-p",
        precision,
        "-e",
        provider,
    ]
    # Otherwise ONNX Runtime may round the activations of a product to 8 bits.
    flags += ["--extra_options", "accuracy_level=0"]
    if provider == "NvTensorRtRtx":  # For it, the builder cannot quantize a shared embedding.
        flags += ["shared_embeddings=false"]
    tools = Path(importlib.util.find_spec("onnxruntime_genai").origin).parent / "models"
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(tools)
        patch.setattr(sys, "argv", ["builder", *map(str, flags)])
        # For Gemma 3, it reads the two rotary bases where transformers 4 had them.
        if "gemma3" in checkpoint.name:
            patch.setattr("builders.gemma.Gemma3Model.make_rope_init", lambda *_: None)
            for name, base in [("rope_theta", 1e6), ("rope_local_base_freq", 1e4)]:
                patch.setattr(transformers.Gemma3TextConfig, name, base, raising=False)
        runpy.run_path(str(tools / "builder.py"), run_name="__main__")
    return folder / "model.onnx"


def converse(run, file, tokens):
    """The logits for a prompt of 6 tokens, and for each further token from the cache."""
    graph = onnx.load(file, load_external_data=False).graph
    ports = {port.name: port.type.tensor_type.elem_type for port in graph.input}
    outputs = [port.name.replace("present", "past_key_values") for port in graph.output]
    sliding = {
        name
        for node in graph.node
        if any(attribute.name == "sliding_window_cache" for attribute in node.attribute)
        for name in node.input
    }
    past = {
        name: np.zeros(
            (1, 2, WINDOW["sliding_window"] if name in sliding else 0, SIZES["head_dim"]),
            onnx.helper.tensor_dtype_to_np_dtype(element),
        )
        for name, element in ports.items()
        if name.startswith("past")
    }
    logits = []
    for start, end in itertools.pairwise([0, *range(6, tokens.shape[1] + 1)]):
        inputs = {
            "input_ids": tokens[:, start:end],
            "attention_mask": np.ones((1, end), np.int64),
            "position_ids": np.arange(start, end)[None],
        }
        results = dict(zip(outputs, run({n: (inputs | past)[n] for n in ports}), strict=True))
        logits.append(np.float32(results.pop("logits")))
        past = results
    return np.concatenate(logits, 1)


TOKENS = np.random.default_rng(0).integers(3, WORDS, (1, 9))


def ingots_logits(ingot, file):
    ingot("build", file, "-o", "engine")
    return converse(lambda inputs: ingot.run("engine", inputs, "--no-tf32"), file, TOKENS)


def onnx_runtimes_logits(file):
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.qdq_matmulnbits_accuracy_level", "0")
    peer = onnxruntime.InferenceSession(file, options)
    return converse(lambda inputs: peer.run(None, inputs), file, TOKENS)


def assert_close(actual, expected, tolerance):
    error = np.linalg.norm(actual - expected) / np.linalg.norm(expected)
    print(f"{error:.1e}")
    assert error < tolerance


@pytest.fixture(scope="module", params=FAMILIES)
def checkpoint(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    save_checkpoint(request.param, folder)
    return folder


@pytest.mark.parametrize("precision", ["fp32", "int4"])
def test_exports_for_the_cpu(ingot, checkpoint, precision):
    file = export(checkpoint, ingot.folder, precision, "cpu")
    assert_close(ingots_logits(ingot, file), onnx_runtimes_logits(file), 1e-4)


@pytest.mark.parametrize("precision", ["fp16", "int4"])
@pytest.mark.parametrize("provider", ["cuda", "dml", "NvTensorRtRtx"])
def test_exports_for_gpus(ingot, checkpoint, precision, provider):
    """They are in float16. On the CPU, ONNX Runtime refuses some of what is fused for CUDA, and
    the export for DirectML has the same weights."""
    file = export(checkpoint, ingot.folder, precision, provider)
    plain = (
        export(checkpoint, ingot.folder / "plain", precision, "dml") if provider == "cuda" else file
    )
    assert_close(ingots_logits(ingot, file), onnx_runtimes_logits(plain), 1e-2)
