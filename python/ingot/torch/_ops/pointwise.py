"""Operators on each element, with PyTorch's promotion of types."""

import functools
import math
from typing import Any

import numpy as np
import sympy
import torch

from ...builder import Value
from .._call import Call, Operand, lowers, refuse_if, widened


def _is_exact(number: Any, dtype: torch.dtype) -> bool:
    if isinstance(number, Operand):
        return number.dtype == dtype or number.rank > 0
    if isinstance(number, sympy.Basic) or abs(number) > 6e4:
        return False
    if dtype == torch.bfloat16:
        return int(np.float32(number).view(np.uint32)) % 2**16 == 0
    return bool(float(np.float16(number)) == number)


def _operands(call: Call, *operands: Any) -> list[Value]:
    """In the result's type, unless that would round a scalar, which PyTorch does not."""
    dtype = widened(call.dtype)
    if dtype != call.dtype != torch.bool and all(_is_exact(x, call.dtype) for x in operands):
        dtype = call.dtype
    return [call.cast(x, dtype) for x in operands]


def _common_type(*operands: Any) -> torch.dtype:
    def stand_in(x: Any) -> Any:
        if isinstance(x, Operand):
            return torch.empty((0,) * x.rank, dtype=x.dtype, device="meta")
        return (0 if x.is_integer else 0.0) if isinstance(x, sympy.Basic) else x

    return torch.result_type(*map(stand_in, operands))


def _as_it_is(op: str, call: Call, *operands: Any) -> Value:
    return call.add(op, *_operands(call, *operands))


def _round(op: str, call: Call, x: Operand) -> Value:
    return call.add(op, x) if x.dtype.is_floating_point else x.value


def _compare(op: str, call: Call, x: Any, y: Any) -> Value:
    dtype = _common_type(x, y)
    dtype = torch.uint8 if dtype == torch.bool else dtype
    return call.add(op, call.cast(x, dtype), call.cast(y, dtype))


def _logical(op: str, call: Call, *operands: Any) -> Value:
    return call.add(op, *(call.cast(x, torch.bool) for x in operands))


def _bitwise(op: str, call: Call, *operands: Any) -> Value:
    return call.add(op if call.dtype == torch.bool else f"Bitwise{op}", *map(call.cast, operands))


def _logarithm(base: int, call: Call, x: Operand) -> Value:
    return call.add("Log", call.cast(x, widened(call.dtype))) / math.log(base)


_SAME_NAME = (
    "abs acos acosh asin asinh atan atanh cos cosh erf exp expm1 log log1p mul neg reciprocal "
    "relu sigmoid sin sinh sqrt tan tanh"
)
for _lowering, _ops in {
    _as_it_is: {name: name.capitalize() for name in _SAME_NAME.split()}
    | {"maximum": "Max", "minimum": "Min", "remainder": "Mod"},
    _round: {"ceil": "Ceil", "floor": "Floor", "round.default": "Round"},
    _compare: {
        "eq": "Equal",
        "lt": "Less",
        "le": "LessOrEqual",
        "gt": "Greater",
        "ge": "GreaterOrEqual",
    },
    _logical: {f"logical_{op.lower()}": op for op in ("And", "Or", "Xor", "Not")},
    _bitwise: {f"bitwise_{op.lower()}": op for op in ("And", "Or", "Xor", "Not")},
}.items():
    lowers.update({name: functools.partial(_lowering, op) for name, op in _ops.items()})
lowers.update({f"log{base}": functools.partial(_logarithm, base) for base in (2, 10)})


@lowers("add")
def add(call: Call, x: Any, y: Any, alpha: Any) -> Value:
    x, y, factor = _operands(call, x, y, alpha)
    return call.add("Add", x, y if alpha == 1 else y * factor)


@lowers("sub")
def subtract(call: Call, x: Any, y: Any, alpha: Any) -> Value:
    x, y, factor = _operands(call, x, y, alpha)
    return call.add("Sub", x, y if alpha == 1 else y * factor)


@lowers("div")
def divide(call: Call, x: Any, y: Any, rounding: str | None = None) -> Value:
    x, y = _operands(call, x, y)
    if rounding is None or (rounding == "trunc" and not call.dtype.is_floating_point):
        return call.add("Div", x, y)
    if rounding == "trunc":
        return _towards_zero(call, x / y)
    # Taking the remainder off first leaves a whole quotient, whatever the division rounds.
    rest = call.add("Mod", x, y, fmod=1)
    is_negative = call.add("And", rest.astype(torch.bool), call.add("Xor", rest < 0, y < 0))
    quotient: Value = (x - rest) / y - call.add("CastLike", is_negative, x)
    if not call.dtype.is_floating_point:
        return quotient
    return call.add("Where", y.astype(torch.bool), call.add("Round", quotient), x / y)


@lowers("fmod")
def fmod(call: Call, x: Any, y: Any) -> Value:
    return call.add("Mod", *_operands(call, x, y), fmod=1)


def _towards_zero(call: Call, x: Value) -> Value:
    return call.add("Where", x < 0, call.add("Ceil", x), call.add("Floor", x))


@lowers("trunc")
def truncate(call: Call, x: Operand) -> Value:
    return _towards_zero(call, x.value) if x.dtype.is_floating_point else x.value


@lowers("pow")
def power(call: Call, x: Any, exponent: Any) -> Value:
    if isinstance(exponent, float) and exponent == 0.5:
        return _as_it_is("Sqrt", call, x)
    return _as_it_is("Pow", call, x, exponent)


@lowers("rsqrt")
def reciprocal_root(call: Call, x: Operand) -> Value:
    return 1 / call.add("Sqrt", call.cast(x, widened(call.dtype)))


@lowers("exp2")
def power_of_two(call: Call, x: Operand) -> Value:
    return call.add("Pow", call.cast(2), call.cast(x))


@lowers("sign")
def sign(call: Call, x: Operand) -> Value:
    value = call.cast(x, widened(x.dtype))
    return call.cast(value > 0, torch.int8) - call.cast(value < 0, torch.int8)


@lowers("atan2")
def angle(call: Call, y: Operand, x: Operand) -> Value:
    dtype = widened(call.dtype)
    rise, run = call.cast(y, dtype), call.cast(x, dtype)

    def is_negative(value: Value) -> Value:
        return call.add("Or", value < 0, 1 / value < 0)  # Minus zero is too.

    height, width = call.add("Abs", rise), call.add("Abs", run)
    ratio = call.add(
        "Where", call.add("Equal", height, width), call.add("Sign", height), height / width
    )
    first = call.add("Atan", ratio)
    upper = call.add("Where", is_negative(run), math.pi - first, first)
    return call.add("Where", is_negative(rise), -upper, upper)


@lowers("ne")
def differs(call: Call, x: Any, y: Any) -> Value:
    return call.add("Not", _compare("Equal", call, x, y))


@lowers("isnan")
def is_nan(call: Call, x: Operand) -> Value:
    return call.add("IsNaN", call.cast(x, x.dtype if x.dtype.is_floating_point else torch.float32))


@lowers("isinf")
def is_infinite(call: Call, x: Operand) -> Value:
    return call.add("IsInf", call.cast(x, x.dtype if x.dtype.is_floating_point else torch.float32))


@lowers("bitwise_left_shift", "__lshift__")
def shift_left(call: Call, x: Any, y: Any) -> Value:
    return call.add("BitShift", call.cast(x), call.cast(y), direction="LEFT")


@lowers("bitwise_right_shift", "__rshift__")
def shift_right(call: Call, x: Any, y: Any) -> Value:
    return call.add("BitShift", call.cast(x), call.cast(y), direction="RIGHT")


@lowers("where.self")
def where(call: Call, condition: Operand, x: Operand, y: Operand) -> Value:
    return call.add("Where", condition, call.cast(x), call.cast(y))


@lowers("clamp", "hardtanh")
def clamp(call: Call, x: Operand, low: Any, high: Any) -> Value:
    value = call.cast(x)
    for op, bound in (("Max", low), ("Min", high)):
        value = value if bound is None else call.add(op, value, call.cast(bound))
    return value


@lowers("gelu")
def gelu(call: Call, x: Operand, approximate: str) -> Value:
    return call.add("Gelu", x, approximate=approximate)


@lowers("silu")
def silu(call: Call, x: Operand) -> Value:
    return call.add("Mul", x, call.add("Sigmoid", x))


@lowers("leaky_relu")
def leaky_relu(call: Call, x: Operand, slope: Any) -> Value:
    value, factor = _operands(call, x, slope)
    return call.add("Where", value < 0, value * factor, value)


@lowers("elu")
def elu(call: Call, x: Operand, alpha: float, scale: float, input_scale: float) -> Value:
    value = call.cast(x, widened(x.dtype))
    below = call.add("Expm1", value * input_scale) * alpha
    return call.add("Where", value > 0, value, below) * scale


@lowers("native_dropout")
def dropout(call: Call, x: Operand, _: float, is_training: bool | None) -> list[Value | None]:
    refuse_if(is_training is not False, "in training: call the model's eval()")
    return [x.value, None]
