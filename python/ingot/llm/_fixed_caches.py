"""Runs the stored engines of Ingot 0.1, whose caches have no pages."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._frameworks import host_zeros
from ..errors import ArgumentError
from ..runtime import Model
from ._decoding import Choose, Rules

# The window grows in steps, so most tokens have the shapes, and the CUDA graph, of the last.
_STEP = 256
# A long prompt goes in pieces, which bounds the working memory.
_PIECE = 512


class _Token(NamedTuple):
    token: int
    text: int
    position: int


class _Session:
    """A context whose caches fill from the start."""

    def __init__(self, model: Model, prompts: Sequence[Sequence[int]]) -> None:
        engine = model.engine
        metadata = engine.describe()["metadata"]
        states = [port for port in engine.inputs if port.name in engine.aliases.values()]
        if "end_tokens" not in metadata or not states:
            raise ArgumentError("the engine is not a language model: build it with ingot.llm.build")
        self.capacity = states[-1].shape[2] or 0
        self.is_packed = "longest_text" in metadata
        self.longest = int(metadata.get("longest_text", self.capacity))
        self.rules = Rules.from_metadata(metadata)
        self._dtype = states[-1].dtype
        self.used = 0
        self._check(prompts)
        self._context = model.context()
        for port in states:
            zeros = host_zeros(port.dtype, [size or 0 for size in port.shape])
            self._context.set_input(port.name, zeros)

    def _check(self, prompts: Sequence[Sequence[int]]) -> None:
        if len(prompts) > 1 and not self.is_packed:
            raise ArgumentError("the engine takes one text at a time: build it again")
        most = min(self.longest, self.capacity)
        for prompt in prompts:
            if not 0 < len(prompt) <= most:
                raise ArgumentError(
                    f"the prompt has {len(prompt)} tokens, "
                    f"but needs from 1 to the capacity of {most}"
                )
            if min(prompt) < 0:
                raise ArgumentError("the prompt has a negative token")
        if (total := sum(map(len, prompts))) > self.capacity:
            raise ArgumentError(f"the prompts have {total} tokens, over the {self.capacity} slots")

    def run(self, piece: Sequence[_Token], last: Sequence[int]) -> NDArray[np.float32]:
        """Gives a row of logits for each of the places `last`."""
        tokens, texts, positions = np.array(piece, np.int64).T
        end = self.used + len(piece)
        window = np.empty((min(end + -end % _STEP, self.capacity), 0), bool)
        inputs = {"tokens": tokens, "start": np.int64(self.used), "window": window}
        if self.is_packed:
            inputs |= {"texts": texts, "positions": positions, "last": np.array(last, np.int64)}
        self.used = end
        logits = np.atleast_2d(self._context.run(inputs, ["logits"])["logits"])
        if last and not np.isfinite(logits).all():
            raise ArgumentError(f"the logits after {end} tokens are not finite: {self._cause()}")
        return logits

    def _cause(self) -> str:
        damage = "the checkpoint's weights or settings are damaged"
        if self._dtype != "float16":
            return f"{damage}. Download or save it again"
        return (
            f"a value is beyond the range of float16, or {damage}. Build the engine with the dtype "
            "bfloat16 or float32"
        )


def generate_many(
    model: Model, prompts: Sequence[Sequence[int]], choose: Choose
) -> Iterator[tuple[int, int]]:
    """The texts share the caches, and all end when those are full."""
    session = _Session(model, prompts)
    texts = [list(prompt) for prompt in prompts]
    waiting = [
        _Token(token, text, position)
        for text, prompt in enumerate(prompts)
        for position, token in enumerate(prompt)
    ]
    while count := min(len(waiting), _PIECE, session.capacity - session.used):
        piece, waiting = waiting[:count], waiting[count:]
        last = [place for place, x in enumerate(piece) if x.position == len(texts[x.text]) - 1]
        for place, logits in zip(last, session.run(piece, last), strict=False):
            text = piece[place].text
            token = int(choose(session.rules.applied(logits, texts[text])))
            if token in session.rules.end_tokens:
                continue
            yield text, token
            if len(texts[text]) < session.longest:
                waiting.append(_Token(token, text, len(texts[text])))
                texts[text].append(token)
