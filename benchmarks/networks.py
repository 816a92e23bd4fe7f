"""Classifiers, encoders, an upscaler, a diffusion model and a language model."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from workload import Workload, Workloads, by_keyword


def classifier(name: str, batch: int = 1, side: int = 224) -> Workload:
    import timm

    model = timm.create_model(name, pretrained=False)
    return Workload(model, {"input": torch.randn(batch, 3, side, side)}, channels_last=True)


def bert(batch: int, length: int) -> Workload:
    from transformers import BertConfig, BertModel

    mask = torch.ones(batch, length, dtype=torch.int64)
    mask[:, -length // 8 :] = 0
    model = BertModel(BertConfig(), add_pooling_layer=False)
    return by_keyword(model, input_ids=torch.randint(30000, (batch, length)), attention_mask=mask)


def whisper_base_encoder() -> Workload:
    from transformers import WhisperConfig, WhisperModel

    config = WhisperConfig(
        d_model=512,
        encoder_layers=6,
        encoder_attention_heads=8,
        encoder_ffn_dim=2048,
        decoder_layers=1,
        decoder_attention_heads=8,
    )
    return by_keyword(WhisperModel(config).encoder, input_features=torch.randn(1, 80, 3000))


def sd15_unet() -> Workload:
    from diffusers import UNet2DConditionModel

    return by_keyword(
        UNet2DConditionModel(sample_size=64, cross_attention_dim=768),
        True,
        sample=torch.randn(2, 4, 64, 64),
        timestep=torch.tensor([500]),
        encoder_hidden_states=torch.randn(2, 77, 768),
    )


class Upscaler(nn.Module):
    """A compact 2x video upscaler: 18 3x3 convolutions of 64 channels, then a pixel shuffle."""

    def __init__(self) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for channels in [3] + [64] * 16:
            conv = nn.Conv2d(channels, 64, 3, padding=1)
            nn.init.kaiming_normal_(conv.weight, a=0.25)
            layers += [conv, nn.PReLU(64)]
        self.body = nn.Sequential(*layers, nn.Conv2d(64, 12, 3, padding=1), nn.PixelShuffle(2))

    def forward(self, frame: Tensor) -> Tensor:
        return self.body(frame) + F.interpolate(frame, scale_factor=2.0, mode="nearest")


class RmsNorm(nn.Module):
    """Spelled out, as language models' own code has it."""

    def __init__(self) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(2048))

    def forward(self, x: Tensor) -> Tensor:
        wide = x.float()
        return self.weight * (wide * torch.rsqrt(wide.pow(2).mean(-1, keepdim=True) + 1e-5)).to(
            x.dtype
        )


class DecoderLayer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.attention_norm, self.mlp_norm = RmsNorm(), RmsNorm()
        self.qkv, self.out = nn.Linear(2048, 3072, False), nn.Linear(2048, 2048, False)
        self.gate_up, self.down = nn.Linear(2048, 16384, False), nn.Linear(8192, 2048, False)


class Llama1B(nn.Module):
    """Llama 3.2 1B's shape with a fixed-size key/value cache that is passed in and handed back."""

    LAYERS, CONTEXT = 16, 1024

    def __init__(self) -> None:
        super().__init__()
        self.embedding = nn.Embedding(128256, 2048)
        nn.init.normal_(self.embedding.weight, std=0.02)
        self.layers = nn.ModuleList(DecoderLayer() for _ in range(self.LAYERS))
        self.norm = RmsNorm()
        angle = torch.outer(
            torch.arange(self.CONTEXT), 500000.0 ** (-torch.arange(32) / 32)
        ).repeat(1, 2)
        self.register_buffer("cos", angle.cos())
        self.register_buffer("sin", angle.sin())
        self.in_place = False  # set for timing PyTorch: its fastest form of the same function

    def forward(self, tokens: Tensor, positions: Tensor, *caches: Tensor) -> tuple[Tensor, ...]:
        def heads(t: Tensor) -> Tensor:
            return t.unflatten(-1, (-1, 64)).transpose(1, 2)

        def rotate(t: Tensor) -> Tensor:
            return (
                t * self.cos[positions]
                + torch.cat((-t[..., 32:], t[..., :32]), -1) * self.sin[positions]
            )

        store = Tensor.index_copy_ if self.in_place else Tensor.index_copy
        visible = torch.arange(self.CONTEXT, device=tokens.device) <= positions[:, None]
        x, updated = self.embedding(tokens), []
        for layer, keys, values in zip(self.layers, caches[::2], caches[1::2], strict=False):
            q, k, v = map(heads, layer.qkv(layer.attention_norm(x)).split([2048, 512, 512], -1))
            keys, values = store(keys, 2, positions, rotate(k)), store(values, 2, positions, v)
            mixed = self.attend(rotate(q), keys, values, visible)
            x = x + layer.out(mixed.transpose(1, 2).flatten(2))
            gate, up = layer.gate_up(layer.mlp_norm(x)).chunk(2, -1)
            x = x + layer.down(F.silu(gate) * up)
            updated += [keys, values]
        logits = F.linear(self.norm(x[:, -1]), self.embedding.weight)
        return (logits,) if self.in_place else (logits, *updated)

    def attend(self, q: Tensor, keys: Tensor, values: Tensor, visible: Tensor) -> Tensor:
        if not self.in_place:  # the form that exported files have
            keys, values = (
                t[:, :, None].expand(-1, -1, 4, -1, -1).flatten(1, 2) for t in (keys, values)
            )
            return F.scaled_dot_product_attention(q, keys, values, visible)
        if q.shape[2] > 1:
            return F.scaled_dot_product_attention(q, keys, values, visible, enable_gqa=True)
        scores = torch.where(visible, q.view(1, 8, 4, 64) @ keys.mT * 0.125, -torch.inf)
        return (scores.softmax(-1) @ values).view_as(q)


def llama1b(first: int, count: int) -> Workload:
    names = [f"{kind}_{layer}" for layer in range(Llama1B.LAYERS) for kind in ("keys", "values")]
    inputs = {
        "tokens": torch.randint(128256, (1, count)),
        "positions": torch.arange(first, first + count),
    }
    inputs |= {f"past_{name}": torch.randn(1, 8, Llama1B.CONTEXT, 64) for name in names}
    return Workload(Llama1B(), inputs, ["output"] + [f"present_{name}" for name in names])


NETWORKS: Workloads = {
    "resnet50_b1": lambda: classifier("resnet50"),
    "resnet50_b32": lambda: classifier("resnet50", batch=32),
    "efficientnet_b0": lambda: classifier("efficientnet_b0"),
    "vit_b16": lambda: classifier("vit_base_patch16_224"),
    "bert_1x128": lambda: bert(1, 128),
    "bert_8x512": lambda: bert(8, 512),
    "whisper_base_encoder": whisper_base_encoder,
    "upscaler_720p": lambda: Workload(
        Upscaler(), {"frame": torch.rand(1, 3, 720, 1280)}, channels_last=True
    ),
    "sd15_unet": sd15_unet,
    "llama1b_decode": lambda: llama1b(512, 1),
    "llama1b_prefill": lambda: llama1b(0, 512),
}
