"""Resizing.

PyTorch's tracers write it out as lookups, in which no compiler could see that an image is only
stretched. So where ONNX's Resize means the same, it is first made a call of an operator of Ingot's
own, as a recurrent layer is.
"""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

import sympy
import torch
from torch._prims_common import suggest_memory_format
from torch.fx import GraphModule
from torch.fx.experimental.symbolic_shapes import statically_known_true
from torch.nn import functional

from ...builder import Value
from .._call import Call, Operand, lowers, refuse_if
from .._examples import Size

# ATen's operators, and the modes that `interpolate` knows them by.
MODES = {
    **{f"upsample_nearest{rank}d": "nearest" for rank in (1, 2, 3)},
    **{f"_upsample_nearest_exact{rank}d": "nearest-exact" for rank in (1, 2, 3)},
    "upsample_linear1d": "linear",
    "upsample_bilinear2d": "bilinear",
    "upsample_trilinear3d": "trilinear",
    "upsample_bicubic2d": "bicubic",
}

# By larger factors, PyTorch's float32 sometimes finds the pixel before the nearest.
_FACTORS = range(1, 33)


@torch.library.custom_op("ingot::resize", mutates_args=())
def resize(x: torch.Tensor, size: list[int], mode: str, aligns: bool) -> torch.Tensor:
    y = functional.interpolate(x, size, mode=mode, align_corners=aligns or None)
    return y.contiguous(memory_format=suggest_memory_format(x))


@resize.register_fake
def _result_of(x: torch.Tensor, size: list[int], *_: Any) -> torch.Tensor:
    """Not by `interpolate`, which an export would make a call of `resize` again."""
    shape, layout = (*x.shape[:2], *size), suggest_memory_format(x)
    return torch.empty(shape, dtype=x.dtype, device=x.device, memory_format=layout)


def _scaled(length: int, scale: float) -> int | None:
    """None if it is rounded, which PyTorch's coordinates then are not."""
    if isinstance(scale, int | float) and scale == int(scale):
        return length * int(scale)
    exact = length * scale
    return int(exact) if isinstance(exact, float) and exact.is_integer() else None


def _try_resize(x: torch.Tensor, size: Any, scales: Any, mode: str, aligns: bool | None) -> Any:
    old = x.shape[2:]

    def each(given: Any) -> Sequence[Any]:
        return given if isinstance(given, Sequence) else [given] * len(old)

    new = each(size) if scales is None else list(map(_scaled, old, each(scales)))
    if mode not in MODES.values() or not all(isinstance(n, int | torch.SymInt) for n in new):
        return None
    if mode.startswith("nearest"):
        fits = all(
            any(statically_known_true(after == before * factor) for factor in _FACTORS)
            for before, after in zip(old, new, strict=True)
        )
    else:
        fits = x.is_floating_point()
    return resize(x, list(new), mode, bool(aligns)) if fits else None


def kept_whole(mode: str, otherwise: Callable[..., Any]) -> Callable[..., Any]:
    """Stands for one of ATen's operators, in its overload `vec`."""

    def upsample(x: torch.Tensor, size: Any, *rest: Any) -> Any:
        *aligns, scales = rest
        y = _try_resize(x, size, scales, mode, any(aligns))
        return otherwise(x, size, *rest) if y is None else y

    return upsample


def _interpolate(*first: Any, **named: Any) -> Any:
    bound = inspect.signature(functional.interpolate).bind(*first, **named)
    bound.apply_defaults()
    x, size, scales, mode, aligns, _, antialiases = bound.args
    y = None if antialiases else _try_resize(x, size, scales, mode, aligns)
    return functional.interpolate(*first, **named) if y is None else y


def keep_resizing_whole(module: GraphModule) -> None:
    """In one of Dynamo's graphs."""
    for node in module.graph.find_nodes(op="call_function", target=functional.interpolate):
        node.target = _interpolate
    module.recompile()


def _add_resize(call: Call, x: Operand, size: list[Size], **settings: Any) -> Value:
    axes = list(range(2, x.rank))
    return call.add("Resize", x, None, None, call.sizes.list_of(size), axes=axes, **settings)


@lowers("ingot.resize")
def stretch(call: Call, x: Operand, size: list[Size], mode: str, aligns: bool) -> Value:
    kind = next(kind for kind in ("nearest", "linear", "cubic") if kind in mode)
    places = "align_corners" if aligns else "half_pixel"
    return _add_resize(call, x, size, mode=kind, coordinate_transformation_mode=places)


def _resize_smoothly(
    mode: str, call: Call, x: Operand, size: list[Size], aligns: bool, *scales: float | None
) -> Value:
    is_exact = all(
        scale is None or new == old * sympy.Rational(scale)
        for scale, old, new in zip(scales, x.shape[2:], size, strict=True)
    )
    refuse_if(aligns or not is_exact, "with align_corners, or a scale that its size rounds")
    refuse_if(not x.dtype.is_floating_point, "on integers")
    return _add_resize(call, x, size, mode=mode, antialias=1, exclude_outside=1, cubic_coeff_a=-0.5)


lowers["_upsample_bilinear2d_aa.default"] = functools.partial(_resize_smoothly, "linear")
lowers["_upsample_bicubic2d_aa.default"] = functools.partial(_resize_smoothly, "cubic")
