"""Operators that read and write at positions held in tensors."""

import math
from typing import Any

import torch

from ...builder import Value
from .._call import Call, Operand, lowers, refuse_if
from .._examples import Shape, Size, inverse_of


def _from_front(call: Call, index: Operand, size: Size) -> Value:
    """For operators to which a negative index is out of range, where ONNX counts from the end."""
    places = call.cast(index, torch.int64)
    return call.add("Where", places < 0, call.sizes.value_of(size), places)


def _broadcast(shapes: list[Shape]) -> list[Size]:
    rank = max(map(len, shapes))
    columns = zip(*((1,) * (rank - len(shape)) + shape for shape in shapes), strict=True)
    return [next((size for size in column if size != 1), 1) for column in columns]


class _Selection:
    """What `x[indices]` picks. In Ingot's order, the indexed axes and their places come first."""

    def __init__(self, call: Call, x: Operand, indices: list[Operand | None]) -> None:
        self._call = call
        self.indices = [index for index in indices if index]
        refuse_if(any(index.dtype.itemsize == 1 for index in self.indices), "with a mask")
        self.axes = [axis for axis, index in enumerate(indices) if index]
        others = [axis for axis in range(x.rank) if axis not in self.axes]
        self.data_order = self.axes + others
        self.places_shape = _broadcast([index.shape for index in self.indices])
        self.shape = self.places_shape + [x.shape[axis] for axis in others]
        # PyTorch leaves the places where the indexed axes were, if those are neighbours.
        start = self.axes[0] if self.axes[-1] - self.axes[0] < len(self.axes) else 0
        count = len(self.places_shape)
        rest = list(range(count, len(self.shape)))
        self.result_order = [*rest[:start], *range(count), *rest[start:]]

    def tuples(self) -> Value:
        call = self._call
        columns = (call.expand(call.cast(x, torch.int64), self.places_shape) for x in self.indices)
        return call.add("Concat", *(call.unsqueeze(x, [-1]) for x in columns), axis=-1)


@lowers("index.Tensor", "_unsafe_index")
def index(call: Call, x: Operand, indices: list[Operand | None]) -> Value:
    picked = _Selection(call, x, indices)
    if len(picked.axes) == 1:
        return call.add("Gather", x, picked.indices[0], axis=picked.axes[0])
    rows = call.add("GatherND", call.transpose(x, picked.data_order), picked.tuples())
    return call.transpose(rows, picked.result_order)


def _put_along(
    call: Call, x: Operand, axis: int, places: Value, count: Size, updates: Value
) -> Value:
    """It scatters into `x` itself, so that a buffer which is updated in place is not copied."""
    shape = [*x.shape[:axis], count, *x.shape[axis + 1 :]]
    column = call.reshape(places, [count] + [1] * (x.rank - axis - 1))
    return call.add(
        "ScatterElements", x, call.expand(column, shape), call.reshape(updates, shape), axis=axis
    )


@lowers("index_put", "_unsafe_index_put")
def put(
    call: Call, x: Operand, indices: list[Operand | None], values: Operand, adds: bool
) -> Value:
    first = indices[0]
    if len(indices) == 1 and first and first.dtype == torch.bool and values.rank == 0 and not adds:
        mask = call.unsqueeze(first, range(first.rank, x.rank))
        return call.add("Where", mask, call.cast(values), x)
    picked = _Selection(call, x, indices)
    updates = call.expand(call.cast(values), (picked.shape[axis] for axis in picked.result_order))
    if len(picked.axes) == 1 and not adds:
        count = math.prod(picked.places_shape)
        return _put_along(call, x, picked.axes[0], picked.indices[0].value, count, updates)
    written = call.add(
        "ScatterND",
        call.transpose(x, picked.data_order),
        picked.tuples(),
        call.transpose(updates, inverse_of(picked.result_order)),
        reduction="add" if adds else "none",
    )
    return call.transpose(written, inverse_of(picked.data_order))


@lowers("slice_scatter")
def put_slice(
    call: Call, x: Operand, values: Operand, axis: int, start: Any, end: Any, step: Size
) -> Value:
    axis = x.axis(axis)
    if values.shape == x.shape:
        return values.value
    size, count = x.shape[axis], values.shape[axis]
    # A concat joins its neighbours' kernels. A scatter is better for a few entries of a cache.
    if step == 1 and isinstance(size, int) and isinstance(count, int) and 2 * count > size:
        before = call.slice(x, axis, 0, start or 0)
        after = call.slice(x, axis, size if end is None else end, size)
        return call.add("Concat", before, call.cast(values), after, axis=axis)
    places = call.slice(call.count(size), 0, start or 0, size if end is None else end, step)
    return _put_along(call, x, axis, places, count, call.cast(values))


@lowers("select_scatter")
def put_one(call: Call, x: Operand, values: Operand, axis: int, place: Size) -> Value:
    return _put_along(call, x, x.axis(axis), call.sizes.value_of(place), 1, call.cast(values))


@lowers("embedding")
def embed(call: Call, table: Operand, index: Operand, *_: Any) -> Value:
    return call.add("Gather", table, _from_front(call, index, table.shape[0]))


@lowers("index_select")
def take(call: Call, x: Operand, axis: int, index: Operand) -> Value:
    refuse_if(x.rank == 0, "on a scalar")
    places = call.reshape(_from_front(call, index, x.shape[axis]), [call.shape[axis]])
    return call.add("Gather", x, places, axis=axis)


@lowers("gather")
def gather(call: Call, x: Operand, axis: int, index: Operand, *_: Any) -> Value:
    refuse_if(x.rank == 0, "on a scalar")
    return call.add("GatherElements", x, _from_front(call, index, x.shape[axis]), axis=axis)


@lowers("scatter")
def scatter(
    call: Call, x: Operand, axis: int, index: Operand, values: Any, reduction: str = "none"
) -> Value:
    refuse_if(x.rank == 0, "on a scalar")
    updates = call.cast(values)
    if isinstance(values, Operand):
        for i, size in enumerate(index.shape):
            updates = updates if size == values.shape[i] else call.slice(updates, i, 0, size)
    else:
        updates = call.expand(updates, index.shape)
    places = _from_front(call, index, x.shape[axis])
    reduction = "mul" if reduction == "multiply" else reduction
    return call.add("ScatterElements", x, places, updates, axis=axis, reduction=reduction)


@lowers("scatter_add")
def scatter_add(call: Call, x: Operand, axis: int, index: Operand, values: Operand) -> Value:
    return scatter(call, x, axis, index, values, "add")


@lowers("scatter_reduce")
def scatter_reduce(
    call: Call,
    x: Operand,
    axis: int,
    index: Operand,
    values: Operand,
    kind: str,
    includes_self: bool,
) -> Value:
    refuse_if(not includes_self, "without include_self")
    reduction = {"sum": "add", "prod": "mul", "amax": "max", "amin": "min", "mean": "mean"}[kind]
    return scatter(call, x, axis, index, values, reduction)


@lowers("nonzero")
def nonzero(call: Call, x: Operand) -> Value:
    return call.transpose(call.add("NonZero", x), [1, 0])


@lowers("_local_scalar_dense")
def item(call: Call, x: Operand) -> Value:
    return call.reshape(x, [])
