"""How PyTorch is to spell out the operators that Ingot has no lowering for."""

import functools
from typing import Any

import torch
from torch._decomp import get_decompositions
from torch.fx import Graph

from ._call import lowers
from ._examples import example_of
from ._ops import recurrent, resizing

# Those of core ATen, and a few others, that PyTorch can write in simpler ones.
_FURTHER = (
    "_adaptive_avg_pool2d _batch_norm_no_update _native_batch_norm_legit "
    "_native_batch_norm_legit_functional _upsample_nearest_exact1d _upsample_nearest_exact2d "
    "_upsample_nearest_exact3d adaptive_max_pool2d addmv erfc hypot linalg_vector_norm "
    "native_batch_norm upsample_bicubic2d upsample_bilinear2d upsample_linear1d upsample_nearest1d "
    "upsample_nearest2d upsample_nearest3d upsample_trilinear3d"
)


@functools.cache
def decompositions() -> dict[Any, Any]:
    table = torch.export.default_decompositions().materialize()
    table |= get_decompositions([getattr(torch.ops.aten, name) for name in _FURTHER.split()])
    return {operator: rule for operator, rule in table.items() if not _stays_whole(operator)}


def decompositions_for_export(graph: Graph) -> dict[Any, Any]:
    table = dict(decompositions())
    usual = torch.export.default_decompositions()
    for node in graph.nodes:  # DTensor knows only what such an operator is made of.
        if hasattr(example_of(node), "placements") and node.target in usual:
            table[node.target] = usual[node.target]
    for kind in recurrent.KINDS:
        layer = getattr(torch.ops.aten, kind).input
        table[layer] = recurrent.kept_whole(kind, table[layer])
    for name, mode in resizing.MODES.items():
        upsample = getattr(torch.ops.aten, name).vec
        table[upsample] = resizing.kept_whole(mode, table[upsample])
    table[torch.ops.aten.one_hot.default] = _one_hot
    return table


def _one_hot(labels: torch.Tensor, num_classes: int = -1) -> Any:
    """PyTorch's rule asserts that the labels are in range. Here a gather checks that."""
    if num_classes == -1:
        return NotImplemented
    classes = torch.arange(num_classes, device=labels.device)
    return (classes[labels.where(labels >= 0, num_classes)].unsqueeze(-1) == classes).long()


def _stays_whole(operator: Any) -> bool:
    """A lowering may not know the arguments of the other overloads, so PyTorch's rule is kept."""
    lowering = lowers.find(operator)
    return lowering is not None and operator._overloadname in ("default", "correction")
