"""The lowerings of ATen's operators, by family. Importing one fills the tables in `_call`."""

from . import (
    collectives,
    complex_numbers,
    detection,
    flow,
    indexing,
    layers,
    pointwise,
    recurrent,
    reductions,
    resizing,
    shapes,
)

__all__ = [
    "collectives",
    "complex_numbers",
    "detection",
    "flow",
    "indexing",
    "layers",
    "pointwise",
    "recurrent",
    "reductions",
    "resizing",
    "shapes",
]
