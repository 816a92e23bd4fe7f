"""How fast each pair of a head's features turns with its token's position."""

import numpy as np
from numpy.typing import NDArray

from ..errors import FileError
from ._settings import Settings

_KNOWN = {
    "factor",
    "high_freq_factor",
    "low_freq_factor",
    "original_max_position_embeddings",
    "partial_rotary_factor",
    "rope_theta",
    "rope_type",
    "type",
}


def frequencies(config: Settings, size: int) -> NDArray[np.float32]:
    """In radians for each position."""
    rope = _parameters(config)
    kind = rope.choice(
        "rope_type" if "rope_type" in rope else "type", "default", "linear", "llama3"
    )
    for key in sorted(set(rope) - _KNOWN):
        rope.refuse(key)
    for settings in (config, rope):
        settings.choice("partial_rotary_factor", 1)
    config.refuse("rope_interleaved")

    speeds = _base(config, rope) ** (-np.arange(0, size, 2) / size)
    if kind == "linear":
        speeds /= rope.number("factor")
    elif kind == "llama3":  # Slow pairs are stretched, fast ones kept, and those between blended.
        key = "original_max_position_embeddings"
        trained = config.size(key, rope.size(key, config.size("max_position_embeddings")))
        limits = rope.number("low_freq_factor"), rope.number("high_freq_factor")
        kept = np.interp(speeds * trained / (2 * np.pi), limits, [0, 1])
        speeds *= kept + (1 - kept) / rope.number("factor")
    return np.asarray(speeds, np.float32)


def _parameters(config: Settings) -> Settings:
    """The older key wins, since people add it to a file that was saved with the newer."""
    older, newer = config.section("rope_scaling"), config.section("rope_parameters")
    if older and "rope_theta" not in older and _base(config, older) != _base(config, newer):
        raise FileError(
            f"rope_scaling hides rope_parameters in {config.place}, but lacks its rope_theta: make "
            "one of the two"
        )
    return older or newer


def _base(config: Settings, rope: Settings) -> float:
    return rope.number("rope_theta", config.number("rope_theta", 1e4))
