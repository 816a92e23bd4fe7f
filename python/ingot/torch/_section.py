"""Running a section of a graph as an engine, between PyTorch's own operators."""

import functools
import itertools
import operator
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy
import torch
from torch._C._dynamo.guards import TensorGuards
from torch.fx import Node

from .._frameworks import Torch
from ..builder import Value
from ..context import Context
from ..runtime import Runtime
from ._examples import example_of, has_fixed_layout, inverse_of, memory_order
from ._network import Network, as_pairs
from ._partition import Section
from ._ranks import groups_in, rank_options

_address_of = torch.Tensor.data_ptr
_version_of = operator.attrgetter("_version")


@dataclass(frozen=True)
class Settings:
    runtime: tuple[tuple[str, Any], ...]
    build: dict[str, object]
    context: dict[str, object]
    tunes: bool


@functools.cache
def _runtime(options: tuple[tuple[str, Any], ...], group: Any = None) -> Runtime:
    return Runtime(**dict(options), **({} if group is None else rank_options(group)))


class _Layout:
    """Turns a tensor into a port's, whose axes are in the order of memory, and back."""

    def __init__(self, node: Node) -> None:
        example = example_of(node)
        order = memory_order(example)
        self._order = order if order != sorted(order) else None
        self._is_complex = example.is_complex()

    def to_port(self, tensor: torch.Tensor) -> torch.Tensor:
        tensor = tensor.permute(self._order) if self._order else tensor
        return as_pairs(tensor) if self._is_complex else tensor

    def from_port(self, tensor: torch.Tensor) -> torch.Tensor:
        tensor = torch.view_as_complex(tensor) if self._is_complex else tensor
        return tensor.permute(inverse_of(self._order)) if self._order else tensor


def _picker(places: list[int]) -> Callable[[tuple[Any, ...]], Sequence[Any]]:
    if len(places) > 1:  # It is several times as fast, but gives one item bare.
        return operator.itemgetter(*places)
    return lambda arguments: [arguments[place] for place in places]


class _Snapshot:
    """Tells whether some of the arguments are what they were, as far as PyTorch keeps count."""

    def __init__(self, places: list[int], arguments: tuple[Any, ...]) -> None:
        self.places = places
        self._pick = _picker(places)
        # Holding their memory keeps other tensors from getting the same addresses.
        self._held = [arguments[place].detach() for place in places]
        self._marks = self._marks_of(arguments)

    def holds(self, arguments: tuple[Any, ...]) -> bool:
        return self._marks_of(arguments) == self._marks

    def unchanged(self, arguments: tuple[Any, ...]) -> list[int]:
        now, then = (zip(*marks, strict=True) for marks in (self._marks_of(arguments), self._marks))
        return [place for place, a, b in zip(self.places, now, then, strict=True) if a == b]

    def _marks_of(self, arguments: tuple[Any, ...]) -> list[list[int]]:
        tensors = self._pick(arguments)
        return [list(map(read, tensors)) for read in (_address_of, _version_of)]


class _Lane:
    """A context, and the address at which it reads each steady input, if it does so in place."""

    def __init__(self, context: Context) -> None:
        self.context = context
        self.addresses: list[int | None] = []
        self._layouts: TensorGuards | None = None

    def check_layouts(self, steady: Sequence[torch.Tensor]) -> None:
        """Dynamo's own guards may pass over a parameter that is still the same object."""
        if self._layouts is None or not self._layouts.check(*steady):
            self.addresses = [None] * len(steady)
            self._layouts = TensorGuards(
                *steady, dynamic_dims_sizes=None, dynamic_dims_strides=None
            )


class _Lanes(threading.local):
    def __init__(self) -> None:
        self.by_stream: dict[int | None, _Lane] = {}


class _Program:
    """A section's engine, in which the frozen inputs are weights.

    Kernels read the others where they lie, so they see every write, however it was made. An input
    is steady if it was traced with fixed sizes and strides. Such a one is set again only when it
    has moved, so hundreds of parameters cost a call little.
    """

    def __init__(
        self, section: Section, settings: Settings, frozen: list[int], arguments: tuple[Any, ...]
    ) -> None:
        self.weights = _Snapshot(frozen, arguments)
        self._section = section
        self._settings = settings
        self._numbers: dict[sympy.Symbol, int] = {}
        self._network = network = Network(self._add_number, keeps_layouts=True)
        self._inputs = {}
        for place, node in enumerate(section.inputs):
            if place in frozen:
                network.constant(node, node.name, arguments[place])
            else:
                network.input(node, node.name)
                self._inputs[place] = node.name, _Layout(node)
        network.pool_variances([section.inputs[place] for place in self._inputs])
        for node in section.nodes:
            network.lower(node)
        self._outputs = {f"{node.name}.out": _Layout(node) for node in section.outputs}
        for node, name in zip(section.outputs, self._outputs, strict=True):
            network.output(node, name)
        for old, new in section.updates.items():
            network.output(new, f"{old.name}.next", like=old)
        aliases = {f"{old.name}.next": old.name for old in section.updates}
        engine = network.builder.build(alias=aliases, **settings.build)
        del self._network
        self.model = _runtime(settings.runtime, *groups_in(section.nodes)).load(engine)
        self._updated = [section.inputs.index(node) for node in section.updates]
        fixed = {x for x in self._inputs if has_fixed_layout(example_of(section.inputs[x]))}
        self._steady = sorted(fixed - set(self._updated))
        self._unsteady = sorted(self._inputs.keys() - self._steady)
        self._pick_steady = _picker(self._steady)
        self._lanes = _Lanes()
        self._lender = Torch(torch)
        self._is_tuned = not settings.tunes

    def _add_number(self, symbol: sympy.Symbol) -> Value:
        """A size comes as the shape of an empty tensor, which the host knows without waiting."""
        network = self._network
        self._numbers[symbol] = len(self._section.inputs) + self._section.symbols.index(symbol)
        if symbol.is_integer and symbol.is_nonnegative:
            return network.sizes.size_of(network.builder.input(f"#{symbol}", "bool", [None, 0]), 0)
        return network.builder.input(f"#{symbol}", "int64" if symbol.is_integer else "float64", [])

    def run(self, arguments: tuple[Any, ...]) -> list[torch.Tensor]:
        lender = self._lender
        lane = self._lane()
        context = lane.context
        steady = self._pick_steady(arguments)
        lane.check_layouts(steady)
        addresses: list[int | None] = list(map(_address_of, steady))
        inputs = dict(self._port(place, arguments) for place in self._unsteady)
        for i in itertools.compress(itertools.count(), map(operator.ne, addresses, lane.addresses)):
            name, tensor = self._port(self._steady[i], arguments)
            inputs[name] = tensor
            lane.addresses[i] = None  # The call may fail.
            if not self._is_read_at(addresses[i], tensor):
                addresses[i] = None  # A copy would go stale.
        for symbol, place in self._numbers.items():
            inputs[f"#{symbol}"] = _carrier(symbol, arguments[place])
        states = {name: inputs[name] for name in self.model.engine.aliases.values()}
        copies = {
            name: lender.usable_copy(x) for name, x in states.items() if not lender.is_usable(x)
        }
        outputs = context._run(inputs | copies, lender)
        lane.addresses = addresses
        if not self._is_tuned:
            self._is_tuned = True
            context.tune()
        for name, copy in copies.items():
            states[name].detach().copy_(copy)
        for place in self._updated:
            torch.autograd.graph.increment_version(arguments[place])
        return [layout.from_port(outputs[name]) for name, layout in self._outputs.items()]

    def _lane(self) -> _Lane:
        stream = self._lender.stream(self.model.runtime.device)
        lanes = self._lanes.by_stream
        if stream not in lanes:
            lanes[stream] = _Lane(self.model.context(stream, **self._settings.context))
        return lanes[stream]

    def _port(self, place: int, arguments: tuple[Any, ...]) -> tuple[str, torch.Tensor]:
        name, layout = self._inputs[place]
        return name, layout.to_port(arguments[place])

    def _is_read_at(self, address: int | None, tensor: torch.Tensor) -> bool:
        is_here = self._lender.device_of(tensor) == self.model.runtime.device
        return is_here and self._lender.is_usable(tensor) and _address_of(tensor) == address


def _carrier(symbol: sympy.Symbol, number: int | float) -> Any:
    if symbol.is_integer and symbol.is_nonnegative:
        return np.empty((int(number), 0), bool)
    return np.array(number, np.int64 if symbol.is_integer else np.float64)


class CompiledSection:
    """It takes the section's inputs and then its symbols, and compiles at the first call.

    The `frozen` inputs become the engine's weights, which are laid out and folded once. One that
    PyTorch then reports to have changed is an input from there on.
    """

    __name__ = "ingot_section"

    def __init__(self, section: Section, settings: Settings, frozen: list[int]) -> None:
        self._section = section
        self._settings = settings
        self._frozen = frozen
        self._program: _Program | None = None
        self._lock = threading.Lock()

    def __call__(self, *arguments: Any) -> list[torch.Tensor]:
        program = self._program
        if program is None or not _is_current(program, arguments):
            program = self._compile(arguments)
        return program.run(arguments)

    def _compile(self, arguments: tuple[Any, ...]) -> _Program:
        with self._lock:
            program = self._program
            if program is not None and _is_current(program, arguments):
                return program
            # A tensor that was made in inference mode keeps no count of its changes.
            frozen = [place for place in self._frozen if not arguments[place].is_inference()]
            if program is not None and frozen == self._frozen:
                frozen = program.weights.unchanged(arguments)
            elif program is not None:
                frozen = []
            self._frozen = frozen
            self._program = _Program(self._section, self._settings, frozen, arguments)
            return self._program


def _is_current(program: _Program, arguments: tuple[Any, ...]) -> bool:
    try:
        return program.weights.holds(arguments)
    except RuntimeError:  # One of them has no version.
        return False
