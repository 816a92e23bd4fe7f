"""Public architectures at their full width, whose weights are never set. Each is a function that
gives a module and its inputs. Transformers keep only two of their like layers."""

import functools
import re
from collections.abc import Callable
from typing import Any

import timm
import torch
import torchvision
import transformers

Example = tuple[torch.nn.Module, dict[str, Any] | tuple[Any, ...]]

TORCHVISION = """alexnet densenet121 googlenet inception_v3 maxvit_t mnasnet1_0 shufflenet_v2_x1_0
    squeezenet1_1 swin_v2_t deeplabv3_resnet50 fcn_resnet50 lraspp_mobilenet_v3_large"""
TORCHVISION_VIDEO = "mc3_18 r2plus1d_18 r3d_18 s3d swin3d_t mvit_v2_s"
TEXT = """albert bert bloom codegen convbert deberta-v2 distilbert electra falcon gemma2 gpt2
    gpt_neox gptj mobilebert modernbert mpnet mpt olmo2 opt phi qwen3 roformer squeezebert
    starcoder2"""
TEXT_TO_TEXT = "m2m_100 pegasus t5"
PICTURES = """clip_vision_model dinov2 dpt glpn mobilevitv2 segformer siglip_vision_model vitdet
    yolos"""
SOUND = "data2vec-audio hubert sew wav2vec2 wav2vec2-conformer wavlm"
LAYER_COUNTS = ("num_hidden_layers", "encoder_layers", "decoder_layers", "num_decoder_layers")


def tokens(count: int) -> torch.Tensor:
    return torch.full((1, count), 5)


def from_timm(name: str) -> Example:
    model = timm.create_model(name)
    return model, (torch.zeros(8, *model.pretrained_cfg["input_size"]),)


def from_torchvision(name: str, shape: tuple[int, ...]) -> Example:
    segments = name.startswith(("deeplab", "fcn", "lraspp"))
    model = torchvision.models.get_model(name, **{"weights_backbone": None} if segments else {})
    if name == "inception_v3":  # That head is for training, and for larger pictures.
        model.AuxLogits = None
    return model, (torch.zeros((1, 3, 512, 512) if segments else shape),)


def from_transformers(name: str, inputs: Callable[[Any], dict[str, Any]]) -> Example:
    config = transformers.AutoConfig.for_model(name, use_cache=False)
    if name != "dpt" and not hasattr(config, "depths"):  # Those name their layers by number.
        for key in filter(functools.partial(hasattr, config), LAYER_COUNTS):
            setattr(config, key, 2)
    return transformers.AutoModel.from_config(config), inputs(config)


def picture_for(config: Any) -> dict[str, Any]:
    size = getattr(config, "image_size", 512)
    return {"pixel_values": torch.zeros(1, 3, *([size] * 2 if isinstance(size, int) else size))}


def from_diffusers(kind: str, part: str, settings: dict[str, Any], **shapes: Any) -> Example:
    import diffusers

    model = getattr(diffusers, kind)(**settings)
    inputs = {key: torch.zeros(shape) for key, shape in shapes.items()}
    return (getattr(model, part), tuple(inputs.values())) if part else (model, inputs)


def timms_choice(family: str) -> str | None:
    """A small model of it, or else its first."""
    names = [x.partition(".")[0] for x in timm.list_models(module=family, pretrained=True)]
    small = [x for x in names if re.search(r"small|tiny|_[st]\d*($|_)|50|b0|100", x)]
    return next(iter(small + names), None)


def architectures() -> dict[str, Callable[[], Example]]:
    partial = functools.partial
    found = {
        f"timm.{x}": partial(from_timm, x) for x in map(timms_choice, timm.list_modules()) if x
    }
    for names, shape in [
        (TORCHVISION, (8, 3, 224, 224)),
        (TORCHVISION_VIDEO, (1, 3, 16, 224, 224)),
    ]:
        found |= {f"torchvision.{x}": partial(from_torchvision, x, shape) for x in names.split()}
    for names, inputs in [
        (TEXT, lambda _: {"input_ids": tokens(384)}),
        (TEXT_TO_TEXT, lambda _: {"input_ids": tokens(384), "decoder_input_ids": tokens(64)}),
        (PICTURES, picture_for),
        (SOUND, lambda _: {"input_values": torch.zeros(1, 160_000)}),
    ]:
        found |= {f"transformers.{x}": partial(from_transformers, x, inputs) for x in names.split()}
    latent, time, text = (1, 4, 64, 64), (1,), (1, 77, 768)
    two = {"num_layers": 2}
    pieces: list[tuple[str, str, dict[str, Any], dict[str, Any]]] = [
        ("AutoencoderTiny", "decoder", {}, {"x": latent}),
        ("AutoencoderTiny", "encoder", {}, {"x": (1, 3, 512, 512)}),
        ("AutoencoderOobleck", "decoder", {}, {"x": (1, 64, 64)}),
        ("UNet2DModel", "", {}, {"sample": (1, 3, 64, 64), "timestep": time}),
        (
            "PixArtTransformer2DModel",
            "",
            two | {"sample_size": 64, "cross_attention_dim": 768},
            {"hidden_states": latent, "timestep": time, "encoder_hidden_states": text},
        ),
        (
            "SanaTransformer2DModel",
            "",
            two | {"caption_channels": 768},
            {"hidden_states": (1, 32, 32, 32), "timestep": time, "encoder_hidden_states": text},
        ),
    ]
    for kind, part, settings, shapes in pieces:
        name = f"diffusers.{kind}{part and '.'}{part}"
        found[name] = partial(from_diffusers, kind, part, settings, **shapes)
    return dict(found)
