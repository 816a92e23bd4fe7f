"""Times a small model while a large one keeps the same GPU busy, for each way of sharing it.

Prints a Markdown table. The neighbour's latency is the wall clock's, with a wait after each call.
"""

import time
from typing import Any

import numpy as np
import torch
from torch import nn

import ingot
import ingot.torch

CALLS = 3000
# The options of the large model's runtime, and those of its neighbour's.
WAYS: list[tuple[dict[str, Any], dict[str, Any]]] = [
    ({}, {}),
    ({}, {"priority": 5}),
    ({"longest_kernel_ms": 0.1}, {"priority": 5}),
    ({"sms": 32}, {"sms": 64}),
]


class Tenant:
    """A model with a stream of its own."""

    def __init__(self, engine: ingot.Engine, x: torch.Tensor, options: dict[str, Any]) -> None:
        self.stream, self.x = torch.cuda.Stream(priority=-options.get("priority", 0)), x
        model = ingot.load(engine, device="cuda", **options)
        self.context = model.context(self.stream.cuda_stream, specialize="eager")
        for _ in range(3):
            self.start().synchronize()

    def start(self) -> Any:
        with torch.cuda.stream(self.stream):
            self.context(self.x)
        return self.stream.record_event()

    def seconds(self) -> float:
        began = time.perf_counter()
        self.start().synchronize()
        return time.perf_counter() - began


def latency_beside(neighbour: Tenant, large: Tenant | None) -> float:
    """Its 99th percentile, in µs. The large model always has work waiting."""
    times, ends = [], list[Any]()
    for _ in range(CALLS):
        ends = [end for end in ends if not end.query()]
        while large and len(ends) < 3:
            ends.append(large.start())
        times.append(neighbour.seconds())
    torch.cuda.synchronize()
    return 1e6 * float(np.percentile(times, 99))


def convolutions(channels: int, height: int, width: int) -> tuple[ingot.Engine, torch.Tensor]:
    layers = [
        nn.Sequential(nn.Conv2d(channels, channels, 3, padding=1), nn.ReLU()) for _ in range(8)
    ]
    x = torch.randn(1, channels, height, width, device="cuda").half()
    return ingot.torch.export(nn.Sequential(*layers).cuda().half(), x), x


def main() -> None:
    heavy, light = convolutions(128, 1080, 1920), convolutions(64, 256, 256)
    print("| Large model | Neighbour | Large alone, ms | Neighbour alone, µs | Beside |")
    print("|---|---|--:|--:|--:|")
    for ways in WAYS:
        large, neighbour = Tenant(*heavy, ways[0]), Tenant(*light, ways[1])
        names = (" ".join(f"`{key}={value}`" for key, value in x.items()) for x in ways)
        print(
            f"| {' | '.join(names)} | {1e3 * min(large.seconds() for _ in range(5)):.1f} "
            f"| {latency_beside(neighbour, None):.0f} | {latency_beside(neighbour, large):.0f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
