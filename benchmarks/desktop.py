"""More of what desktop apps ship: restoring, interpolating, segmenting and generating."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from workload import Call, Workload, Workloads, by_keyword


def conv(
    inputs: int, outputs: int, taps: int = 3, stride: int = 1, act: type = nn.LeakyReLU
) -> nn.Sequential:
    layer = nn.Conv2d(inputs, outputs, taps, stride, taps // 2)
    nn.init.kaiming_normal_(layer.weight, a=0.3)
    return nn.Sequential(layer, act())


class Dense(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.grow = nn.ModuleList(conv(64 + 32 * i, 32) for i in range(4))
        self.last = nn.Conv2d(192, 64, 3, padding=1)

    def forward(self, x: Tensor) -> Tensor:
        parts = [x]
        for layer in self.grow:
            parts.append(layer(torch.cat(parts, 1)))
        return x + 0.2 * self.last(torch.cat(parts, 1))


def esrgan() -> Workload:
    def up() -> nn.Module:
        return nn.Sequential(nn.Upsample(scale_factor=2), conv(64, 64))

    body = [nn.Conv2d(3, 64, 3, padding=1), *(Dense() for _ in range(18))]
    net = nn.Sequential(*body, up(), up(), nn.Conv2d(64, 3, 3, padding=1))
    return Workload(net, {"x": torch.rand(1, 3, 256, 256)}, channels_last=True)


class Interpolator(nn.Module):
    """Frame interpolation: flow from coarse to fine, with warps between."""

    def __init__(self) -> None:
        super().__init__()
        self.blocks = nn.ModuleList(
            nn.Sequential(
                conv(11, width // 2, stride=2),
                conv(width // 2, width, stride=2),
                *(conv(width, width) for _ in range(8)),
                nn.ConvTranspose2d(width, 20, 4, 2, 1),
                nn.PixelShuffle(2),
            )
            for width in (192, 128, 96, 64)
        )

    def forward(self, a: Tensor, b: Tensor) -> Tensor:
        height, width = a.shape[2:]
        axes = [torch.linspace(-1, 1, size, device=a.device) for size in (width, height)]
        grid = torch.stack(torch.meshgrid(*axes, indexing="xy"), -1)

        def warp(frame: Tensor, flow: Tensor) -> Tensor:
            places = grid + flow.float().permute(0, 2, 3, 1) / 500
            warped = F.grid_sample(frame.float(), places, "bilinear", "border", align_corners=True)
            return warped.to(frame.dtype)

        def scaled(x: Tensor, factor: float) -> Tensor:
            return F.interpolate(x, scale_factor=factor, mode="bilinear")

        state, warped = a.new_zeros(1, 5, height, width), [a, b]
        for block, scale in zip(self.blocks, (8.0, 4.0, 2.0, 1.0), strict=True):
            state = state + scaled(block(scaled(torch.cat([*warped, state], 1), 1 / scale)), scale)
            warped = [warp(a, state[:, :2]), warp(b, state[:, 2:4])]
        return torch.lerp(*warped, state[:, 4:].sigmoid())


def interpolator() -> Workload:
    model = Interpolator()
    frames = {name: torch.rand(1, 3, 1088, 1920) for name in "ab"}
    return Workload(model, frames, channels_last=True)


def swin2sr() -> Workload:
    from transformers import Swin2SRConfig, Swin2SRForImageSuperResolution

    picture = torch.rand(1, 3, 128, 128)
    config = Swin2SRConfig(depths=[6, 6], num_heads=[6, 6])
    return by_keyword(Swin2SRForImageSuperResolution(config), pixel_values=picture)


def sam_encoder() -> Workload:
    from transformers import SamVisionConfig, SamVisionModel

    picture = torch.rand(1, 3, 1024, 1024)
    return by_keyword(SamVisionModel(SamVisionConfig(initializer_range=0.02)), pixel_values=picture)


def t5_encoder() -> Workload:
    from transformers import T5Config, T5EncoderModel

    tokens = torch.randint(30000, (1, 256))
    return by_keyword(T5EncoderModel(T5Config()), input_ids=tokens)


def flux() -> Workload:
    from diffusers import FluxTransformer2DModel

    def spell_out(norm: nn.RMSNorm) -> None:
        """The exporter has no rule for the fused form."""

        def forward(x: Tensor) -> Tensor:
            scale = torch.rsqrt(x.float().pow(2).mean(-1, keepdim=True) + norm.eps)
            return (x.float() * scale).to(x.dtype) * norm.weight

        norm.forward = forward

    net = FluxTransformer2DModel(num_layers=1, num_single_layers=2)
    for module in net.modules():
        if isinstance(module, nn.RMSNorm):
            spell_out(module)
    inputs = {
        "x": torch.randn(1, 4096, 64),
        "text": torch.randn(1, 512, 4096),
        "pooled": torch.randn(1, 768),
        "time": torch.tensor([0.5]),
        "places": torch.cartesian_prod(torch.zeros(1), torch.arange(64.0), torch.arange(64.0)),
        "text_places": torch.zeros(512, 3),
    }
    return Workload(Call(net, lambda m, *values: m(*values, return_dict=False)[0]), inputs)


def vae_decoder() -> Workload:
    from diffusers.models.autoencoders.vae import Decoder

    model = Decoder(4, 3, ("UpDecoderBlock2D",) * 4, (128, 256, 512, 512), layers_per_block=2)
    return Workload(model, {"latent": torch.randn(1, 4, 64, 64)}, channels_last=True)


DESKTOP: Workloads = {
    "swin2sr_128": swin2sr,
    "interpolator_1080p": interpolator,
    "t5_encoder_256": t5_encoder,
    "flux_3_blocks": flux,
    "sam_encoder_1024": sam_encoder,
    "vae_decoder_512": vae_decoder,
    "esrgan_256": esrgan,
}
