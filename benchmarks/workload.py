"""What a workload is, and how to make one of a module or a function."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

from torch import Tensor, nn


@dataclass
class Workload:
    module: nn.Module
    inputs: dict[str, Tensor]
    outputs: list[str] = field(default_factory=lambda: ["output"])
    channels_last: bool = False  # the layout in which PyTorch runs it fastest
    needs_torchscript: bool = False  # the newer exporter unrolls it, or refuses it
    needs_host: bool = False  # PyTorch cannot record it as a CUDA graph


Workloads = dict[str, Callable[[], Workload]]


class Call(nn.Module):
    """A function of a module and the inputs."""

    def __init__(self, module: nn.Module, function: Callable[..., Tensor]) -> None:
        super().__init__()
        self.module, self.function = module, function

    def forward(self, *values: Tensor) -> Tensor:
        return self.function(self.module, *values)


def of_function(function: Callable[..., Tensor], **inputs: Tensor) -> Workload:
    return Workload(Call(nn.Identity(), lambda _, *values: function(*values)), inputs)


class FirstOutput(nn.Module):
    """Calls a Hugging Face model by keyword and keeps its first result."""

    def __init__(self, model: nn.Module, names: list[str]) -> None:
        super().__init__()
        self.model, self.names = model, names

    def forward(self, *values: Tensor) -> Tensor:
        return self.model(**dict(zip(self.names, values, strict=False)), return_dict=False)[0]


def by_keyword(model: nn.Module, channels_last: bool = False, **inputs: Tensor) -> Workload:
    return Workload(FirstOutput(model, list(inputs)), inputs, channels_last=channels_last)
