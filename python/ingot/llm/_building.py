"""Engines from checkpoints."""

from .. import _native
from .._options import PathLike, c_text, options_of
from ..engine import Engine


def build(
    folder: PathLike,
    dtype: str | None = None,
    capacity: int | None = None,
    quantize: str | None = None,
    packed: bool = True,
    **options: object,
) -> Engine:
    """Of a Hugging Face folder or a GGUF file. Every engine is `packed`: it takes several texts."""
    options |= {"dtype": dtype, "capacity": capacity, "quantize": quantize}
    return Engine(_native.build_from_checkpoint(c_text(folder), options_of(options)))


def adapt(engine: Engine, folder: PathLike) -> Engine:
    """An engine with the LoRA adapter in this folder, which `Model.refit` takes."""
    return Engine(_native.adapt_llm(engine._handle, c_text(folder)))
