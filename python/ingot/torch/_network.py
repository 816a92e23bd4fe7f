"""An engine in the making, and what each node of a graph has become in it."""

import functools
import operator
from collections.abc import Callable
from typing import Any

import sympy
import torch
from torch.fx import GraphModule, Node
from torch.fx.node import map_arg
from torch.utils import _pytree

from ..builder import Builder, Value
from ..errors import UnsupportedError
from ._call import Call, Complex, Operand, lowers, refuse_if, widened
from ._examples import (
    example_of,
    expression_of,
    inverse_of,
    is_symbolic,
    memory_order,
    shape_of,
    tensors_in,
)
from ._ops import complex_numbers, layers
from ._sizes import Sizes

_ASSERTIONS = ("aten._assert_scalar", "aten._assert_tensor_metadata", "aten.sym_constrain_range")
_ASSERT_METADATA = torch.ops.aten._assert_tensor_metadata.default
BATCH_NORM = torch.ops.aten._native_batch_norm_legit_no_training.default
_MOST_POOLED = 64  # Each is a parameter of one kernel.


def is_assertion(node: Node) -> bool:
    return str(node.target).startswith(_ASSERTIONS)


def is_number(node: Node) -> bool:
    """Whether it only computes with sizes. Such a node is never lowered: its expression is."""
    example = example_of(node)
    is_scalar = is_symbolic(example) or isinstance(example, int | float)
    return is_scalar and node.target != torch.ops.aten._local_scalar_dense.default


def as_pairs(tensor: torch.Tensor) -> torch.Tensor:
    """As an engine takes it: a complex tensor has a last axis of two."""
    return torch.view_as_real(tensor.resolve_conj()) if tensor.is_complex() else tensor


class Network:
    def __init__(self, ask: Callable[[sympy.Symbol], Value], keeps_layouts: bool) -> None:
        """If it keeps layouts, a port's axes are in the order that its example has in memory."""
        self.builder = Builder()
        self.sizes = Sizes(self.builder, ask)
        self._keeps_layouts = keeps_layouts
        self._lowered: dict[Node, Any] = {}

    def input(self, node: Node, name: str) -> Value:
        example = example_of(node)
        order = self._order_of(example)
        shape = [shape_of(example)[axis] for axis in order] + [2] * example.is_complex()
        labels = [size if isinstance(size, int) else str(size) for size in shape]
        port = self.builder.input(name, example.dtype.to_real(), labels)
        self._enter(node, port, inverse_of(order))
        return port

    def constant(self, node: Node, name: str, tensor: torch.Tensor) -> None:
        value = self.builder.constant(name, as_pairs(tensor.detach()))
        self._enter(node, value, list(range(tensor.dim())))

    def placeholder(self, node: Node, name: str, tensor: torch.Tensor) -> None:
        """A constant that the build will strip, and that therefore need not be copied."""
        if not tensor.is_floating_point() or tensor.numel() <= 1:  # Such a one is not stripped.
            self.constant(node, name, tensor)
            return
        value = self.builder.placeholder(name, tensor.dtype, list(tensor.shape))
        self._enter(node, value, list(range(tensor.dim())))

    def pool_variances(self, inputs: list[Node]) -> None:
        """Of those among the inputs that batch norms take."""
        epsilons = {
            node: user.args[6]
            for node in inputs
            for user in node.users
            if user.target == BATCH_NORM
            and user.args[4] is node
            and widened(example_of(node).dtype) == torch.float32
            and isinstance(user.args[6], float)
        }
        nodes = list(epsilons)
        call = Call(self.builder, self.sizes, "variances", torch.float32, ())
        for start in range(0, len(nodes), _MOST_POOLED):
            pool = nodes[start : start + _MOST_POOLED]
            variances = layers.with_factors(call, [(self._lowered[x], epsilons[x]) for x in pool])
            self._lowered.update(zip(pool, variances, strict=True))

    def output(self, node: Node, name: str, like: Node | None = None) -> None:
        """`like` is the input whose memory it will take."""
        example = example_of(like or node)
        call = self._call(node, example)
        if not isinstance(example, torch.Tensor):
            self.builder.output(name, self.sizes.value_of(expression_of(example)))
            return
        lowered = self._lowered[node]
        parts = [call.cast(x) for x in (lowered if isinstance(lowered, Complex) else [lowered])]
        if like is not None:  # Its sizes must be the very ones of that input.
            old = self._lowered[like]
            shape = call.add("Shape", old.real if isinstance(old, Complex) else old)
            parts = [
                call.add("Reshape", call.add("Expand", x, shape), shape, allowzero=1) for x in parts
            ]
        parts = [call.transpose(part, self._order_of(example)) for part in parts]
        is_complex = example.is_complex()
        self.builder.output(
            name, complex_numbers.join(call, (parts[0], parts[1])) if is_complex else parts[0]
        )

    def lower(self, node: Node) -> None:
        if node.target is operator.getitem:
            self._lowered[node] = self._lowered[node.args[0]][node.args[1]]
            return
        example = example_of(node)
        tensors = [
            x for other in (node, *node.all_input_nodes) for x in tensors_in(example_of(other))
        ]
        refuse_if(
            any(x.layout != torch.strided or x.is_nested for x in tensors),
            "on sparse or nested tensors",
        )
        if _only_restates_strides(node):
            self._lowered[node] = self._lowered[node.args[0]]
            return
        is_complex = any(x.is_complex() for x in tensors)
        lowering = complex_numbers.find(node.target) if is_complex else lowers.find(node.target)
        if lowering is None or not isinstance(node.target, torch._ops.OperatorBase):
            raise UnsupportedError(_why_not(node, is_complex))
        call = self._call(node, example)
        result = lowering(call, *self._arguments(node))
        if not isinstance(example, list | tuple):
            self._lowered[node] = self._settle(call, result, example)
            return
        read = {user.args[1] for user in node.users if user.target is operator.getitem}
        refuse_if(
            any(i >= len(result) or result[i] is None for i in read), "with its further results"
        )
        self._lowered[node] = {i: self._settle(call, result[i], example[i]) for i in read}

    def _lower_graph(self, module: GraphModule, arguments: list[Any]) -> list[Value]:
        """The graph of a branch or of a loop."""
        *nodes, output = module.graph.nodes
        self._lowered.update(zip(module.graph.find_nodes(op="placeholder"), arguments, strict=True))
        for node in nodes:
            refuse_if(is_assertion(node) and node.target != _ASSERT_METADATA, "around an assertion")
            if node.op == "get_attr" and tensors_in(example_of(node)):
                tensor = operator.attrgetter(node.target)(module)
                refuse_if(type(tensor) is not torch.Tensor, "around a constant")
                self.constant(node, node.name, tensor)
            if node.op == "call_function" and not is_number(node) and not is_assertion(node):
                self.lower(node)
        results = [self._lowered.get(x) for x in _pytree.tree_leaves(output.args)]
        refuse_if(not all(isinstance(x, Operand) for x in results), "that gives other than tensors")
        return [x.value for x in results if x]

    def _order_of(self, example: torch.Tensor) -> list[int]:
        return memory_order(example) if self._keeps_layouts else list(range(example.dim()))

    def _enter(self, node: Node, value: Value, order: list[int]) -> None:
        example = example_of(node)
        call = self._call(node, example)
        if example.is_complex():
            result: Any = tuple(
                call.transpose(x, order) for x in complex_numbers.split(call, value)
            )
        else:
            result = call.transpose(value, order)
        self._lowered[node] = self._settle(call, result, example)

    def _call(self, node: Node, example: Any) -> Call:
        modules = [path for path, _ in node.meta.get("nn_module_stack", {}).values()]
        name = f"{modules[-1]}/{node.name}" if modules and modules[-1] else node.name
        for first in tensors_in(example):
            count = len(example) if isinstance(example, list | tuple) else 1
            return Call(
                self.builder, self.sizes, name, first.dtype.to_real(), shape_of(first), count
            )
        dtype = torch.float64 if isinstance(example, torch.SymFloat) else torch.int64
        return Call(self.builder, self.sizes, name, dtype, ())

    def _arguments(self, node: Node) -> list[Any]:
        def lowered(other: Node) -> Any:
            example = example_of(other)
            if other.op == "get_attr" and not tensors_in(example):
                module = operator.attrgetter(other.target)(other.graph.owning_module)
                return functools.partial(self._lower_graph, module)
            return self._lowered[other] if tensors_in(example) else expression_of(example)

        given = list(map_arg(node.args, lowered))
        named = map_arg(node.kwargs, lowered)
        rest = (
            node.target._schema.arguments[len(given) :] if hasattr(node.target, "_schema") else []
        )
        arguments = given + [named.get(x.name, x.default_value) for x in rest]
        return [list(x) if isinstance(x, list) or type(x) is tuple else x for x in arguments]

    def _settle(self, call: Call, result: Any, example: Any) -> Any:
        """Gives a lowering's result the example's type."""
        if not isinstance(example, torch.Tensor):
            refuse_if(not expression_of(example).is_Symbol, "on this type")
            self.sizes.define(expression_of(example), call.cast(result))
            return None
        refuse_if(isinstance(result, tuple) != example.is_complex(), "from complex to real")
        dtype, shape = example.dtype.to_real(), shape_of(example)
        parts = [
            Operand(x.astype(dtype), dtype, shape)
            for x in (result if example.is_complex() else [result])
        ]
        self.sizes.learn(parts[0].value, shape)
        return Complex(*parts) if example.is_complex() else parts[0]


def _only_restates_strides(node: Node) -> bool:
    """Pools use `as_strided` to mark a result as channels-last, and move no element."""
    if node.target != torch.ops.aten.as_strided.default:
        return False

    def places(x: torch.Tensor) -> list[Any]:
        steps = [expression_of(x.stride(i)) for i, size in enumerate(shape_of(x)) if size != 1]
        return [shape_of(x), steps, expression_of(x.storage_offset())]

    return places(example_of(node)) == places(example_of(node.args[0]))


def _why_not(node: Node, is_complex: bool) -> str:
    if torch.Tag.nondeterministic_seeded in getattr(node.target, "tags", ()):
        return "it draws from PyTorch's random numbers"
    return "Ingot has no lowering for it" + " on complex tensors" * is_complex
