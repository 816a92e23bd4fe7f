"""PyTorch's symbolic numbers as a builder's values, which the builder works out on the host."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import sympy

from ..builder import Builder, Value
from ..errors import UnsupportedError
from ._examples import Shape, Size

_WHOLE = {"Add": "Sum", "Max": "Max", "Min": "Min", "Mod": "Mod", "PythonMod": "Mod", "Abs": "Abs"}
_ROUNDING = {
    "FloorToInt": "Floor",
    "CeilToInt": "Ceil",
    "RoundToInt": "Round",
    "TruncToInt": "Identity",
}
_REAL = {
    "ToFloat": "Identity",
    "IntTrueDiv": "Div",
    "FloatTrueDiv": "Div",
    "Pow": "Pow",
    "FloatPow": "Pow",
    "OpaqueUnaryFn_sqrt": "Sqrt",
    "Add": "Sum",
    "Max": "Max",
    "Min": "Min",
}


class Sizes:
    def __init__(self, builder: Builder, ask: Callable[[sympy.Symbol], Value]) -> None:
        """`ask` gives a symbol that is no tensor's size."""
        self._builder = builder
        self._ask = ask
        self._places: dict[sympy.Expr, tuple[Value, int]] = {}
        self._values: dict[Any, Value] = {}

    def learn(self, value: Value, shape: Shape) -> None:
        """A size that is read off a tensor is, to the builder, plainly equal to that one's."""
        for axis, size in enumerate(shape):
            if not isinstance(size, int):
                self._places.setdefault(size, (value, axis))

    @contextlib.contextmanager
    def scope(self) -> Iterator[None]:
        """What is made within one of a layer's graphs cannot be used after it."""
        outer = dict(self._places), dict(self._values)
        yield
        self._places, self._values = outer

    def define(self, symbol: sympy.Symbol, value: Value) -> None:
        self._values[symbol] = value

    def knows(self, expression: sympy.Basic) -> bool:
        return all(x in self._places or x in self._values for x in expression.free_symbols)

    def size_of(self, value: Value, axis: int) -> Value:
        return self._builder.add("Gather", self._builder.add("Shape", value), axis)

    def list_of(self, sizes: Iterable[Size]) -> Any:
        sizes = list(sizes)
        if all(isinstance(size, int) for size in sizes):
            return np.array(sizes, np.int64)
        items = [self._builder.add("Unsqueeze", self.value_of(size), [0]) for size in sizes]
        return self._builder.add("Concat", *items, axis=0)

    def value_of(self, number: Any) -> Value:
        """A scalar: a bool, an int64 or a float64."""
        if not isinstance(number, sympy.Basic):
            return self._builder.add("Constant", value=np.asarray(number))
        if number not in self._values:
            self._values[number] = self._compute(number)
        return self._values[number]

    def require(self, condition: sympy.Basic) -> None:
        """Has the engine refuse inputs for which it does not hold."""
        self.require_margin(self._margin(condition), str(condition))

    def require_margin(self, margin: Value, meaning: str) -> None:
        """An engine checks that no size is negative, even that of a tensor which is never made."""
        sizes = self._builder.add("Unsqueeze", margin, [0])
        self._builder.add("ConstantOfShape", sizes, name=f"the export assumed {meaning}")

    def _margin(self, condition: sympy.Basic) -> Value:
        """A whole number that is negative just if the condition is false."""
        add = self._builder.add
        if isinstance(condition, sympy.And | sympy.Or):
            op = "Min" if isinstance(condition, sympy.And) else "Max"
            return add(op, *map(self._margin, condition.args))
        if not isinstance(condition, sympy.Rel) or not all(x.is_integer for x in condition.args):
            raise UnsupportedError(f"an engine cannot check that {condition}")
        excess = self.value_of(condition.lhs) - self.value_of(condition.rhs)
        distance = add("Max", excess, -excess)
        margins = {
            "==": -distance,
            "!=": distance - 1,
            ">=": excess,
            ">": excess - 1,
            "<=": -excess,
            "<": -excess - 1,
        }
        return margins[condition.rel_op]

    def _compute(self, number: sympy.Basic) -> Value:
        add = self._builder.add
        kind = type(number).__name__
        if number in self._places:
            return self.size_of(*self._places[number])
        if number.is_Symbol:
            return self._ask(number)
        if number.is_Number:
            return self.value_of(int(number) if number.is_Integer else float(number))
        if number.is_Relational:
            return self._margin(number) >= 0
        terms = [self.value_of(term) for term in number.args]
        if kind in _ROUNDING:
            return add(_ROUNDING[kind], terms[0].astype("float64")).astype("int64")
        if not number.is_integer:
            terms = [term.astype("float64") for term in terms]
        if kind == "Mul":
            return _product(terms)
        if kind in ("Pow", "PowByNatural") and number.args[1].is_Integer and number.args[1] > 0:
            return _product([terms[0]] * int(number.args[1]))
        if kind in ("FloorDiv", "CleanDiv"):
            if kind == "CleanDiv" or all(term.is_nonnegative for term in number.args):
                return terms[0] / terms[1]
            return (terms[0] - add("Mod", *terms)) / terms[1]
        if op := (_WHOLE if number.is_integer else _REAL).get(kind):
            return add(op, *terms)
        raise UnsupportedError(f"Ingot cannot work out the size {number}")


def _product(factors: list[Value]) -> Value:
    return _product(factors[:-1]) * factors[-1] if len(factors) > 1 else factors[0]
