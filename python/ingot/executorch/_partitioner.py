"""Chooses the nodes of an edge program that become engines."""

import json
import operator
from typing import Any

import torch
from executorch.exir.backend.compile_spec_schema import CompileSpec
from executorch.exir.backend.partitioner import DelegationSpec, Partitioner, PartitionResult
from executorch.exir.backend.utils import tag_constant_data, tag_mutated_buffer
from torch.export import ExportedProgram
from torch.fx import Node
from torch.fx.passes.infra.partitioner import CapabilityBasedPartitioner
from torch.fx.passes.operator_support import create_op_support

from .._options import options_of
from ..torch._decompositions import decompositions
from ..torch._examples import example_of, tensors_in
from ..torch._network import is_assertion, is_number
from ..torch._partition import obstacle_to
from ._backend import IngotBackend
from ._edge import as_aten

# Those that the delegate can pass to an engine.
_TYPES = {
    *(torch.bfloat16, torch.float16, torch.float32, torch.float64),
    *(torch.bool, torch.int8, torch.int16, torch.int32, torch.int64, torch.uint8),
}


class IngotPartitioner(Partitioner):
    def __init__(self, keeps_state: bool = False, **options: object) -> None:
        """If it keeps state, the buffers that a method updates stay on the device, and no other
        method sees them. The options are `Builder.build`'s."""
        super().__init__()
        self._keeps_state = keeps_state
        self._are_zeros: dict[str, bool] = {}  # By the time of `partition`, buffers have no values.
        stored = CompileSpec("options", json.dumps(options_of(options)).encode())
        self._delegation = DelegationSpec(IngotBackend.__name__, [stored])

    def transform_for_pre_decomposition(self, exported_program: ExportedProgram) -> ExportedProgram:
        for name, buffer in exported_program.named_buffers():
            self._are_zeros[name] = self._are_zeros.get(name, True) and not buffer.any()
        return exported_program.run_decompositions(decompositions())

    def ops_to_not_decompose(self, ep: ExportedProgram) -> tuple[list[Any], None]:
        """Attention and the norms, among others, have better kernels than their expansions.

        An operator stays whole in all of its nodes or in none. To tell them apart, ExecuTorch
        would trace stand-ins, whose results have other strides than the views after them expect.
        """
        nodes = [x for x in ep.graph.nodes if isinstance(x.target, torch._ops.OpOverload)]
        nodes = [x for x in nodes if torch.Tag.core not in x.target.tags and not x.target.is_view]
        left = {x.target for x in nodes if not _is_taken(x)}
        return [x for x in dict.fromkeys(node.target for node in nodes) if x not in left], None

    def partition(self, exported_program: ExportedProgram) -> PartitionResult:
        module = exported_program.graph_module
        with as_aten(module):
            taken = {node for node in module.graph.nodes if _is_taken(node)}
        support = create_op_support(lambda _, node: node in taken)
        parts = CapabilityBasedPartitioner(module, support, allows_single_node_partition=True)
        tags = {}
        for part in parts.propose_partitions():
            if not all(map(is_number, part.nodes)):
                tags[f"ingot_{part.id}"] = self._delegation
                for node in part.nodes:
                    node.meta["delegation_tag"] = f"ingot_{part.id}"
        tag_constant_data(exported_program)
        if self._keeps_state:
            tag_mutated_buffer(exported_program)
        self._keep_first_values(exported_program)
        return PartitionResult(exported_program, tags)

    def _keep_first_values(self, program: ExportedProgram) -> None:
        """Of a buffer that is updated, ExecuTorch would store only the shape."""
        signature = program.graph_signature
        for node in program.graph.find_nodes(op="placeholder"):
            name = signature.inputs_to_buffers.get(node.name)
            if name in signature.buffers_to_mutate.values() and not self._are_zeros.get(name):
                node.meta["et_init_buffer"] = True


def _is_taken(node: Node) -> bool:
    if node.op == "get_attr":  # A branch, or a loop's body.
        return all(map(_is_taken, node.users))
    if node.op != "call_function" or is_assertion(node):
        return False
    if node.target is operator.getitem:
        return _is_taken(node.args[0])
    tensors = [x for other in (node, *node.all_input_nodes) for x in tensors_in(example_of(other))]
    return all(x.dtype in _TYPES for x in tensors) and (is_number(node) or not obstacle_to(node))
