"""Ingot as a back end of ExecuTorch. docs/executorch.md describes it.

edge = to_edge_transform_and_lower(exported, partitioner=[IngotPartitioner()])
ingot.executorch.register()  # Where the .pte runs.
"""

from ._backend import IngotBackend
from ._delegate import register
from ._partitioner import IngotPartitioner

__all__ = ["IngotBackend", "IngotPartitioner", "register"]
