"""Divides a graph between Ingot, which gets sections of it, and PyTorch, which keeps the rest."""

import functools
import operator
from collections.abc import Iterable
from dataclasses import dataclass, field

import sympy
import torch
from torch.fx import Graph, Node

from ..builder import Value
from ..errors import Error
from ._examples import example_of, numbers_in, tensors_in
from ._network import Network, is_assertion, is_number
from ._ranks import group_of, groups_in, has_nccl, is_wait

_COPY_INTO = torch.ops.aten.copy_.default


@dataclass(eq=False)
class Section:
    """`updates` has the new values of the inputs that it overwrites."""

    nodes: list[Node] = field(default_factory=list)
    outputs: list[Node] = field(default_factory=list)
    updates: dict[Node, Node] = field(default_factory=dict)

    @functools.cached_property
    def inputs(self) -> list[Node]:
        own = set(self.nodes)
        read = [other for node in self.nodes for other in node.all_input_nodes]
        read += [*self.updates, *self.updates.values()]
        return [x for x in dict.fromkeys(read) if x not in own and tensors_in(example_of(x))]

    @functools.cached_property
    def symbols(self) -> list[sympy.Symbol]:
        """Those that it may need, and that are neither an input's size nor found by itself."""
        nodes = {other for node in self.nodes for other in (node, *node.all_input_nodes)}
        numbers = {x for node in nodes for x in numbers_in(example_of(node))}
        symbols = {symbol for x in numbers for symbol in getattr(x, "free_symbols", ())}
        given = {x for node in self.inputs for x in numbers_in(example_of(node))}
        found = {x for node in self.nodes for x in _sizes_found_by(node)}
        return sorted(symbols - given - found, key=str)


def _sizes_found_by(node: Node) -> set[sympy.Expr]:
    """Those of its results that depend on data."""
    if not node.meta.get("unbacked_bindings"):
        return set()
    given = {x for other in node.all_input_nodes for x in numbers_in(example_of(other))}
    return set(numbers_in(example_of(node))) - given


def obstacle_to(node: Node) -> str | None:
    """Why it cannot be lowered, which is found by trying."""

    def any_number(symbol: sympy.Symbol) -> Value:
        return network.builder.input(f"#{symbol}", "int64" if symbol.is_integer else "float64", [])

    if node.target is operator.getitem:
        return None
    network = Network(any_number, keeps_layouts=False)
    try:
        for other in Section([node]).inputs:
            network.input(other, other.name)
        network.lower(node)
    except Error as error:
        return str(error)
    return None


def _is_view(node: Node) -> bool:
    return bool(getattr(node.target, "is_view", False))


class Partition:
    """`steps` are sections and PyTorch's nodes, in order.

    Views, and arithmetic on sizes, are loose: whoever reads one works it out. So they never cut a
    section in two, and a view that PyTorch gets is of the tensor that it should be.
    """

    def __init__(self, graph: Graph) -> None:
        tensors = [x for node in graph.nodes for x in tensors_in(example_of(node))]
        self.device = next((x.device for x in tensors if x.is_cuda), torch.device("cpu"))
        self._groups = [x for x in groups_in(graph.nodes) if has_nccl(x, self.device)]
        self.steps: list[Section | Node] = []
        self.obstacles: dict[Node, str] = {}
        self._movable: dict[Node, bool] = {}
        self._loose: set[Node] = set()
        self._homes: dict[Node, Section] = {}
        self._open = Section()
        *nodes, output = graph.nodes
        for node in nodes:
            if node.op == "call_function":
                self._place(node)
        self._close()
        self._take_over_updates()
        self._connect(output, {node: place for place, node in enumerate(nodes)})

    def _place(self, node: Node) -> None:
        if node.target is operator.getitem:
            if node.args[0] in self._loose:
                self._loose.add(node)
            elif home := self._homes.get(node.args[0]):
                self._homes[node] = home
                home.nodes.append(node)
            else:
                self.steps.append(node)
        elif is_number(node):
            self._loose.add(node)
        elif is_assertion(node) or node.target == _COPY_INTO or self._waits_for_pytorch(node):
            self._leave(node)
        elif obstacle := self._obstacle(node):
            self.obstacles[node] = obstacle
            self._leave(node)
        elif _is_view(node):
            self._loose.add(node)
        else:
            self._homes[node] = self._open
            self._open.nodes.append(node)

    def _waits_for_pytorch(self, node: Node) -> bool:
        """For a collective of its own, which no engine can wait for."""
        return is_wait(node) and not all(
            self._homes.keys() & self._behind([x], passes_numbers=False)
            for x in node.all_input_nodes
        )

    def _obstacle(self, node: Node) -> str | None:
        if (group := group_of(node)) is not None and group not in self._groups[:1]:
            return "Ingot takes the collectives of one process group, whose backend is NCCL"
        if node.meta.get("unbacked_bindings") and not tensors_in(example_of(node)):
            return "it makes a Python number of a tensor"
        results = [x for x in tensors_in(example_of(node))[:1] if not self._may_move(node, x)]
        inputs = [x for other in node.all_input_nodes for x in tensors_in(example_of(other))]
        for tensor in results + [x for x in inputs if not x.is_cpu]:
            if tensor.device != self.device:
                return f"it works on {tensor.device}, and the rest on {self.device}"
        return obstacle_to(node)

    def _may_move(self, node: Node, result: torch.Tensor) -> bool:
        """PyTorch keeps scalars on the host. One that only feeds the device can be made there."""
        if node not in self._movable:
            self._movable[node] = (
                result.is_cpu
                and result.dim() == 0
                and all(self._runs_on_device(user) for user in node.users)
            )
        return self._movable[node]

    def _runs_on_device(self, node: Node) -> bool:
        is_plain = node.op == "call_function" and node.target != _COPY_INTO
        return is_plain and not _is_view(node) and not is_number(node) and not self._obstacle(node)

    def _leave(self, node: Node) -> None:
        """A node that needs nothing from the open section runs before it, and does not end it."""
        writes = getattr(getattr(node.target, "_schema", None), "is_mutable", True)
        if writes or any(
            self._homes.get(x) is self._open for x in self._behind(node.all_input_nodes)
        ):
            self._close()
        self.steps.append(node)

    def _close(self) -> None:
        if self._open.nodes:
            self.steps.append(self._open)
            self._open = Section()

    def _behind(self, nodes: Iterable[Node], passes_numbers: bool = True) -> dict[Node, None]:
        """These nodes, and all that loose ones among them are made from."""
        found: dict[Node, None] = {}
        waiting = list(nodes)
        while waiting:
            node = waiting.pop()
            if node not in found and (passes_numbers or not is_number(node)):
                found[node] = None
                waiting += node.all_input_nodes if node in self._loose else []
        return found

    def _take_over_updates(self) -> None:
        """An engine writes over its inputs only if nothing after it could read their old values."""
        sections = [step for step in self.steps if isinstance(step, Section)]
        if not sections:
            return
        last = sections[-1]
        end = self.steps.index(last) + 1
        copies = self.steps[end:]
        if all(
            isinstance(x, Node)
            and x.target == _COPY_INTO
            and not x.users
            and self._can_update(*x.args[:2])
            for x in copies
        ):
            last.updates = {x.args[0]: x.args[1] for x in copies if isinstance(x, Node)}
            del self.steps[end:]

    def _can_update(self, target: Node, source: Node) -> bool:
        old, new = example_of(target), example_of(source)
        is_plain = old.device == new.device == self.device and old.dtype == new.dtype
        return bool(target.op == "placeholder" and is_plain and not old.is_complex())

    def _connect(self, output: Node, places: dict[Node, int]) -> None:
        sections = [step for step in self.steps if isinstance(step, Section)]
        readers = [output, *(step for step in self.steps if isinstance(step, Node))]
        wanted = self._behind(x for node in readers for x in node.all_input_nodes)
        wanted |= {x: None for x in places if is_wait(x) and not x.users}  # Other ranks need it.
        first_with_size = {
            size: node
            for node in reversed(places)
            if isinstance(example_of(node), torch.Tensor)
            for size in numbers_in(example_of(node))
        }
        for section in reversed(sections):
            read = [x for node in section.nodes for x in node.all_input_nodes]
            behind = self._behind([*read, *section.updates.values()], passes_numbers=False)
            section.outputs = [node for node in section.nodes if node in wanted]
            section.nodes = sorted(
                {*section.nodes, *(behind.keys() & self._loose)}, key=places.__getitem__
            )
            wanted |= dict.fromkeys(section.inputs)
            wanted |= {first_with_size[x]: None for x in section.symbols if x in first_with_size}
