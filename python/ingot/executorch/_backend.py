"""Makes an engine of each part of an edge program. docs/formats.md describes what is stored."""

import json
from collections import defaultdict
from typing import Any

import sympy
import torch
from executorch.exir.backend.backend_details import BackendDetails, PreprocessResult
from executorch.exir.backend.compile_spec_schema import CompileSpec
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind, OutputKind
from torch.fx import Node

from ..builder import Value
from ..errors import UnsupportedError
from ..torch._examples import example_of, expression_of, numbers_in, tensors_in
from ..torch._network import Network, is_number
from ._edge import as_aten


class IngotBackend(BackendDetails):
    @staticmethod
    def preprocess(edge_program: ExportedProgram, compile_specs: list[CompileSpec]) -> Any:
        options = defaultdict(list)
        for key, value in json.loads(compile_specs[0].value):
            options[key].append(value)
        with as_aten(edge_program.graph_module):
            records = _Part(edge_program).records(options)
        return PreprocessResult(b"".join(len(x).to_bytes(8, "little") + x for x in records))


class _Part:
    """The engine's ports are the delegate's arguments, in their order, among those of its state."""

    def __init__(self, program: ExportedProgram) -> None:
        self._program = program
        self._network = Network(self._solve_for, keeps_layouts=False)
        self._tensors = {**program.state_dict, **program.constants}
        self._state: dict[str, Node] = {}
        self._given_sizes: list[sympy.Expr] = []

    def records(self, options: dict[str, list[str]]) -> list[bytes]:
        *nodes, output = self._program.graph.nodes
        self._add_inputs([node for node in nodes if node.op == "placeholder"])
        for node in nodes:
            if node.op == "call_function" and not is_number(node):
                self._network.lower(node)
        specs = self._program.graph_signature.output_specs
        for place, (node, spec) in enumerate(zip(output.args[0], specs, strict=True)):
            if spec.kind == OutputKind.BUFFER_MUTATION:
                name = f"state.{spec.target}"
                self._network.output(node, f"{name}.next", like=self._state[spec.target])
                options["alias"].append(f"{name}.next={name}")
            else:
                self._network.output(node, f"output.{place}")
        engine = self._network.builder.build(**options)
        return [engine.to_bytes(), *(_first_bytes(self._tensors[x]) for x in self._state)]

    def _add_inputs(self, placeholders: list[Node]) -> None:
        network, signature = self._network, self._program.graph_signature
        updated = set(signature.buffers_to_mutate.values())
        for node, spec in zip(placeholders, signature.input_specs, strict=True):
            example = example_of(node)
            if spec.target in updated:
                self._state[spec.target] = node
                network.input(node, f"state.{spec.target}")
            elif spec.kind != InputKind.USER_INPUT:
                network.constant(node, spec.target, self._tensors[spec.target])
            elif tensors_in(example):
                network.input(node, node.name)
            else:
                number = network.builder.input(node.name, _type_of(example), [])
                network.sizes.define(expression_of(example), number)
            self._given_sizes += [x for x in numbers_in(example) if isinstance(x, sympy.Expr)]

    def _solve_for(self, symbol: sympy.Symbol) -> Value:
        """Where a part begins in mid-model, its inputs' sizes may be such as 2 * n + 1."""
        for size in self._given_sizes:
            line = size.as_poly(symbol) if size.free_symbols == {symbol} else None
            if line is not None and line.degree() == 1:
                factor, offset = map(int, line.all_coeffs())
                return (self._network.sizes.value_of(size) - offset) / factor
        raise UnsupportedError(
            f"a part of the model needs the size {symbol}, which its inputs do not show: "
            "export with that size fixed"
        )


def _type_of(number: Any) -> str:
    if isinstance(number, bool | torch.SymBool):
        return "bool"
    return "int64" if isinstance(number, int | torch.SymInt) else "float64"


def _first_bytes(buffer: torch.Tensor) -> bytes:
    """None if all are zero, as a cache's are."""
    flat = buffer.detach().cpu().contiguous().reshape(-1).view(torch.uint8)
    return bytes(flat.numpy()) if flat.any() else b""
