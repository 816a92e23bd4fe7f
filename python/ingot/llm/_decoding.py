"""What a checkpoint says of which tokens may come next. It travels in the engine's metadata.

How one is then picked, and how many are wanted, is the caller's to say.
"""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

Choose = Callable[[NDArray[np.float32]], Any]


@dataclass(frozen=True)
class Rules:
    end_tokens: Sequence[int]
    repetition_penalty: float = 1
    no_repeat_ngram_size: int = 0
    suppress_tokens: Sequence[int] = ()

    @classmethod
    def from_metadata(cls, metadata: Mapping[str, str]) -> Self:
        keys = metadata.keys() & cls.__dataclass_fields__.keys()
        return cls(**{key: json.loads(metadata[key]) for key in keys})

    def applied(self, logits: NDArray[np.float32], text: Sequence[int]) -> NDArray[np.float32]:
        """To the logits of the token after `text`, in place."""
        if (penalty := self.repetition_penalty) != 1:
            seen = logits[text]
            logits[text] = np.where(seen < 0, seen * penalty, seen / penalty)
        if 0 < (size := self.no_repeat_ngram_size) <= len(text):
            ngrams = sliding_window_view(text, size)
            start_alike = (ngrams[:, :-1] == ngrams[-1, 1:]).all(axis=1)
            logits[ngrams[start_alike, -1]] = -np.inf
        logits[[token for token in self.suppress_tokens if 0 <= token < len(logits)]] = -np.inf
        return logits
