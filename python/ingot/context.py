"""Running inferences."""

from __future__ import annotations

import sys
import threading
import weakref
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from . import _native
from ._frameworks import Framework, framework_of, host_view, to_numpy
from ._options import Report, options_of, report_of
from .engine import Engine
from .errors import ArgumentError, Error

if TYPE_CHECKING:
    from .runtime import Model


class KernelTime(NamedTuple):
    name: str
    origins: list[str]
    milliseconds: float


def by_name(engine: Engine, first: Sequence[Any], named: Mapping[str, Any]) -> dict[str, Any]:
    if len(first) > len(engine.inputs):
        raise ArgumentError(f"{len(first)} inputs are too many for {engine}")
    inputs = {port.name: tensor for port, tensor in zip(engine.inputs, first, strict=False)}
    if twice := inputs.keys() & named.keys():
        raise ArgumentError(f"the input '{twice.pop()}' is given twice: by place, and by name")
    return {**inputs, **named}


def lender_among(tensors: Iterable[Any], device: str) -> Framework | None:
    """The framework of the tensors that are on the device, and so are used in place."""
    lender = None
    for tensor in tensors:
        framework = framework_of(tensor)
        if framework is None or (home := framework.device_of(tensor)) == "cpu" != device:
            continue
        if home != device:
            raise ArgumentError(
                f"a tensor is on {home}, but the model is on {device}: move it, or load the model "
                f"with device='{home}'"
            )
        if lender is not None and type(lender) is not type(framework):
            raise ArgumentError("the tensors are of two frameworks: join them with from_dlpack")
        lender = framework
    return lender


class _Outputs:
    """Has a framework allocate them. It is apart from its context, whose handle keeps it."""

    def __init__(self, framework: Framework, device: str) -> None:
        self.framework = framework
        self.device = device
        self.tensors: dict[str, Any] = {}

    def allocate(self, name: str, code: int, shape: list[int]) -> int:
        self.tensors[name], address = self.framework.empty(code, shape, self.device)
        return address


def _report_last_fault(handle: _native.Context, lock: threading.RLock) -> None:
    """No later call will raise it. An interpreter that exits does not destroy all that it holds."""
    if not lock.acquire(blocking=False):  # A daemon thread is still at work.
        return
    try:
        handle.wait()
    except Error as error:
        print(f"ingot: error: in a context's last inferences, {error}", file=sys.stderr)
    finally:
        lock.release()


class Context:
    """The inputs and the working memory of one stream of inferences. Threads take turns on it."""

    def __init__(self, model: Model, stream: int | None = None, **options: object) -> None:
        """`stream` is a CUstream. Without one, it cannot take tensors that are on a GPU."""
        self._engine = model.engine
        self._device = model.runtime.device
        self._stream = stream
        self._handle = _native.Context.create(model._handle, stream)
        self._holds_stream = False
        self._lock = threading.RLock()
        self._lent: dict[str, tuple[Any, _native.Tensor]] = {}
        self._outputs: _Outputs | None = None
        weakref.finalize(self, _report_last_fault, self._handle, self._lock)
        self.configure(**options)

    def __call__(self, /, *first: Any, **named: Any) -> dict[str, Any]:
        """Runs an inference, and gives its outputs by name. An input stays set until it is set
        again. With tensors on a GPU it does not wait."""
        return self.run(by_name(self._engine, first, named))

    def run(
        self, inputs: Mapping[str, Any], outputs: Iterable[str] | None = None
    ) -> dict[str, Any]:
        """The same, but it fetches only these outputs. The others stay on the device."""
        return self._run(inputs, self._lender_among(inputs.values()), outputs)

    def set_input(self, name: str, tensor: Any) -> None:
        with self._lock:
            self._set_input(name, tensor, self._lender_among([tensor]))

    def wait(self) -> None:
        """Fails if an inference since the last wait met an index out of range, or overflowed."""
        with self._lock:
            self._handle.wait()

    def configure(self, **options: object) -> None:
        with self._lock:
            self._handle.configure(options_of(options))

    def tune(self, **options: object) -> None:
        """Finds the fastest kernels for the last inputs, and keeps them in the cache."""
        with self._lock:
            self._handle.tune(options_of(options))

    def bench(self, **options: object) -> Report:
        """Times the last inputs."""
        with self._lock:
            return report_of(self._handle.bench(options_of(options)))

    def profile(self) -> list[KernelTime]:
        """Runs the last inputs again, and times each kernel."""
        with self._lock:
            return [KernelTime(*timing) for timing in self._handle.profile()]

    def verify(self, expected: Mapping[str, Any] | None = None, **options: object) -> Report:
        """Compares the outputs for the last inputs with another device's, or with those given."""
        names = [port.name for port in self._engine.outputs]
        if expected is not None and set(expected) != set(names):
            raise ArgumentError(f"it needs one expected tensor for each of {names}")
        views = [host_view(expected[name]) for name in names] if expected else []
        with self._lock:
            return report_of(self._handle.verify(views, options_of(options)))

    def describe(self) -> Report:
        with self._lock:
            return report_of(self._handle.describe())

    def _lender_among(self, tensors: Iterable[Any]) -> Framework | None:
        lender = lender_among(tensors, self._device)
        if lender is not None and lender.stream(self._device) != self._stream:
            raise ArgumentError(
                "the tensors' current stream is not the context's: give it to Model.context, or "
                "call the model itself"
            )
        return lender

    def _run(
        self,
        inputs: Mapping[str, Any],
        lender: Framework | None,
        outputs: Iterable[str] | None = None,
    ) -> dict[str, Any]:
        with self._lock:
            for name, tensor in inputs.items():
                self._set_input(name, tensor, lender)
            if lender is not None or not self._lent:
                self._allocate_with(lender)
            self._handle.enqueue()
            if self._device == "cpu":
                self._handle.wait()
            home = self._outputs.framework if self._outputs else None
            home = home or next(filter(None, map(framework_of, inputs.values())), None)
            names = (port.name for port in self._engine.outputs) if outputs is None else outputs
            return {name: self._output(name, home) for name in names}

    def _set_input(self, name: str, tensor: Any, lender: Framework | None) -> None:
        if lender is None or not framework_of(tensor) or lender.device_of(tensor) != self._device:
            self._handle.set_input(name, host_view(tensor))
            self._lent.pop(name, None)
            return
        if not lender.is_usable(tensor):
            if name in self._engine.aliases.values():
                raise ArgumentError(
                    f"the input '{name}' is updated in place, so it must be dense and start at a "
                    "multiple of 16 bytes: give a copy"
                )
            tensor = lender.usable_copy(tensor)
        if not self._holds_stream:  # A context's last act is to wait for it.
            self._handle.keep(lender.stream_owner(self._device))
            self._holds_stream = True
        view = lender.lend(tensor)
        self._handle.set_input(name, view)
        self._lent[name] = tensor, view

    def _allocate_with(self, framework: Framework | None) -> None:
        if framework is not (self._outputs and self._outputs.framework):
            self._outputs = _Outputs(framework, self._device) if framework else None
            self._handle.set_output_allocator(self._outputs.allocate if self._outputs else None)

    def _output(self, name: str, home: Framework | None) -> Any:
        if self._outputs and name in self._outputs.tensors:
            return self._outputs.tensors.pop(name)
        if self._lent and (state := self._engine.aliases.get(name)) in self._lent:
            return self._lent[state][0]
        array = self._handle.output(name)
        return home.from_host(array) if home else to_numpy(array)
