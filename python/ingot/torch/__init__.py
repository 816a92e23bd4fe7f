"""PyTorch's two ways in. docs/python.md describes them.

    compiled = torch.compile(model, backend="ingot")
    engine = ingot.torch.export(model, (example,))

Both lower the functional ATen graphs that PyTorch traces to calls of a `Builder`.
"""

from ._backend import backend
from ._export import export
from ._fallbacks import FallbackWarning
from ._ranks import rank_options

__all__ = ["FallbackWarning", "backend", "export", "rank_options"]
