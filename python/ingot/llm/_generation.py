"""Continuing texts with tokens that the caller picks."""

from collections.abc import Iterator, Sequence
from weakref import WeakKeyDictionary

import numpy as np

from ..errors import ArgumentError
from ..runtime import Model
from . import _fixed_caches
from ._chat import Conversation, Llm
from ._decoding import Choose, Rules

# One call finds the start of its prompt in the cache that the last one left.
_LLMS: WeakKeyDictionary[Model, Llm] = WeakKeyDictionary()


def generate_many(
    model: Model, prompts: Sequence[Sequence[int]], choose: Choose = np.argmax
) -> Iterator[tuple[int, int]]:
    """Continues the texts together, and yields the place of each one's prompt with each of its
    tokens. A text ends as `generate` says."""
    metadata = model.engine.describe()["metadata"]
    if "language_model" not in metadata:
        yield from _fixed_caches.generate_many(model, prompts, choose)
        return
    llm = _LLMS.get(model) or _LLMS.setdefault(model, Llm(model))
    capacity, rules = llm.describe()["capacity"], Rules.from_metadata(metadata)
    texts = [list(map(int, prompt)) for prompt in prompts]
    going: dict[int, Conversation] = {}
    for place, text in enumerate(texts):
        if not 0 < len(text) <= capacity:
            raise ArgumentError(
                f"the prompt has {len(text)} tokens, but needs from 1 to the capacity of {capacity}"
            )
        going[place] = llm.conversation()
        going[place].add_tokens(text)
    while going:
        for place, logits in zip(list(going), llm.logits(list(going.values())), strict=True):
            token = int(choose(rules.applied(logits, texts[place])))
            if token not in rules.end_tokens:
                yield place, token
            if token in rules.end_tokens or len(texts[place]) == capacity:
                del going[place]
            else:
                going[place].add_tokens([token])
                texts[place].append(token)


def generate(model: Model, prompt: Sequence[int], choose: Choose = np.argmax) -> Iterator[int]:
    """Yields what `choose` picks from each step's logits, until that ends the text or the text
    fills the engine's capacity. The token that ends it is not yielded."""
    for _, token in generate_many(model, [prompt], choose):
        yield token
