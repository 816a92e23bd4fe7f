"""`torch.cond` and `torch.while_loop`."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeAlias

import torch

from ...builder import Subgraph, Value
from .._call import Call, Operand, lowers, refuse_if

# Adds the nodes of one of PyTorch's graphs, given its arguments, and gives its results.
Body: TypeAlias = Callable[[list[Any]], list[Value]]


def _graph(call: Call, input_count: int, add: Callable[[list[Value]], list[Value]]) -> Subgraph:
    with call.sizes.scope():
        return call.builder.end_graph(*add(call.builder.begin_graph(input_count)))


def _ask_for_numbers(call: Call, operands: list[Any]) -> None:
    """A number may become an input of the engine, which cannot be added within a graph."""
    for operand in operands:
        if not isinstance(operand, Operand):
            call.sizes.value_of(operand)


@lowers("cond")
def branch(call: Call, test: Any, then: Body, otherwise: Body, operands: list[Any]) -> list[Value]:
    _ask_for_numbers(call, operands)
    condition = call.cast(test, torch.bool)
    return call.add_many(
        call.result_count,
        "If",
        condition,
        then_branch=_graph(call, 0, lambda _: then(operands)),
        else_branch=_graph(call, 0, lambda _: otherwise(operands)),
    )


@lowers("while_loop")
def loop(call: Call, test: Body, body: Body, first: list[Any], others: list[Any]) -> list[Value]:
    refuse_if(not all(isinstance(x, Operand) for x in first), "that carries a Python number")
    _ask_for_numbers(call, others)

    def arguments(carried: list[Value]) -> list[Any]:
        return [replace(x, value=value) for x, value in zip(first, carried, strict=True)] + others

    def trip(inputs: list[Value]) -> list[Value]:
        carried = body(arguments(inputs[2:]))
        return test(arguments(carried)) + carried

    (starts,) = test(first + others)
    return call.add_many(
        len(first), "Loop", None, starts, *first, body=_graph(call, 2 + len(first), trip)
    )
