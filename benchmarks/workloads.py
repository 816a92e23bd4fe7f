"""The models that Ingot's speed is measured on: public architectures at full size, seeded weights.

Nothing is downloaded, so the same definitions work on a machine with no network.
"""

from collections.abc import Callable

import torch
from algorithms import ALGORITHMS
from desktop import DESKTOP
from networks import NETWORKS
from torch import Tensor, nn
from workload import Workload

WORKLOADS = NETWORKS | DESKTOP | ALGORITHMS


def load(name: str) -> Workload:
    return with_seeded_weights(WORKLOADS[name])


def with_seeded_weights(make: Callable[[], Workload]) -> Workload:
    """The workload in fp32 on the CPU, every value exactly representable in fp16."""
    torch.manual_seed(0)
    workload = make()
    module = workload.module.requires_grad_(False)
    for parameter in module.parameters():  # zero biases and unit scales would hide dropped terms
        if parameter.dim() == 1:
            parameter += 0.05 * torch.randn_like(parameter)
    if norms := [m for m in module.modules() if isinstance(m, nn.BatchNorm2d)]:
        for norm in norms:  # real statistics keep the activations in fp16's range
            norm.momentum = 1.0
        module.train()(*(torch.randn(8, *t.shape[1:]) for t in workload.inputs.values()))
    module.eval().half().float()
    workload.inputs = {
        k: t.half().float() if t.is_floating_point() else t for k, t in workload.inputs.items()
    }
    return workload


def on(workload: Workload, device: str, dtype: torch.dtype) -> tuple[nn.Module, list[Tensor]]:
    """Moves the module, and returns it with copies of the inputs."""
    inputs = [
        t.to(device, dtype if t.is_floating_point() else t.dtype, copy=True)
        for t in workload.inputs.values()
    ]
    return workload.module.to(device, dtype), inputs


def first(result: Tensor | tuple[Tensor, ...]) -> Tensor:
    return result[0] if isinstance(result, tuple) else result
