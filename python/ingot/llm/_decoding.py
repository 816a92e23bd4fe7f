"""What a checkpoint says of which tokens may come next. It travels in the engine's metadata.

How one is then picked, and how many are wanted, is the caller's to say.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from ._checkpoint import Checkpoint

# The other settings that change what `transformers` generates without sampling.
_REFUSED_UNLESS_ONE = ("encoder_repetition_penalty", "guidance_scale", "num_beams")
_REFUSED_UNLESS_OFF = (
    "bad_words_ids begin_suppress_tokens constraints dola_layers encoder_no_repeat_ngram_size "
    "exponential_decay_length_penalty force_words_ids min_length min_new_tokens penalty_alpha "
    "sequence_bias stop_strings token_healing watermarking_config"
)
_REFUSED = ("forced_bos_token_id", "forced_eos_token_id")
_CURE = "take it out, and do its work in `choose`"


@dataclass(frozen=True)
class Rules:
    end_tokens: Sequence[int]
    repetition_penalty: float = 1
    no_repeat_ngram_size: int = 0
    suppress_tokens: Sequence[int] = ()

    @classmethod
    def from_checkpoint(cls, checkpoint: Checkpoint) -> Self:
        settings = checkpoint.generation
        for key in _REFUSED_UNLESS_ONE:
            settings.choice(key, 1, cure=_CURE)
        for key in _REFUSED_UNLESS_OFF.split():
            settings.refuse(key, _CURE)
        for key in _REFUSED:
            settings.choice(key, None, cure=_CURE)
        ngrams = "no_repeat_ngram_size"
        return cls(
            (settings if "eos_token_id" in settings else checkpoint.config).tokens("eos_token_id"),
            settings.number("repetition_penalty", 1),
            settings.size(ngrams) if settings.get(ngrams) else 0,
            settings.tokens("suppress_tokens"),
        )

    @classmethod
    def from_metadata(cls, metadata: Mapping[str, str]) -> Self:
        keys = metadata.keys() & cls.__dataclass_fields__.keys()
        return cls(**{key: json.loads(metadata[key]) for key in keys})

    def metadata(self) -> dict[str, str]:
        return {key: json.dumps(value) for key, value in asdict(self).items()}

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
