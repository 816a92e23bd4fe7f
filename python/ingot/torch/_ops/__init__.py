"""The lowerings of ATen's operators, by family. Importing one fills the tables in `_call`."""

from . import complex_numbers, indexing, layers, pointwise, reductions, shapes

__all__ = ["complex_numbers", "indexing", "layers", "pointwise", "reductions", "shapes"]
