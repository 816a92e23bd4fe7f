"""Work that is no product: suppression, sorting, Fourier transforms and recurrence."""

from dataclasses import replace

import torch
from desktop import conv
from torch import Tensor, nn
from workload import Call, Workload, Workloads, of_function


def suppression(count: int) -> Workload:
    from torchvision.ops import nms

    def suppress(boxes: Tensor, scores: Tensor) -> Tensor:
        corner, size = boxes.float()[:, :2] * 600, 60 + boxes.float()[:, 2:] * 140
        return nms(torch.cat([corner, corner + size], 1), scores.float(), 0.45).float().sum()[None]

    work = of_function(suppress, boxes=torch.rand(count, 4), scores=torch.randperm(count) / 2048)
    return replace(work, needs_torchscript=True, needs_host=True)


def spectrogram(x: Tensor) -> Tensor:
    window = torch.ones(400, device=x.device)
    return torch.view_as_real(torch.stft(x.float(), 400, 160, window=window, return_complex=True))


def spectrum(x: Tensor) -> Tensor:
    return torch.view_as_real(torch.fft.fft(torch.view_as_complex(x.float())))


class Fourier(nn.Module):
    """An inpainter's block: a convolution of the image, and one of its spectrum."""

    def __init__(self) -> None:
        super().__init__()
        self.near, self.spectral = conv(192, 192, act=nn.ReLU), conv(384, 384, 1, act=nn.ReLU)

    def forward(self, x: Tensor) -> Tensor:
        bins = torch.view_as_real(torch.fft.rfft2(x.float(), norm="ortho"))
        mixed = self.spectral(bins.permute(0, 1, 4, 2, 3).flatten(1, 2).to(x.dtype)).float()
        bins = mixed.unflatten(1, (-1, 2)).permute(0, 1, 3, 4, 2).contiguous()
        far = torch.fft.irfft2(torch.view_as_complex(bins), s=x.shape[2:], norm="ortho")
        return 0.5 * (self.near(x) + far.to(x.dtype))


def inpainter() -> Workload:
    net = nn.Sequential(*(Fourier() for _ in range(4)))
    return Workload(net, {"x": torch.randn(1, 192, 64, 64)})


def recurrent(layer: type, batch: int) -> Workload:
    net = Call(layer(512, 256, 2, bidirectional=True), lambda m, x: m(x)[0])
    return Workload(net, {"x": torch.randn(300, batch, 512)}, needs_torchscript=True)


ALGORITHMS: Workloads = {
    "nms_2000": lambda: suppression(2000),
    "top50_of_128k": lambda: of_function(lambda x: x.topk(50)[0], x=torch.randn(1, 128256)),
    "stft_30s": lambda: of_function(spectrogram, x=torch.randn(1, 480000)),
    "inpainter_fft": inpainter,
    "bilstm_300": lambda: recurrent(nn.LSTM, 1),
    "bigru_300": lambda: recurrent(nn.GRU, 1),
    "bilstm_300_b16": lambda: recurrent(nn.LSTM, 16),
    "top50_of_128k_b16": lambda: of_function(lambda x: x.topk(50)[0], x=torch.randn(16, 128256)),
    "sort_4096x1000": lambda: of_function(lambda x: x.sort()[0], x=torch.randn(4096, 1000)),
    "fft_512x1009": lambda: of_function(spectrum, x=torch.randn(512, 1009, 2)),
}
