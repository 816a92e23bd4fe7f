"""Kinds of network that break when all of them is cast to float16. Their weights are seeded."""

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

TOLERANCE = 1e-2


def conv(inputs, outputs, size=3, **options):
    return nn.Conv2d(inputs, outputs, size, padding=size // 2, **options)


def resized(x, like):
    return functional.interpolate(x, like.shape[2:], mode="bilinear")


class Warping(nn.Module):
    """Guesses the flow between two frames at a quarter of their size, and warps one by it."""

    def __init__(self):
        super().__init__()
        self.flow = nn.Sequential(
            conv(6, 32, stride=2), nn.PReLU(32), conv(32, 64, stride=2), nn.PReLU(64), conv(64, 2)
        )

    def forward(self, first, second):
        flow = 20 * resized(self.flow(torch.cat([first, second], 1)), first)
        height, width = first.shape[2:]
        x = torch.arange(width) + flow[:, 0] + 0.5
        y = torch.arange(height)[:, None] + flow[:, 1] + 0.5
        grid = torch.stack([2 * x / width - 1, 2 * y / height - 1], -1)
        return functional.grid_sample(first, grid, padding_mode="border", align_corners=False)


def channel_norm(x):
    centered = x - x.mean(1, keepdim=True)
    return centered / (centered.pow(2).mean(1, keepdim=True) + 1e-6).sqrt()


class Restoring(nn.Module):
    """Gated blocks behind spelled-out norms, on features near 1,000."""

    def __init__(self):
        super().__init__()
        self.first, self.last = conv(3, 32), conv(32, 3)
        self.blocks = nn.ModuleList(
            nn.ModuleList(
                [conv(32, 64, 1), conv(64, 64, groups=64), conv(32, 32, 1), conv(32, 32, 1)]
            )
            for _ in range(8)
        )

    def forward(self, picture):
        x = 1000 * self.first(picture)
        for widen, mix, attend, narrow in self.blocks:
            gated = torch.mul(*mix(widen(channel_norm(x))).chunk(2, 1))
            x = x + 1000 * narrow(gated * attend(gated.mean((2, 3), keepdim=True)))
        return self.last(channel_norm(x))


class Matting(nn.Module):
    """A convolutional GRU on a small copy of each frame, and a guided filter to enlarge it."""

    def __init__(self):
        super().__init__()
        self.encode = nn.Sequential(conv(3, 16, stride=2), nn.Hardswish(), conv(16, 32), nn.ReLU())
        self.gates, self.propose, self.decode = conv(64, 64), conv(64, 32), conv(32, 1, 1)

    def forward(self, frame, state):
        small = functional.interpolate(frame, scale_factor=0.25, mode="bilinear")
        x = 10 * self.encode(small)
        state = state.expand_as(x)
        reset, update = self.gates(torch.cat([x, state], 1)).sigmoid().chunk(2, 1)
        state = (1 - update) * state + update * self.propose(
            torch.cat([x, reset * state], 1)
        ).tanh()
        matte = resized((10 * self.decode(state)).sigmoid(), small)

        def box(y):
            return functional.avg_pool2d(y, 3, 1, 1, count_include_pad=False)

        guide = small.mean(1, keepdim=True)
        slope = (box(guide * matte) - box(guide) * box(matte)) / (
            box(guide**2) - box(guide) ** 2 + 1e-4
        )
        offset = box(matte) - slope * box(guide)
        return resized(slope, frame) * frame.mean(1, keepdim=True) + resized(offset, frame), state


def frame(height, width, time=0):
    """Moving waves, with detail at every pixel."""
    y, x = np.mgrid[:height, :width]
    waves = [np.sin((x + 3 * time) / period) * np.cos(y / period) for period in (1.5, 9, 70)]
    return np.float32([waves]) / 2 + 0.5


@pytest.fixture
def compare(ingot):
    """Builds a network in both precisions, and gives what runs them."""

    def build(kind, inputs, **options):
        torch.manual_seed(0)
        arguments = tuple(map(torch.tensor, inputs.values()))
        file = ingot.folder / "model.onnx"
        torch.onnx.export(
            kind().eval(), arguments, file, input_names=[*inputs], dynamo=False, **options
        )
        ingot("build", file, "-o", "single")
        ingot("build", file, "-o", "half", "--precision=fp16")
        assert "float16" in {weight["type"] for weight in ingot("inspect", "half")["weights"]}
        return run

    def run(single_inputs, half_inputs):
        single, half = (
            ingot.run("single", single_inputs, "--no-tf32"),
            ingot.run("half", half_inputs),
        )
        errors = [
            np.linalg.norm(a - b) / np.linalg.norm(b) for a, b in zip(half, single, strict=True)
        ]
        print(" ".join(f"{error:.1e}" for error in errors))
        assert np.max(errors) <= TOLERANCE
        return single, half

    return build


def test_warping_a_4k_frame(compare):
    inputs = {"first": frame(2160, 3840), "second": frame(2160, 3840, 1)}
    compare(Warping, inputs)(inputs, inputs)


def test_restoring(compare):
    inputs = {"picture": frame(720, 1280)}
    compare(Restoring, inputs)(inputs, inputs)


def test_matting_with_its_own_state(compare):
    single = half = {"frame": frame(1080, 1920), "state": np.zeros((1, 1, 1, 1), np.float32)}
    run = compare(Matting, single, dynamic_axes={"state": [1, 2, 3]})
    for time in range(1, 9):
        single, half = (
            {"frame": frame(1080, 1920, time), "state": state} for _, state in run(single, half)
        )
