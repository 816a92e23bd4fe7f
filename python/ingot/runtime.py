"""Devices, and the models that are loaded on them."""

import threading
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from . import _native
from ._options import PathLike, Report, options_of, report_of
from .context import Context, by_name, lender_among
from .engine import Engine
from .errors import ArgumentError

_LOADING = ("allow_code", "load_weights", "portable", "random_weights", "weight_budget")


class Runtime:
    """A device, with its compiler and its cache of kernels."""

    def __init__(self, **options: object) -> None:
        self._handle = _native.Runtime.create(options_of(options))
        self.device: str = self.describe()["device"]

    def load(self, engine: Engine | PathLike, **options: object) -> "Model":
        engine = engine if isinstance(engine, Engine) else Engine.open(engine)
        return Model(self, engine, self._handle.load(engine._handle, options_of(options)))

    def set_communicator(self, address: int) -> None:
        """The app's `ncclComm_t`, for engines with collectives. It must outlive their use."""
        self._handle.set_communicator(address)

    def export_cache(self) -> bytes:
        return self._handle.export_cache().bytes().tobytes()

    def import_cache(self, data: bytes) -> None:
        self._handle.import_cache(np.frombuffer(data, np.uint8))

    def set_tactics(self, tactics: Mapping[str, str]) -> None:
        """Takes those that `describe` gives."""
        self._handle.set_tactics(list(tactics.items()))

    def describe(self) -> Report:
        return report_of(self._handle.describe())


class Needs(NamedTuple):
    """Bytes of the device's memory. All but the weights are for one context."""

    weights: int
    scratch: int
    inputs: int
    outputs: int
    other: int
    are_exact: bool


class _Contexts(threading.local):
    def __init__(self) -> None:
        self.by_stream: dict[int | None, Context] = {}


class Model:
    """An engine on a device. Any number of threads may call it at once."""

    def __init__(self, runtime: Runtime, engine: Engine, handle: _native.Model) -> None:
        self.runtime = runtime
        self.engine = engine
        self._handle = handle
        self._contexts = _Contexts()

    def __call__(self, /, *first: Any, **named: Any) -> dict[str, Any]:
        """Runs an inference, and gives its outputs by name. Tensors on a GPU are used in place, on
        their framework's current stream, and the call does not wait for it."""
        inputs = by_name(self.engine, first, named)
        if missing := [port.name for port in self.engine.inputs if port.name not in inputs]:
            raise ArgumentError(f"the input '{missing[0]}' has not been given to {self.engine}")
        lender = lender_among(inputs.values(), self.runtime.device)
        stream = lender.stream(self.runtime.device) if lender else None
        contexts = self._contexts.by_stream
        if stream not in contexts:
            contexts[stream] = self.context(stream)
        return contexts[stream]._run(inputs, lender)

    def context(self, stream: int | None = None, **options: object) -> Context:
        return Context(self, stream, **options)

    def prepare(self, shapes: Mapping[str, Sequence[int]]) -> bool:
        """Has these shapes' kernels made in the background. Gives whether that has ended."""
        return self._handle.prepare(shapes)

    def needs(self, shapes: Mapping[str, Sequence[int]] | None = None) -> Needs:
        return Needs(*self._handle.needs(shapes or {}))

    def refit(self, weights: Engine | Mapping[str, Any] | PathLike, **options: object) -> None:
        """Takes an engine's weights, or what `Engine.refit` takes. It compiles nothing."""
        engine = weights if isinstance(weights, Engine) else self.engine.refit(weights, **options)
        self._handle.refit(engine._handle)
        self.engine = engine

    def unload_weights(self) -> None:
        self._handle.unload_weights()

    def reload_weights(self, **options: object) -> None:
        self._handle.reload_weights(options_of(options))


def nccl_id() -> str:
    """For the option of that name. One rank makes it, and hands it to the others."""
    return _native.nccl_id()


def load(engine: Engine | PathLike, **options: object) -> Model:
    """On a runtime of its own. It takes the options of `Runtime` and of `Runtime.load`."""
    loading = {key: options.pop(key, None) for key in _LOADING}
    return Runtime(**options).load(engine, **loading)
