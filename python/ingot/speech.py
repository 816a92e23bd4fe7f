"""Speech to text. docs/speech.md has the options and the report."""

import numpy as np
from numpy.typing import ArrayLike

from . import _native
from ._options import PathLike, Report, c_text, options_of, report_of
from .errors import ArgumentError


class Transcriber:
    """Of a Whisper checkpoint's folder, or its engine's file. It is for one thread at a time."""

    def __init__(self, path: PathLike, **options: object) -> None:
        self._handle = _native.Transcriber.open(c_text(path), options_of(options))

    def transcribe(self, path: PathLike, **options: object) -> Report:
        """A WAV, FLAC or MP3 file."""
        return report_of(self._handle.of_file(c_text(path), options_of(options)))

    def transcribe_samples(self, samples: ArrayLike, rate: int, **options: object) -> Report:
        """One channel, from -1 to 1, with `rate` samples a second."""
        given = np.asarray(samples)
        if given.ndim != 1 or given.dtype.kind != "f":
            raise ArgumentError(
                "the samples must be a list of floats: mix the channels, and scale integers to "
                "the range from -1 to 1"
            )
        floats = np.ascontiguousarray(given, np.float32)
        return report_of(self._handle.of_samples(floats, rate, options_of(options)))
