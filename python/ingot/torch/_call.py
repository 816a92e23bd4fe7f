"""What an operator's lowering sees of its node."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias, TypeVar

import sympy
import torch
from torch.utils._pytree import tree_leaves

from ..builder import Builder, Value
from ..errors import UnsupportedError
from ._examples import Shape, Size
from ._sizes import Sizes


@dataclass(frozen=True)
class Operand:
    value: Value
    dtype: torch.dtype
    shape: Shape

    @property
    def rank(self) -> int:
        return len(self.shape)

    def axis(self, axis: int) -> int:
        """Counted from the front."""
        return axis % max(self.rank, 1)


class Complex(NamedTuple):
    real: Operand
    imag: Operand


@dataclass(frozen=True)
class Call:
    """`dtype` and `shape` are those of the first result; of its parts, if it is complex."""

    builder: Builder
    sizes: Sizes
    name: str
    dtype: torch.dtype
    shape: Shape
    result_count: int = 1

    def add(self, op: str, *inputs: Any, **attributes: Any) -> Value:
        return self.add_many(1, op, *inputs, **attributes)[0]

    def add_many(self, count: int, op: str, *inputs: Any, **attributes: Any) -> list[Value]:
        refuse_if(
            any(isinstance(x, sympy.Expr) and x.free_symbols for x in tree_leaves(attributes)),
            "with a setting that depends on a dynamic size or number",
        )
        values = [x.value if isinstance(x, Operand) else x for x in inputs]
        return self.builder.add_many(count, op, *values, name=self.name, **attributes)

    def cast(self, x: Any, dtype: torch.dtype | None = None) -> Value:
        """A tensor or a number, by default in the result's type."""
        dtype = dtype or self.dtype
        if isinstance(x, Operand):
            return x.value if x.dtype == dtype else x.value.astype(dtype)
        return (x if isinstance(x, Value) else self.sizes.value_of(x)).astype(dtype)

    def reshape(self, x: Operand | Value, shape: Iterable[Size]) -> Value:
        return self.add("Reshape", x, self.sizes.list_of(shape), allowzero=1)

    def expand(self, x: Operand | Value, shape: Iterable[Size]) -> Value:
        return self.add("Expand", x, self.sizes.list_of(shape))

    def transpose(self, x: Operand | Value, order: Iterable[int]) -> Value:
        order = list(order)
        return (
            self.add("Identity", x)
            if order == sorted(order)
            else self.add("Transpose", x, perm=order)
        )

    def unsqueeze(self, x: Operand | Value, axes: Iterable[int]) -> Value:
        axes = list(axes)
        return self.add("Unsqueeze", x, axes) if axes else self.add("Identity", x)

    def slice(self, x: Operand | Value, axis: int, start: Size, end: Size, step: Size = 1) -> Value:
        return self.add("Slice", x, *(self.sizes.list_of([n]) for n in (start, end, axis, step)))

    def count(self, length: Size) -> Value:
        return self.add("Range", 0, self.sizes.value_of(length), 1)


def widened(dtype: torch.dtype) -> torch.dtype:
    """The type in which PyTorch does arithmetic on such elements."""
    if dtype == torch.bool:
        return torch.int32
    return torch.float32 if dtype.is_floating_point and dtype.itemsize < 4 else dtype


def refuse_if(condition: object, what: str) -> None:
    if condition:
        raise UnsupportedError(f"Ingot has no lowering for it {what}")


# It takes the call, and the operator's arguments in its schema's order, with defaults filled in. A
# tensor is an Operand, and a symbolic number is an expression. It gives a Value in any type, or
# several, among which None is a result that nothing may read.
Lowering: TypeAlias = Callable[..., Any]
_Lowering = TypeVar("_Lowering", bound=Lowering)


class Table(dict[str, Lowering]):
    """By an ATen operator's name, with or without its overload's."""

    def __call__(self, *names: str) -> Callable[[_Lowering], _Lowering]:
        def enter(lowering: _Lowering) -> _Lowering:
            self.update(dict.fromkeys(names, lowering))
            return lowering

        return enter

    def find(self, operator: Any) -> Lowering | None:
        name = str(operator).removeprefix("aten.")
        return self.get(name) or self.get(name.rpartition(".")[0])


lowers = Table()
lowers_complex = Table()
