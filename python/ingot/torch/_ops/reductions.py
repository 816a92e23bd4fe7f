"""Operators that combine, or sort, the elements along axes."""

import functools
import math
from typing import Any

import torch

from ...builder import Value
from .._call import Call, Operand, lowers, refuse_if, widened
from .._examples import Size

_MOST_BINS = 1024  # Each reads every element.


def _axes(x: Operand, axes: Any) -> list[int]:
    """No axis at all, in whatever form, stands for every one."""
    listed = [axes] if isinstance(axes, int) else axes if isinstance(axes, list) else []
    return [x.axis(axis) for axis in listed or range(x.rank)][: x.rank]


def _over(op: str, call: Call, value: Value, axes: list[int]) -> Value:
    return call.add(op, value, axes, keepdims=1) if axes else value


def _reduce(op: str, call: Call, x: Operand, axes: Any = None, *_: Any) -> Value:
    value = call.cast(x) if call.dtype != torch.bool else call.cast(call.cast(x), torch.int32)
    return call.reshape(_over(op, call, value, _axes(x, axes)), call.shape)


for _name, _op in {
    "sum": "Sum",
    "prims.sum": "Sum",
    "mean": "Mean",
    "prod": "Prod",
    "amax": "Max",
    "amin": "Min",
    "max.default": "Max",
    "min.default": "Min",
}.items():
    lowers[_name] = functools.partial(_reduce, f"Reduce{_op}")


@lowers("any")
def holds_anywhere(call: Call, x: Operand, axes: Any = None, *_: Any) -> Value:
    flags = call.cast(call.cast(x, torch.bool), torch.uint8)
    return call.reshape(
        _over("ReduceMax", call, flags, [] if axes == [] else _axes(x, axes)), call.shape
    )


def _place(op: str, call: Call, x: Operand, axis: int | None, *_: Any) -> Value:
    value = call.cast(x, widened(x.dtype))
    if axis is None or x.rank == 0:
        value, axis = call.reshape(value, [math.prod(x.shape)]), 0
    return call.reshape(call.add(f"Arg{op}", value, axis=axis), call.shape)


def _extreme(op: str, call: Call, x: Operand, axis: int, *_: Any) -> list[Value]:
    return [_reduce(f"Reduce{op}", call, x, axis), _place(op, call, x, axis)]


def _along(op: str, call: Call, x: Operand, axis: int, *_: Any) -> Value:
    value = call.cast(x) if x.rank > 0 else call.reshape(call.cast(x), [1])
    result = call.add(op, value, axis) if op.startswith("Cum") else call.add(op, value, axis=axis)
    return result if x.rank > 0 else call.reshape(result, [])


for _op in ("Max", "Min"):
    lowers[f"arg{_op.lower()}"] = functools.partial(_place, _op)
    lowers[f"{_op.lower()}.dim"] = functools.partial(_extreme, _op)
for _name, _op in {
    "cumsum": "CumSum",
    "cumprod": "CumProd",
    "_softmax": "Softmax",
    "_log_softmax": "LogSoftmax",
}.items():
    lowers[_name] = functools.partial(_along, _op)


@lowers("var_mean.correction")
def variance_and_mean(call: Call, x: Operand, axes: Any, correction: Any, *_: Any) -> list[Value]:
    axes = _axes(x, axes)
    dtype = widened(call.dtype)
    value = call.cast(x, dtype)
    mean = _over("ReduceMean", call, value, axes)
    deviation = value - mean
    variance = _over("ReduceMean", call, deviation * deviation, axes)
    if correction != 0:
        count = call.cast(math.prod(x.shape[axis] for axis in axes), dtype)
        freedom = count - (1 if correction is None else correction)
        variance = variance * (count / call.add("Relu", freedom))
    return [call.reshape(variance, call.shape), call.reshape(mean, call.shape)]


@lowers("var.correction", "prims.var")
def variance(call: Call, x: Operand, axes: Any, correction: Any, *_: Any) -> Value:
    return variance_and_mean(call, x, axes, correction)[0]


@lowers("histc")
def histogram(call: Call, x: Operand, bins: int, low: Any, high: Any) -> Value:
    refuse_if(low == high, "without a range")
    refuse_if(bins > _MOST_BINS, f"with over {_MOST_BINS} bins")
    dtype = widened(x.dtype) if x.dtype.is_floating_point else torch.float64
    values = call.add("Reshape", call.cast(x, dtype), [1, -1])
    start, end = call.cast(low, dtype), call.cast(high, dtype)
    place = call.add("Floor", (values - start) * bins / (end - start))
    own = call.add("Min", place, call.cast(bins - 1, dtype))
    is_own = call.add("Equal", own, call.unsqueeze(call.cast(call.count(bins), dtype), [1]))
    is_counted = call.add("And", is_own, values <= end)
    return call.add("ReduceSum", is_counted.astype("int64"), [1], keepdims=0)


@lowers("topk")
def top(call: Call, x: Operand, count: Size, axis: int, largest: bool, *_: Any) -> list[Value]:
    value = call.cast(x, torch.uint8 if x.dtype == torch.bool else x.dtype)
    return call.add_many(2, "TopK", value, call.sizes.list_of([count]), axis=axis, largest=largest)


@lowers("sort")
def sort(call: Call, x: Operand, *arguments: Any) -> list[Value]:
    *_, axis, is_descending = arguments  # It is always stable.
    return top(call, x, x.shape[axis], axis, is_descending) if x.rank else [x.value, call.cast(0)]
