"""A whole model as an engine, which then needs no PyTorch."""

from collections.abc import Mapping, Sequence
from typing import Any

import sympy
import torch
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind, OutputKind
from torch.fx import Node
from torch.utils import _pytree
from torch.utils._sympy.functions import ToFloat

from ..builder import Value
from ..engine import Engine
from ..errors import ArgumentError, Error, UnsupportedError
from ._decompositions import decompositions_for_export
from ._examples import describe, example_of, expression_of, is_symbolic, shape_of, tensors_in
from ._network import Network, is_assertion, is_number
from ._partition import obstacle_to
from ._ranks import allow_export_of_dtensors, groups_in


def export(
    model: torch.nn.Module | ExportedProgram,
    example_inputs: Sequence[Any] | Mapping[str, Any] | torch.Tensor = (),
    dynamic_shapes: Any = None,
    **options: object,
) -> Engine:
    """`dynamic_shapes` is that of `torch.export.export`, and the options are `Builder.build`'s."""
    if not isinstance(model, ExportedProgram):
        if isinstance(example_inputs, Mapping):
            first, named = (), dict(example_inputs)
        else:
            is_one = isinstance(example_inputs, torch.Tensor)
            first, named = (example_inputs,) if is_one else tuple(example_inputs), {}
        allow_export_of_dtensors()
        with torch.no_grad():
            model = torch.export.export(model, first, named, dynamic_shapes=dynamic_shapes)
    program = model.run_decompositions(decompositions_for_export(model.graph))
    return _Exporter(program).build(options)


class _Exporter:
    def __init__(self, program: ExportedProgram) -> None:
        self._program = program
        self._signature = program.graph_signature
        self._network = Network(_unknown, keeps_layouts=False)
        self._inputs: dict[str, Node] = {}

    def build(self, options: dict[str, object]) -> Engine:
        nodes = list(self._program.graph.nodes)
        calls = [node for node in nodes if node.op == "call_function" and not is_number(node)]
        if len(groups_in(calls)) > 1:
            raise UnsupportedError(
                "the model has collectives of several process groups, and an engine has one "
                'communicator: export its parts, or use torch.compile with backend="ingot"'
            )
        # A change of precision looks at the weights, even if it then strips them.
        strips = options.get("strip_weights") is True and not options.get("precision")
        self._add_inputs([node for node in nodes if node.op == "placeholder"], strips)
        try:
            for node in calls:
                self._add(node)
        except Error as error:
            obstacles = {
                f"  {describe(x)}: {why}"
                for x in calls
                if not is_assertion(x) and (why := obstacle_to(x))
            }
            if not obstacles:
                raise
            raise UnsupportedError(
                "the model cannot be exported whole. Replace these, or use torch.compile with "
                'backend="ingot", which leaves them to PyTorch:\n' + "\n".join(sorted(obstacles))
            ) from error
        self._require_what_was_assumed()
        aliases = self._add_outputs(nodes[-1].args[0])
        return self._network.builder.build(**{**options, "alias": [aliases, options.get("alias")]})

    def _add(self, node: Node) -> None:
        if node.target == torch.ops.aten._assert_scalar.default:
            self._require(
                expression_of(example_of(node.args[0])) if isinstance(node.args[0], Node) else True
            )
        elif not is_assertion(node):
            self._network.lower(node)

    def _add_inputs(self, placeholders: list[Node], strips_weights: bool) -> None:
        network = self._network
        tensors = {**self._program.state_dict, **self._program.constants}
        updated = {
            x.target for x in self._signature.output_specs if x.kind != OutputKind.USER_OUTPUT
        }
        ports: list[tuple[str, Value, Any]] = []
        for node, spec in zip(placeholders, self._signature.input_specs, strict=True):
            example = example_of(node)
            name = spec.target or node.name
            if spec.kind != InputKind.USER_INPUT and name not in updated:
                if node.users:
                    is_left_out = strips_weights and spec.kind == InputKind.PARAMETER
                    (network.placeholder if is_left_out else network.constant)(
                        node, name, tensors[name]
                    )
            elif tensors_in(example):
                ports.append((name, network.input(node, name), shape_of(example)))
                self._inputs[name] = node
            elif is_symbolic(example) and isinstance(expression_of(example), sympy.Symbol):
                network.sizes.define(
                    expression_of(example), network.builder.input(name, "int64", [])
                )
        self._relate(
            [
                (name, port, axis, size)
                for name, port, shape in ports
                for axis, size in enumerate(shape)
                if not isinstance(size, int)
            ]
        )

    def _relate(self, dimensions: list[tuple[str, Value, int, sympy.Expr]]) -> None:
        """To a builder, each dynamic dimension of an input is free."""
        sizes = self._network.sizes
        for _, port, axis, size in dimensions:
            if not sizes.knows(size):  # PyTorch allows a * n + b.
                (symbol,) = size.free_symbols
                factor, offset = map(int, sympy.Poly(size, symbol).all_coeffs())
                sizes.define(symbol, (sizes.size_of(port, axis) - offset) / factor)
        for name, port, axis, size in dimensions:
            (symbol,) = size.free_symbols
            factor, offset = map(int, sympy.Poly(size, symbol).all_coeffs())
            excess = sizes.size_of(port, axis) - (sizes.value_of(symbol) * factor + offset)
            margin = self._network.builder.add("Min", excess, -excess)
            sizes.require_margin(margin, f"that dimension {axis} of {name} is {size}")

    def _require_what_was_assumed(self) -> None:
        for size, limits in self._program.range_constraints.items():
            # As in PyTorch, tracing with sizes from 2 on stands for 0 and 1 too.
            if limits.lower.is_Integer and limits.lower > 2:
                self._require(sympy.Ge(size, limits.lower, evaluate=False))
            if limits.upper.is_Integer:
                self._require(sympy.Le(size, limits.upper, evaluate=False))
        shape_environments = {
            size.node.shape_env
            for node in self._inputs.values()
            for size in example_of(node).shape
            if is_symbolic(size)
        }
        for environment in shape_environments:
            for guard in environment.guards:
                self._require(environment.replace(guard.expr))

    def _require(self, condition: Any) -> None:
        sizes = self._network.sizes
        # PyTorch writes some of the relations between dimensions in floating point.
        condition = sympy.sympify(condition).replace(ToFloat, sympy.Id)
        condition = condition.xreplace({x: sympy.Rational(x) for x in condition.atoms(sympy.Float)})
        if condition.free_symbols and sizes.knows(condition):
            sizes.require(condition)

    def _add_outputs(self, results: list[Any]) -> dict[str, str]:
        """Gives the aliases."""
        names = iter(_output_names(self._program.call_spec.out_spec))
        aliases = {}
        for node, spec in zip(results, self._signature.output_specs, strict=True):
            if spec.kind != OutputKind.USER_OUTPUT:
                aliases[f"{spec.target}.next"] = spec.target
                self._network.output(node, f"{spec.target}.next", like=self._inputs[spec.target])
                continue
            name = next(names)
            if isinstance(node, Node):
                self._network.output(node, name)
            elif node is not None:
                self._network.builder.output(name, self._network.sizes.value_of(node))
        return aliases


def _unknown(symbol: sympy.Symbol) -> Value:
    raise ArgumentError(f"the size {symbol} is none of the inputs': make it an input's dimension")


def _with_plain_dicts(tree: Any) -> Any:
    """PyTorch may know no keys for a library's own kind, as for the results of diffusers."""
    if isinstance(tree, Mapping):
        return {key: _with_plain_dicts(x) for key, x in tree.items()}
    return _pytree.tree_map_only(
        Mapping, _with_plain_dicts, tree, is_leaf=lambda x: isinstance(x, Mapping)
    )


def _output_names(structure: Any) -> list[str]:
    """`output` for one tensor, `output.0` for a tuple's first, and a dictionary's own keys."""
    results = _with_plain_dicts(_pytree.tree_unflatten([0] * structure.num_leaves, structure))
    names = []
    for path, _ in _pytree.tree_flatten_with_path(results)[0]:
        words = [str(key).strip("[]'.") for key in path]
        is_named = path and not isinstance(path[0], _pytree.SequenceKey)
        names.append(".".join(words if is_named else ["output", *words]))
    return names
