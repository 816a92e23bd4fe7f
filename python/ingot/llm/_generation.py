"""Continuing a text, a token at a time."""

import json
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._types import code_of, numpy_type
from ..errors import ArgumentError
from ..runtime import Model

# The window grows in steps, so most tokens have the shapes, and the CUDA graph, of the last.
_STEP = 256
# A long prompt goes in pieces, which bounds the working memory.
_PIECE = 512


def generate(
    model: Model, prompt: Sequence[int], choose: Callable[[NDArray[np.float32]], Any] = np.argmax
) -> Iterator[int]:
    """Yields what `choose` picks from each step's logits, until that ends the text or the cache is
    full. The token that ends it is not yielded."""
    metadata = model.engine.describe()["metadata"]
    caches = [port for port in model.engine.inputs if port.name in model.engine.aliases.values()]
    if "end_tokens" not in metadata or not caches:
        raise ArgumentError("the engine is not a language model: build it with ingot.llm.build")
    capacity = caches[0].shape[2] or 0
    if not 0 < len(prompt) <= capacity:
        raise ArgumentError(
            f"the prompt has {len(prompt)} tokens, but needs from 1 to the capacity of {capacity}"
        )
    if min(prompt) < 0:
        raise ArgumentError("the prompt has a negative token")
    ends = json.loads(metadata["end_tokens"])
    context = model.context()
    for port in caches:
        context.set_input(
            port.name, np.zeros([size or 0 for size in port.shape], numpy_type(code_of(port.dtype)))
        )

    waiting, start = list(prompt), 0
    while start < capacity:
        piece, waiting = waiting[:_PIECE], waiting[_PIECE:]
        end = start + len(piece)
        window = np.empty((min(end + -end % _STEP, capacity), 0), bool)
        outputs = context.run(
            {"tokens": np.array(piece, np.int64), "start": np.int64(start), "window": window},
            ["logits"],
        )
        start = end
        if not waiting:
            token = int(choose(outputs["logits"]))
            if token in ends:
                return
            yield token
            waiting = [token]
