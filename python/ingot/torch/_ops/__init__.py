"""The lowerings of ATen's operators, by family. Importing one fills the tables in `_call`."""

from . import (
    complex_numbers,
    detection,
    flow,
    indexing,
    layers,
    pointwise,
    recurrent,
    reductions,
    shapes,
)

__all__ = [
    "complex_numbers",
    "detection",
    "flow",
    "indexing",
    "layers",
    "pointwise",
    "recurrent",
    "reductions",
    "shapes",
]
