"""Recurrent layers.

PyTorch's tracers write one out step by step. So a layer is first made a call of an operator of
Ingot's own, which they leave whole.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch.fx import GraphModule

from ...builder import Value
from .._call import Call, Operand, lowers

# For each of PyTorch's functions: ONNX's operator, the places of PyTorch's gates in ONNX's order,
# and the attributes of one direction.
KINDS: dict[str, tuple[str, list[int], dict[str, Any]]] = {
    "lstm": ("LSTM", [0, 3, 1, 2], {}),
    "gru": ("GRU", [1, 0, 2], {"linear_before_reset": 1}),
    "rnn_tanh": ("RNN", [0], {}),
    "rnn_relu": ("RNN", [0], {"activations": ["Relu", "Relu"]}),
}


@torch.library.custom_op("ingot::recur", mutates_args=())
def recur(
    kind: str,
    x: torch.Tensor,
    states: list[torch.Tensor],
    weights: list[torch.Tensor],
    has_biases: bool,
    layers: int,
    is_two_way: bool,
) -> list[torch.Tensor]:
    """The steps are along the first axis."""
    first = states if kind == "lstm" else states[0]
    return list(
        getattr(torch, kind)(x, first, weights, has_biases, layers, 0.0, False, is_two_way, False)
    )


@recur.register_fake
def _results_of(_kind: str, x: torch.Tensor, states: list[torch.Tensor], *rest: Any) -> Any:
    is_two_way = rest[-1]
    width = states[0].shape[2] * (1 + is_two_way)
    return [x.new_empty(*x.shape[:2], width), *(x.new_empty(state.shape) for state in states)]


def kept_whole(kind: str, otherwise: Callable[..., Any]) -> Callable[..., Any]:
    """Stands for PyTorch's function. Dropout and projections are left to `otherwise`."""

    def layer(*arguments: Any) -> Any:
        x, first, weights, has_biases, layers, dropout, trains, is_two_way, batch_first = arguments
        states = list(first) if kind == "lstm" else [first]
        if (trains and dropout > 0) or states[0].shape[2] != states[-1].shape[2]:
            return otherwise(*arguments)
        axis = int(batch_first)
        y, *last = recur(
            kind, x.transpose(0, axis), states, weights, has_biases, layers, is_two_way
        )
        return y.transpose(0, axis), *last

    return layer


def keep_layers_whole(module: GraphModule) -> None:
    """In one of Dynamo's graphs."""
    for kind in KINDS:
        function = getattr(torch, kind)
        for node in module.graph.find_nodes(op="call_function", target=function):
            if isinstance(node.args[3], bool):  # Packed sequences have one more argument.
                node.target = kept_whole(kind, function)
                module.recompile()


@lowers("ingot.recur")
def stack_layers(
    call: Call,
    kind: str,
    x: Operand,
    states: list[Operand],
    weights: list[Operand],
    has_biases: bool,
    layers: int,
    is_two_way: bool,
) -> list[Value]:
    op, gates, attributes = KINDS[kind]
    ways, width = 1 + is_two_way, states[0].shape[2]
    count = 4 if has_biases else 2  # For each direction of each layer.

    def in_onnx_order(weight: Operand) -> Value:
        parts = (call.slice(weight, 0, gate * width, (gate + 1) * width) for gate in gates)
        return call.unsqueeze(call.add("Concat", *parts, axis=0), [0])

    value, finals = x.value, []
    for first in range(0, layers * ways, ways):
        own = weights[first * count : (first + ways) * count]
        w, r, *biases = (
            call.add("Concat", *map(in_onnx_order, own[i::count]), axis=0) for i in range(count)
        )
        y, *last = call.add_many(
            1 + len(states),
            op,
            *(value, w, r, call.add("Concat", *biases, axis=1) if biases else None, None),
            *(call.slice(state, 0, first, first + ways) for state in states),
            direction="bidirectional" if is_two_way else "forward",
            **attributes,
        )
        value = call.reshape(call.transpose(y, [0, 2, 1, 3]), call.shape)
        finals.append(last)
    return [value, *(call.add("Concat", *parts, axis=0) for parts in zip(*finals, strict=True))]
