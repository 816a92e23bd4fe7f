"""The functional collectives of `torch.distributed`, which DTensor also comes down to."""

from typing import Any

from ...builder import Value
from .._call import Call, Lowering, Operand, lowers, refuse_if
from .._examples import Size
from .._ranks import group_named

_REDUCTIONS = {"avg": "mean", "max": "max", "min": "min", "product": "product", "sum": "sum"}


def _exchange(call: Call, op: str, x: Operand, group: Any, **attributes: Any) -> Value:
    call.builder.set_metadata("ranks_differ", "true")  # Each has traced a graph of its own.
    return call.add(op, x, domain="ingot", ranks=group_named(group).size(), **attributes)


def _reduction(op: Any) -> str:
    refuse_if(op not in list(_REDUCTIONS), "with this reduction")
    return _REDUCTIONS[op]


@lowers("_c10d_functional.all_reduce")
def all_reduce(call: Call, x: Operand, op: Any, group: Any, *_: Any) -> Value:
    return _exchange(call, "AllReduce", x, group, reduction=_reduction(op))


@lowers("_c10d_functional.all_gather_into_tensor")
def all_gather(call: Call, x: Operand, _size: int, group: Any, *_: Any) -> Value:
    rows = x if x.rank > 0 else Operand(call.unsqueeze(x, [0]), x.dtype, (1,))
    return _exchange(call, "AllGather", rows, group)


@lowers("_c10d_functional.reduce_scatter_tensor")
def reduce_scatter(call: Call, x: Operand, op: Any, _size: int, group: Any, *_: Any) -> Value:
    return _exchange(call, "ReduceScatter", x, group, reduction=_reduction(op))


def _for_each(lowering: Lowering) -> Lowering:
    return lambda call, tensors, *rest: [lowering(call, x, *rest) for x in tensors]


lowers("_c10d_functional.all_reduce_coalesced")(_for_each(all_reduce))
lowers("_c10d_functional.all_gather_into_tensor_coalesced")(_for_each(all_gather))
lowers("_c10d_functional.reduce_scatter_tensor_coalesced")(_for_each(reduce_scatter))


@lowers("_c10d_functional.broadcast")
def broadcast(call: Call, x: Operand, root: int, group: Any) -> Value:
    return _exchange(call, "Broadcast", x, group, root=root)


@lowers("_c10d_functional.all_to_all_single")
def all_to_all(
    call: Call, x: Operand, received: list[Size], sent: list[Size], group: Any, *_: Any
) -> Value:
    refuse_if(len({*received, *sent}) > 1, "with parts of different sizes")
    return _exchange(call, "AllToAll", x, group)


@lowers("_dtensor.shard_dim_alltoall")
def reshard(call: Call, x: Operand, joined: int, divided: int, group: Any) -> Value:
    return _exchange(call, "AllToAll", x, group, split_axis=divided, concat_axis=joined)


@lowers("_c10d_functional.wait_tensor")
def wait(call: Call, x: Operand) -> Value:
    return x.value


lowers("_c10d_functional.wait_tensors")(_for_each(wait))
