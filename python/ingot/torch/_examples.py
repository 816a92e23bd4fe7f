"""Reading the examples, tensors without elements, that PyTorch leaves on a graph's nodes.

Sizes are taken out as SymPy's expressions, since comparing a SymInt makes PyTorch guard on it.
"""

from typing import Any, TypeAlias

import sympy
import torch
from torch.fx import Node

Size: TypeAlias = int | sympy.Expr
Shape: TypeAlias = tuple[Size, ...]


def example_of(node: Node) -> Any:
    return node.meta.get("val")


def is_symbolic(example: Any) -> bool:
    return isinstance(example, torch.SymInt | torch.SymFloat | torch.SymBool)


def expression_of(number: Any) -> Any:
    expression = number.node.expr if is_symbolic(number) else number
    return int(expression) if isinstance(expression, sympy.Integer) else expression


def shape_of(example: torch.Tensor) -> Shape:
    return tuple(map(expression_of, example.shape))


def has_fixed_layout(example: torch.Tensor) -> bool:
    return all(isinstance(expression_of(x), int) for x in (*example.shape, *example.stride()))


def tensors_in(example: Any) -> list[torch.Tensor]:
    items = example if isinstance(example, list | tuple) else [example]
    return [item for item in items if isinstance(item, torch.Tensor)]


def numbers_in(example: Any) -> list[Any]:
    """A number itself, or the sizes of tensors."""
    if is_symbolic(example):
        return [expression_of(example)]
    return [size for tensor in tensors_in(example) for size in shape_of(tensor)]


def memory_order(example: torch.Tensor) -> list[int]:
    """The axes, from the outermost to the innermost. One of size 1 keeps its place."""

    def stride(axis: int) -> int:
        # Strides are products of sizes, so any large sizes put them in the same order.
        expression = sympy.sympify(expression_of(example.stride(axis)))
        return int(expression.xreplace(dict.fromkeys(expression.free_symbols, sympy.Integer(4096))))

    shape = shape_of(example)
    axes = [axis for axis, size in enumerate(shape) if size != 1]
    ordered = iter(sorted(axes, key=stride, reverse=True))
    return [axis if size == 1 else next(ordered) for axis, size in enumerate(shape)]


def inverse_of(order: list[int]) -> list[int]:
    return sorted(range(len(order)), key=order.__getitem__)


def describe(node: Node) -> str:
    """The operator, and the line of the model that calls it."""
    places = [x for x in (node.stack_trace or "").splitlines() if x.lstrip().startswith("File ")]
    return f"{node.target} ({places[-1].strip()})" if places else str(node.target)
