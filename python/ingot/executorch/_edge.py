"""ExecuTorch's edge dialect, read as the ATen that `ingot.torch` lowers."""

import contextlib
from collections.abc import Iterator
from typing import Any

import torch
from torch.fx import GraphModule

_aten = torch.ops.aten
# They also choose an order in memory, which within an engine is Ingot's to choose.
_OF_DIM_ORDER = {
    "_clone_dim_order": _aten.clone.default,
    "_empty_dim_order": _aten.empty.memory_format,
    "_to_dim_order_copy": _aten._to_copy.default,
}


def _aten_form(target: Any) -> Any:
    """The dialect has no views, but a `permute_copy` for each `permute`."""
    operator = getattr(target, "_op", None)
    if not isinstance(operator, torch._ops.OpOverload):
        return target
    if torch.Tag.view_copy in operator.tags:
        view = getattr(_aten, operator._opname.removesuffix("_copy"), None)
        return getattr(view, operator._overloadname, operator)
    return _OF_DIM_ORDER.get(operator._opname, operator)


@contextlib.contextmanager
def as_aten(module: GraphModule) -> Iterator[None]:
    """Its nodes, and those of its branches, have ATen's operators meanwhile."""
    graphs = [x.graph for x in module.modules() if isinstance(x, GraphModule)]
    targets = {x: x.target for graph in graphs for x in graph.nodes if x.op == "call_function"}
    for node, target in targets.items():
        node.target = _aten_form(target)
    try:
        yield
    finally:
        for node, target in targets.items():
            node.target = target
