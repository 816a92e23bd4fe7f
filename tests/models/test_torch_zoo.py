"""Forty architectures, small and with seeded weights, run wholly in Ingot under `torch.compile`."""

import pytest
import timm
import torch
import torchvision
import transformers
from torch.utils import _pytree
from torchao import quantization

import ingot.torch

pytestmark = pytest.mark.filterwarnings("error::ingot.torch.FallbackWarning")

ONE_BLOCK_A_STAGE = {"depths": (1, 1, 1, 1)}
TIMM = {
    "resnet10t": {},
    "regnetx_002": {},
    "mobilenetv3_small_050": {},
    "test_efficientnet": {},
    "test_nfnet": {},
    "convnext_atto": ONE_BLOCK_A_STAGE,
    "convnextv2_atto": ONE_BLOCK_A_STAGE,
    "poolformer_s12": {},
    "swin_tiny_patch4_window7_224": {"img_size": 64, "depths": (2, 1, 1, 1)},
    "vit_tiny_patch16_224": {"img_size": 64, "depth": 2},
    "eva02_tiny_patch14_224": {"img_size": 64, "patch_size": 16, "depth": 2},
    "mixer_s16_224": {"img_size": 64, "num_classes": 0},  # Its head starts as zeros.
}
TORCHVISION = {
    "resnet18": {},
    "squeezenet1_1": {},
    "shufflenet_v2_x0_5": {},
    "mobilenet_v2": {"width_mult": 0.25},
    "convnext_tiny": {},
    "swin_t": {},
    "lraspp_mobilenet_v3_large": {"weights_backbone": None},
}
SMALL = {
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
}
DECODER = SMALL | {"num_key_value_heads": 2, "head_dim": 16, "pad_token_id": 0}
EXPERTS = DECODER | {"num_experts_per_tok": 2}
PAIR = {
    "d_model": 64,
    "encoder_layers": 1,
    "decoder_layers": 1,
    "encoder_attention_heads": 4,
    "decoder_attention_heads": 4,
    "encoder_ffn_dim": 96,
    "decoder_ffn_dim": 96,
}


def text(**more):
    return lambda: {"input_ids": torch.randint(3, 99, (2, 12))} | {k: f() for k, f in more.items()}


def answer():
    return torch.randint(3, 99, (2, 5))


def picture():
    return {"pixel_values": torch.randn(1, 3, 64, 64)}


TRANSFORMERS = {
    "bert": (SMALL, text()),
    "roberta": (SMALL, text()),
    "deberta-v2": (SMALL, text()),
    "modernbert": (SMALL, text()),
    "gpt2": ({"n_embd": 64, "n_layer": 2, "n_head": 4}, text()),
    "gpt_neox": (SMALL, text()),
    "llama": (DECODER, text()),
    "mistral": (DECODER | {"sliding_window": 4}, text()),
    "qwen3": (DECODER, text()),
    "gemma3_text": (DECODER | {"sliding_window": 4}, text()),
    "phi3": (DECODER, text()),
    "mixtral": (EXPERTS | {"num_local_experts": 4}, text()),
    "qwen3_moe": (EXPERTS | {"num_experts": 4, "moe_intermediate_size": 32}, text()),
    "t5": ({"d_model": 64, "d_ff": 96, "num_layers": 1}, text(decoder_input_ids=answer)),
    "bart": (PAIR, text(decoder_input_ids=answer)),
    "whisper": (
        PAIR | {"max_source_positions": 20},
        lambda: {"input_features": torch.randn(2, 80, 40), "decoder_input_ids": answer()},
    ),
    "wav2vec2": (
        SMALL | {"conv_dim": (32,) * 7},
        lambda: {"input_values": torch.randn(1, 4000)},
    ),
    "dinov2": (SMALL | {"patch_size": 16}, picture),
    "clip_vision_model": (SMALL | {"image_size": 64}, picture),
    "segformer": ({"depths": [1, 1, 1, 1]}, picture),
    "convnext": ({"depths": [1, 1, 1, 1], "hidden_sizes": [16, 32, 48, 64]}, picture),
}


@pytest.fixture(autouse=True)
def fresh_torch():
    torch.manual_seed(0)
    torch.compiler.reset()
    with torch.no_grad():
        yield


def check(model, *first, **named):
    """Of its first result."""
    fast = torch.compile(model.eval(), backend="ingot", fullgraph=True)
    actual, expected = (_pytree.tree_leaves(run(*first, **named))[0] for run in (fast, model))
    assert actual.shape == expected.shape
    assert (actual - expected).norm() / expected.norm() < 1e-4


@pytest.mark.parametrize("name", TIMM)
def test_timm(name):
    check(timm.create_model(name, **TIMM[name]), torch.randn(1, 3, 64, 64))


@pytest.mark.parametrize("name", TORCHVISION)
def test_torchvision(name):
    check(torchvision.models.get_model(name, **TORCHVISION[name]), torch.randn(1, 3, 64, 64))


@pytest.mark.parametrize("name", TRANSFORMERS)
def test_transformers(name):
    sizes, make_inputs = TRANSFORMERS[name]
    config = transformers.AutoConfig.for_model(name, **sizes)
    check(transformers.AutoModel.from_config(config), **make_inputs())


@pytest.mark.parametrize(
    "config",
    [
        quantization.Int8WeightOnlyConfig(),
        quantization.Float8WeightOnlyConfig(),
        quantization.IntxWeightOnlyConfig(torch.int4, quantization.PerGroup(32)),
        quantization.Int8DynamicActivationInt8WeightConfig(),
    ],
    ids=lambda config: type(config).__name__,
)
def test_torchaos_weights_are_not_expanded(config):
    layer, x = torch.nn.Sequential(torch.nn.Linear(256, 512)), torch.randn(20, 256)
    quantization.quantize_(layer, config)
    check(layer, x)
    plan = ingot.torch.export(layer, x).plan("sm_86")
    read = [plan["buffers"][i] for step in plan["steps"] for i in step["reads"]]
    assert max(buffer["bytes"] for buffer in read) == 256 * 512
