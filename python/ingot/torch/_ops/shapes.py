"""Operators that make, convert, cut and rearrange tensors."""

from typing import Any

import numpy as np
import torch

from ..._types import code_of
from ...builder import Value
from .._call import Call, Operand, lowers, refuse_if, widened
from .._examples import Size, inverse_of


@lowers("alias", "clone", "detach", "lift_fresh_copy", "_to_copy", "prims.convert_element_type")
def copy(call: Call, x: Operand, *_: Any) -> Value:
    return x.value


@lowers("copy")
def overwrite(call: Call, _: Operand, source: Operand, *__: Any) -> Value:
    return call.reshape(call.expand(source, call.shape), call.shape)


@lowers("scalar_tensor")
def scalar(call: Call, number: Any, *_: Any) -> Value:
    return call.cast(number)


@lowers("full", "full_like", "fill")
def fill(call: Call, _: Any, number: Any, *__: Any) -> Value:
    return call.expand(call.cast(number), call.shape)


@lowers("empty", "empty_permuted", "empty_strided")
def empty(call: Call, *_: Any) -> Value:
    return fill(call, None, 0)


@lowers("arange.start_step")
def count(call: Call, start: Any, _: Any, step: Any, *__: Any) -> Value:
    dtype = widened(call.dtype)
    places = call.cast(call.count(call.shape[0]), dtype)
    return places * call.cast(step, dtype) + call.cast(start, dtype)


@lowers("prims.iota")
def iota(call: Call, _: Size, start: Size, step: Size, *__: Any) -> Value:
    return count(call, start, None, step)


@lowers("view.default", "_unsafe_view", "squeeze", "unsqueeze", "prims.squeeze")
def reshape(call: Call, x: Operand, *_: Any) -> Value:
    return call.reshape(x, call.shape)


@lowers("view.dtype")
def reinterpret(call: Call, x: Operand, dtype: torch.dtype) -> Value:
    refuse_if(dtype.itemsize != x.dtype.itemsize, "between types of different sizes")
    return call.add("BitCast", x, to=code_of(dtype))


@lowers("permute")
def permute(call: Call, x: Operand, order: list[int]) -> Value:
    moved = [x.axis(axis) for axis in order if x.shape[axis] != 1]
    if moved == sorted(moved):  # As einsum's often are, which would hide attention.
        return call.reshape(x, call.shape)
    return call.transpose(x, map(x.axis, order))


@lowers("expand")
def expand(call: Call, x: Operand, *_: Any) -> Value:
    # Sizes that stay are given as 1, which spares the builder a proof that they are equal.
    old = (None,) * (len(call.shape) - x.rank) + x.shape
    return call.expand(x, (1 if a == b else b for a, b in zip(old, call.shape, strict=True)))


@lowers("prims.broadcast_in_dim")
def broadcast(call: Call, x: Operand, shape: list[Size], axes: list[int]) -> Value:
    return call.expand(call.unsqueeze(x, (i for i in range(len(shape)) if i not in axes)), shape)


@lowers("repeat")
def repeat(call: Call, x: Operand, counts: list[Size]) -> Value:
    return call.add(
        "Tile", call.unsqueeze(x, range(len(counts) - x.rank)), call.sizes.list_of(counts)
    )


@lowers("slice.Tensor")
def cut(call: Call, x: Operand, axis: int, start: Any, end: Any, step: Size) -> Value:
    return call.slice(x, axis, start or 0, np.iinfo(np.int64).max if end is None else end, step)


@lowers("select.int")
def select(call: Call, x: Operand, axis: int, place: Size) -> Value:
    return call.add("Gather", x, call.sizes.value_of(place), axis=axis)


@lowers("split_with_sizes")
def split(call: Call, x: Operand, sizes: list[Size], axis: int) -> list[Value]:
    return call.add_many(len(sizes), "Split", x, call.sizes.list_of(sizes), axis=axis)


@lowers("flip")
def flip(call: Call, x: Operand, axes: list[int]) -> Value:
    value = x.value
    for axis in axes if x.rank > 0 else []:
        value = call.slice(value, axis, -1, -np.iinfo(np.int64).max, -1)
    return value


@lowers("cat")
def concatenate(call: Call, parts: list[Operand], axis: int) -> Value:
    # An empty list may stand among tensors of any rank.
    return call.add(
        "Concat", *(call.cast(x) for x in parts if x.rank == len(call.shape)), axis=axis
    )


@lowers("constant_pad_nd")
def pad(call: Call, x: Operand, pads: list[Size], number: Any) -> Value:
    axes = np.arange(-1, -1 - len(pads) // 2, -1)
    return call.add("Pad", x, call.sizes.list_of(pads[::2] + pads[1::2]), call.cast(number), axes)


class _Diagonal:
    """Its places in `flat`, whose last axis holds the matrices of `x`."""

    def __init__(self, call: Call, x: Operand, length: Size, offset: int, *axes: int) -> None:
        rows, columns = map(x.axis, axes)
        self.order = [axis for axis in range(x.rank) if axis not in (rows, columns)] + [
            rows,
            columns,
        ]
        self.shape = *leading, height, width = [x.shape[axis] for axis in self.order]
        self.flat = call.reshape(call.transpose(x, self.order), [*leading, height * width])
        first = call.sizes.value_of(offset if offset >= 0 else -offset * width)
        self.places = call.count(length) * call.sizes.value_of(width + 1) + first


@lowers("diagonal")
def diagonal(call: Call, x: Operand, offset: int, *axes: int) -> Value:
    line = _Diagonal(call, x, call.shape[-1], offset, *axes)
    return call.add("Gather", line.flat, line.places, axis=-1)


@lowers("diagonal_scatter")
def put_diagonal(call: Call, x: Operand, values: Operand, offset: int, *axes: int) -> Value:
    line = _Diagonal(call, x, values.shape[-1], offset, *axes)
    places = call.expand(line.places, values.shape)
    flat = call.add("ScatterElements", line.flat, places, call.cast(values), axis=-1)
    return call.transpose(call.reshape(flat, line.shape), inverse_of(line.order))


@lowers("unfold")
def windows(call: Call, x: Operand, axis: int, size: int, step: int) -> Value:
    refuse_if(x.rank == 0, "on a scalar")
    axis = x.axis(axis)
    places = call.unsqueeze(call.count(call.shape[axis]) * step, [1]) + call.count(size)
    order = [*range(axis + 1), *range(axis + 2, x.rank + 1), axis + 1]
    return call.transpose(call.add("Gather", x, places, axis=axis), order)
