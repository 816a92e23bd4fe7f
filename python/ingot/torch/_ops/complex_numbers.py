"""Operators on complex tensors, which are kept as their real and imaginary parts."""

import functools
import math
from typing import Any

import torch

from ...builder import Value
from .._call import Call, Complex, Operand, lowers, lowers_complex, refuse_if
from .._examples import Shape
from .pointwise import angle

# They do to each part what they would do to a real tensor.
_LINEAR = (
    "_to_copy _unsafe_view add alias cat clone constant_pad_nd copy cumsum detach diagonal empty "
    "expand fill flip full full_like gather index index_put index_select lift_fresh_copy mean neg "
    "permute prims.convert_element_type repeat scalar_tensor select select_scatter slice "
    "slice_scatter split_with_sizes squeeze sub sum unsqueeze view.default where.self"
)
_ELEMENTS = {"self", "other", "tensors", "src", "values", "value", "fill_value", "s", "a"}

Parts = tuple[Value, Value]


def _part(call: Call, x: Any, which: int) -> Any:
    if isinstance(x, Complex):
        return x[which]
    if isinstance(x, list):
        return [_part(call, item, which) for item in x]
    if isinstance(x, complex):
        return (x.real, x.imag)[which]
    if isinstance(x, Operand) and which == 1:
        return Operand(call.expand(call.cast(0, x.dtype), x.shape), x.dtype, x.shape)
    return 0 if which == 1 else x


def _partwise(operator: Any, call: Call, *arguments: Any) -> Any:
    lowering = lowers.find(operator)
    assert lowering is not None
    names = [parameter.name for parameter in operator._schema.arguments]
    refuse_if(
        any(
            isinstance(x, complex)
            for n, x in zip(names, arguments, strict=True)
            if n not in _ELEMENTS
        ),
        "with a complex factor",
    )
    real, imag = (
        lowering(
            call,
            *(
                _part(call, x, which) if name in _ELEMENTS else x
                for name, x in zip(names, arguments, strict=True)
            ),
        )
        for which in (0, 1)
    )
    return list(zip(real, imag, strict=True)) if isinstance(real, list) else (real, imag)


def find(operator: Any) -> Any:
    """A complex result is a tuple of two Values."""
    name = str(operator).removeprefix("aten.")
    if {name, name.rpartition(".")[0]} & set(_LINEAR.split()):
        return functools.partial(_partwise, operator)
    return lowers_complex.find(operator)


def _parts(call: Call, x: Any) -> Parts:
    return call.cast(_part(call, x, 0)), call.cast(_part(call, x, 1))


def join(call: Call, parts: Parts) -> Value:
    """With a last axis of two."""
    return call.add("Concat", *(call.unsqueeze(part, [-1]) for part in parts), axis=-1)


def split(call: Call, pairs: Operand | Value) -> Parts:
    return call.add("Gather", pairs, 0, axis=-1), call.add("Gather", pairs, 1, axis=-1)


lowers_complex["view_as_complex"] = split


@lowers_complex("view_as_real")
def as_real(call: Call, z: Complex) -> Value:
    return join(call, _parts(call, z))


@lowers_complex("complex")
def of_parts(call: Call, real: Operand, imag: Operand) -> Parts:
    return call.expand(real, call.shape), call.expand(imag, call.shape)


@lowers_complex("polar")
def polar(call: Call, length: Operand, turn: Operand) -> Parts:
    return length.value * call.add("Cos", turn), length.value * call.add("Sin", turn)


@lowers_complex("_conj", "_conj_physical", "conj_physical")
def conjugate(call: Call, z: Complex) -> Parts:
    return z.real.value, -z.imag.value


def _product(op: str, call: Call, x: Any, y: Any) -> Parts:
    (a, b), (c, d) = _parts(call, x), _parts(call, y)
    return call.add(op, a, c) - call.add(op, b, d), call.add(op, a, d) + call.add(op, b, c)


lowers_complex["mul"] = functools.partial(_product, "Mul")
lowers_complex("mm", "bmm", "matmul")(functools.partial(_product, "MatMul"))


def _scaled(call: Call, z: Any) -> tuple[Value, Value, Value]:
    """The parts over a scale, and that scale, so that their squares do not overflow."""
    a, b = _parts(call, z)
    largest = call.add("Max", call.add("Abs", a), call.add("Abs", b))
    limits = torch.finfo(call.dtype)
    scale = call.add("Clip", largest, call.cast(limits.tiny), call.cast(limits.max))
    return a / scale, b / scale, scale


@lowers_complex("div.Tensor", "div.Scalar")
def divide(call: Call, x: Any, y: Any) -> Parts:
    a, b = _parts(call, x)
    c, d, scale = _scaled(call, y)
    divisor = (c * c + d * d) * scale
    return (a * c + b * d) / divisor, (b * c - a * d) / divisor


@lowers_complex("reciprocal")
def reciprocal(call: Call, z: Complex) -> Parts:
    return divide(call, 1, z)


@lowers_complex("abs")
def magnitude(call: Call, z: Complex) -> Value:
    a, b, scale = _scaled(call, z)
    return call.add("Sqrt", a * a + b * b) * scale


@lowers_complex("angle")
def argument(call: Call, z: Complex) -> Value:
    return angle(call, z.imag, z.real)


@lowers_complex("exp")
def exponential(call: Call, z: Complex) -> Parts:
    length = call.add("Exp", z.real)
    return length * call.add("Cos", z.imag), length * call.add("Sin", z.imag)


def _transform(call: Call, pairs: Value, axes: list[int], is_inverse: bool) -> Value:
    for axis in axes:
        pairs = call.add("DFT", pairs, None, axis, inverse=is_inverse)
    return pairs


def _normalized(call: Call, x: Value, shape: Shape, axes: list[int], power: float) -> Value:
    """Times that power of the number of points. PyTorch gives a divisor's power, in halves."""
    points = call.cast(math.prod(shape[axis] for axis in axes))
    return x * call.add("Pow", points, call.cast(power)) if power != 0 else x


@lowers_complex("_fft_c2c")
def transform(call: Call, z: Complex, axes: list[int], halves: int, is_forward: bool) -> Parts:
    pairs = _transform(call, join(call, _parts(call, z)), axes, not is_forward)
    return split(call, _normalized(call, pairs, call.shape, axes, (not is_forward) - halves / 2))


@lowers_complex("_fft_r2c")
def transform_real(call: Call, x: Operand, axes: list[int], halves: int, is_halved: bool) -> Parts:
    pairs = call.add("DFT", call.unsqueeze(x, [-1]), None, axes[-1], onesided=is_halved)
    pairs = _transform(call, pairs, axes[:-1], is_inverse=False)
    return split(call, _normalized(call, pairs, x.shape, axes, -halves / 2))


@lowers_complex("_fft_c2r")
def transform_to_real(call: Call, z: Complex, axes: list[int], halves: int, length: Any) -> Value:
    pairs = _transform(call, join(call, _parts(call, z)), axes[:-1], is_inverse=True)
    signal = call.add("DFT", pairs, call.sizes.value_of(length), axes[-1], inverse=1, onesided=1)
    return _normalized(call, call.reshape(signal, call.shape), call.shape, axes, 1 - halves / 2)
