"""Engines: portable, and immutable."""

import functools
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._frameworks import host_view, to_numpy
from ._options import PathLike, Report, c_text, options_of, report_of
from ._types import NAMES


class Port(NamedTuple):
    """An input or an output. A size that only a run decides is None."""

    name: str
    dtype: str
    shape: tuple[int | None, ...]


def _ports(ports: list[_native.Port]) -> tuple[Port, ...]:
    return tuple(
        Port(x.name, NAMES[x.type], tuple(size if size >= 0 else None for size in x.shape))
        for x in ports
    )


class Engine:
    """A model's graph and weights, for any device. It comes from `build`, a `Builder` or `open`."""

    def __init__(self, handle: _native.Engine) -> None:
        self._handle = handle
        self.inputs = _ports(handle.inputs())
        self.outputs = _ports(handle.outputs())

    @classmethod
    def open(cls, path: PathLike, **options: object) -> Self:
        """Reads a file that `save` or `ingot build` wrote, and checks every byte."""
        return cls(_native.Engine.open(c_text(path), options_of(options)))

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        return cls(_native.Engine.from_memory(np.frombuffer(data, np.uint8)))

    def save(self, path: PathLike) -> None:
        self._handle.save(c_text(path))

    def to_bytes(self) -> bytes:
        return self._handle.to_memory().bytes().tobytes()

    def weight(self, name: str) -> NDArray[Any]:
        return to_numpy(self._handle.weight(c_text(name))).copy()

    def refit(self, weights: Mapping[str, Any] | PathLike, **options: object) -> Self:
        """An engine with other weights: tensors by name, an ONNX model or a safetensors file."""
        if not isinstance(weights, Mapping):
            return type(self)(self._handle.refit_from_file(c_text(weights), options_of(options)))
        views = {c_text(name): host_view(values) for name, values in weights.items()}
        return type(self)(self._handle.refit(views, options_of(options)))

    def describe(self) -> Report:
        return report_of(self._handle.describe())

    def plan(self, target: str, **options: object) -> Report:
        """The kernels and the memory that it would have on a target, such as sm_86."""
        return report_of(self._handle.plan(options_of({"target": target, **options})))

    @functools.cached_property
    def aliases(self) -> Mapping[str, str]:
        """For each output that is written over an input, that input."""
        return dict(self.describe()["aliases"])

    def __reduce__(self) -> tuple[Any, ...]:
        return self.from_bytes, (self.to_bytes(),)

    def __repr__(self) -> str:
        inputs, outputs = (
            ", ".join(f"{x.name}: {x.dtype}{list(x.shape)}" for x in ports)
            for ports in (self.inputs, self.outputs)
        )
        return f"<ingot.Engine ({inputs}) -> ({outputs})>"
