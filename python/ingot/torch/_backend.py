"""The backend of `torch.compile`."""

import functools
import operator
from collections.abc import Callable, Mapping
from typing import Any

import sympy
import torch
import torch._inductor.config
from functorch.compile import make_boxed_func
from torch._dynamo.backends.common import aot_autograd
from torch.fx import Graph, GraphModule, Node

from ..errors import ArgumentError
from ._decompositions import decompositions
from ._examples import describe, example_of, is_symbolic, numbers_in
from ._fallbacks import warn_of, warn_of_graph_break, watch_recurrent_layers
from ._network import BATCH_NORM
from ._ops.recurrent import keep_layers_whole
from ._ops.resizing import keep_resizing_whole
from ._partition import Partition, Section
from ._section import CompiledSection, Settings

_FREEZING = ("none", "tracked", "all")
_FOR_BUILDS = ("keep_fp32", "precision", "quantize")
_FOR_CONTEXTS = ("graphs", "pin_kernels", "specialize")


def backend(
    module: GraphModule,
    inputs: list[Any],
    mode: str | None = None,
    options: Mapping[str, Any] | None = None,
) -> Any:
    options = {
        "tune": (mode or "").startswith("max-autotune"),
        "freeze": "all" if torch._inductor.config.freezing else "none",
        **(options or {}),
    }
    if options["freeze"] not in _FREEZING:
        raise ArgumentError(f"the option 'freeze' must be one of {', '.join(_FREEZING)}")
    if options.get("quantize") and options["freeze"] == "none":
        raise ArgumentError(
            "the option 'quantize' rounds a copy of the weights, which would not follow their "
            "changes: if they will have none, add the option freeze='all'"
        )
    warn_of_graph_break(module)
    if not torch.is_grad_enabled():
        keep_layers_whole(module)
        keep_resizing_whole(module)
    return aot_autograd(
        inference_compiler=functools.partial(_compile, options),
        fw_compiler=_leave_for_training,
        bw_compiler=lambda module, _: make_boxed_func(module.forward),
        decompositions=decompositions(),
        keep_inference_input_mutations=True,
    )(module, inputs)


watch_recurrent_layers(backend)


def _leave_for_training(module: GraphModule, _: list[Any]) -> Any:
    warn_of({"the model": "gradients are wanted: call it under torch.no_grad()"})
    return make_boxed_func(module.forward)


def _compile(options: dict[str, Any], module: GraphModule, _: list[Any]) -> Any:
    partition = Partition(module.graph)
    if partition.obstacles:
        warn_of({describe(node): why for node, why in partition.obstacles.items()})
    settings = _settings(options, partition.device)
    frozen = _frozen(module, options["freeze"])

    def compiled(section: Section) -> CompiledSection:
        places = [place for place, node in enumerate(section.inputs) if node in frozen]
        return CompiledSection(section, settings, places)

    graph = _Rewriter(module.graph, compiled).rewrite(partition.steps)
    return make_boxed_func(GraphModule(module, graph).forward)


def _settings(options: dict[str, Any], device: torch.device) -> Settings:
    runtime = {"device": str(device), "tf32": _allows_tf32(), **options}
    del runtime["freeze"]
    build, context = (
        {key: runtime.pop(key, None) for key in keys} for keys in (_FOR_BUILDS, _FOR_CONTEXTS)
    )
    tunes = runtime.pop("tune")
    return Settings(
        tuple((key, tuple(x) if isinstance(x, list) else x) for key, x in runtime.items()),
        build,
        context,
        tunes,
    )


def _allows_tf32() -> bool:
    products = torch.backends.cuda.matmul
    precision = getattr(products, "fp32_precision", None)
    return bool(products.allow_tf32 if precision is None else precision == "tf32")


def _frozen(module: GraphModule, freeze: str) -> set[Node]:
    """The tensors that are taken as constants: those that the code spells out, and on request the
    modules' own. PyTorch counts only some writes to those, and a check of their elements would
    take as long as reading them."""
    graph = module.graph
    literals = {x for x in graph.find_nodes(op="get_attr") if _is_literal(module, x)}
    if freeze == "none":
        return literals
    placeholders = graph.find_nodes(op="placeholder")
    facts = torch._guards.TracingContext.get().fw_metadata
    own = {placeholders[place] for place in facts.static_input_indices}
    changing = {
        x.args[0] for x in graph.find_nodes(op="call_function", target=torch.ops.aten.copy_.default)
    }
    changing |= {placeholders[place] for place, x in enumerate(facts.input_info) if x.mutates_data}
    if freeze == "tracked":  # PyTorch updates these two without counting a change.
        norms = graph.find_nodes(op="call_function", target=BATCH_NORM)
        changing |= {x for node in norms for x in node.args[3:5]}
    return literals | (own - changing)


def _is_literal(module: GraphModule, constant: Node) -> bool:
    """Tracing also makes constants of tensors that live on, such as one over an array's memory."""
    is_fresh = all(x.target == torch.ops.aten.lift_fresh_copy.default for x in constant.users)
    tensor = operator.attrgetter(constant.target)(module)
    return is_fresh and torch.is_tensor(tensor) and bool(tensor.untyped_storage().resizable())


class _Rewriter:
    """Writes the graph that PyTorch runs, in which each section is one call."""

    def __init__(self, old: Graph, compiled: Callable[[Section], CompiledSection]) -> None:
        self._old = old
        self._compiled = compiled
        self._new = Graph()
        self._nodes: dict[Node, Node] = {}
        self._sources: dict[sympy.Expr, tuple[Node, int]] = {}

    def rewrite(self, steps: list[Section | Node]) -> Graph:
        for node in self._old.find_nodes(op="placeholder"):
            self._copy(node)
        for step in steps:
            if isinstance(step, Node):
                self._copy(step)
            elif step.outputs or step.updates:
                self._call(step)
        self._copy(next(iter(reversed(self._old.nodes))))
        return self._new

    def _copy(self, node: Node) -> Node:
        if node not in self._nodes:
            self._nodes[node] = self._new.node_copy(node, self._copy)
            self._note_numbers(node)
        return self._nodes[node]

    def _note_numbers(self, node: Node) -> None:
        if not isinstance(example_of(node), list | tuple):
            for axis, number in enumerate(numbers_in(example_of(node))):
                self._sources.setdefault(number, (node, axis))

    def _call(self, section: Section) -> None:
        arguments = (*map(self._copy, section.inputs), *map(self._number, section.symbols))
        results = self._new.call_function(self._compiled(section), arguments)
        for place, node in enumerate(section.outputs):
            self._nodes[node] = self._new.call_function(operator.getitem, (results, place))
            self._note_numbers(node)

    def _number(self, symbol: sympy.Symbol) -> Node:
        node, axis = self._sources[symbol]
        if is_symbolic(example_of(node)):
            return self._nodes[node]
        return self._new.call_method("size", (self._nodes[node], axis))
