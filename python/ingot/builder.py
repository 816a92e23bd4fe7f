"""Making engines: from ONNX, or layer by layer."""

from __future__ import annotations

import numbers
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np

from . import _native
from ._frameworks import host_view
from ._options import PathLike, c_text, options_of
from ._types import code_of
from .engine import Engine
from .errors import ArgumentError


def _operator(op: str, is_reflected: bool = False) -> Callable[[Value, Any], Value]:
    def apply(self: Value, other: Any) -> Value:
        if isinstance(other, int | float):
            other = self.builder.add("CastLike", other, self)
        return self.builder.add(op, *((other, self) if is_reflected else (self, other)))

    return apply


class Value:
    """Something that a builder computes. In arithmetic, a number takes its type."""

    __array_ufunc__ = None  # So NumPy leaves `array * value` to it.

    def __init__(self, builder: Builder, handle: _native.Value) -> None:
        self.builder = builder
        self._handle = handle

    __add__, __radd__ = _operator("Add"), _operator("Add", is_reflected=True)
    __sub__, __rsub__ = _operator("Sub"), _operator("Sub", is_reflected=True)
    __mul__, __rmul__ = _operator("Mul"), _operator("Mul", is_reflected=True)
    __truediv__, __rtruediv__ = _operator("Div"), _operator("Div", is_reflected=True)
    __matmul__, __rmatmul__ = _operator("MatMul"), _operator("MatMul", is_reflected=True)
    __lt__, __le__ = _operator("Less"), _operator("LessOrEqual")
    __gt__, __ge__ = _operator("Greater"), _operator("GreaterOrEqual")

    def __neg__(self) -> Value:
        return self.builder.add("Neg", self)

    def __bool__(self) -> bool:
        raise ArgumentError("a Value is known only at run time: use the operator Where or If")

    def astype(self, dtype: Any) -> Value:
        return self.builder.add("Cast", self, to=code_of(dtype))


class Subgraph:
    """A branch of an If, or the body of a loop."""

    def __init__(self, handle: _native.Subgraph) -> None:
        self._handle = handle


class Builder:
    """A layer is an ONNX operator, with ONNX's meaning. A call that fails adds nothing."""

    def __init__(self) -> None:
        self._handle = _native.Builder()

    @classmethod
    def from_onnx(cls, model: PathLike | bytes, **options: object) -> Self:
        self = cls()
        if isinstance(model, bytes):
            data = np.frombuffer(model, np.uint8)
            self._handle = _native.Builder.from_onnx_memory(data, options_of(options))
        else:
            self._handle = _native.Builder.from_onnx(c_text(model), options_of(options))
        return self

    def input(self, name: str, dtype: Any, shape: Sequence[int | str | None]) -> Value:
        """A dynamic size is None, or a label for people."""
        sizes = [-1 if size is None or isinstance(size, str) else size for size in shape]
        labels = [size if isinstance(size, str) else "" for size in shape]
        kind = _native.ValueType(code_of(dtype), sizes, labels)
        return Value(self, self._handle.input(c_text(name), kind))

    def constant(self, name: str, values: Any) -> Value:
        return Value(self, self._handle.constant(c_text(name), host_view(values)))

    def placeholder(self, name: str, dtype: Any, shape: Sequence[int]) -> Value:
        """A weight whose values come with a refit."""
        return Value(self, self._handle.placeholder(c_text(name), code_of(dtype), shape))

    def add_plugin(self, source: str) -> None:
        self._handle.add_plugin(c_text(source))

    def add(self, op: str, /, *inputs: Any, **attributes: Any) -> Value:
        """An input is a Value, a constant's values, or None if it is left out. The keywords are the
        operator's attributes, and those of `add_many`."""
        return self.add_many(1, op, *inputs, **attributes)[0]

    def add_many(
        self,
        output_count: int,
        op: str,
        /,
        *inputs: Any,
        name: str = "",
        domain: str = "",
        opset: int = 0,
        **attributes: Any,
    ) -> list[Value]:
        settings = {key: _setting(value) for key, value in attributes.items() if value is not None}
        handles = [self._handle_of(value) for value in inputs]
        outputs = self._handle.add(op, handles, settings, name, domain, opset, output_count)
        return [Value(self, handle) for handle in outputs]

    def begin_graph(self, input_count: int = 0) -> list[Value]:
        """Gives the graph's inputs. What is added until its end is the graph's."""
        return [Value(self, handle) for handle in self._handle.begin_graph(input_count)]

    def end_graph(self, *outputs: Value) -> Subgraph:
        return Subgraph(self._handle.end_graph([self._handle_of(value) for value in outputs]))

    def output(self, name: str, value: Value) -> None:
        self._handle.output(c_text(name), self._handle_of(value))

    def set_metadata(self, key: str, value: str) -> None:
        self._handle.set_metadata(c_text(key), c_text(value))

    def build(self, **options: object) -> Engine:
        return Engine(self._handle.build(options_of(options)))

    def _handle_of(self, value: Any) -> _native.Value:
        if value is None:
            return _native.Value()
        if not isinstance(value, Value):
            return self.add("Constant", value=host_view(value))._handle
        if value.builder is not self:
            raise ArgumentError("the value is another builder's: use that one")
        return value._handle


def _setting(value: Any) -> object:
    if isinstance(value, str | _native.Tensor):
        return value
    if isinstance(value, Subgraph):
        return value._handle
    if isinstance(value, numbers.Real):
        return int(value) if isinstance(value, numbers.Integral) else float(value)
    if not isinstance(value, list | tuple):
        return host_view(value)
    if value and all(isinstance(item, str) for item in value):
        return ",".join(value)
    are_whole = all(isinstance(item, numbers.Integral) for item in value)
    return list(map(int if are_whole else float, value))


def build(model: PathLike | bytes, **options: object) -> Engine:
    """Of an ONNX model. It takes the options of `Builder.from_onnx` and of `Builder.build`."""
    reading = {key: options.pop(key, None) for key in ("data_folder", "plugin", "shape")}
    if options.get("strip_weights") and not isinstance(model, bytes):
        reading["load_weights"] = False
    return Builder.from_onnx(model, **reading).build(**options)
