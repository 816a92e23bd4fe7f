"""Looking after caches, recording calls, and asking what is wrong."""

import contextlib
import threading
from collections.abc import Callable, Iterator

from . import _native
from ._options import PathLike, Report, c_text, options_of, report_of
from .engine import Engine

_listening = threading.local()


class CacheFile:
    """Without a path, the user's usual one. Runtimes may be using it meanwhile."""

    def __init__(self, path: PathLike | None = None) -> None:
        self._handle = _native.CacheFile() if path is None else _native.CacheFile(c_text(path))

    def describe(self, **options: object) -> Report:
        return report_of(self._handle.describe(options_of(options)))

    def prune(self, **options: object) -> None:
        self._handle.prune(options_of(options))

    def merge(self, other: PathLike) -> None:
        self._handle.merge(c_text(other))

    def clear(self) -> None:
        self._handle.clear()

    def warm(self, engine: Engine, **options: object) -> Report:
        """Compiles all that the engine needs on any card of each `target`. It needs no GPU."""
        return report_of(self._handle.warm(engine._handle, options_of(options)))


def allow_capture() -> None:
    """From now on, a capture that INGOT_CAPTURE started may hold weights and inputs that come from
    memory, as one that `capture` started does."""
    _native.allow_capture()


@contextlib.contextmanager
def capture(trace: PathLike, **options: object) -> Iterator[None]:
    """Records the whole process's calls in a folder, for `ingot replay`."""
    _native.start_capture(c_text(trace), options_of(options))
    try:
        yield
    finally:
        _native.stop_capture()


@contextlib.contextmanager
def progress(callback: Callable[[str, int, int], object]) -> Iterator[None]:
    """Tells of this thread's long calls: the stage, what is done, and the total or zero. The
    callback cancels one by returning False, or by raising. It must not call Ingot."""
    outer = getattr(_listening, "callback", None)
    _listening.callback = lambda *news: callback(*news) is not False
    _native.set_progress(_listening.callback)
    try:
        yield
    finally:
        _listening.callback = outer
        _native.set_progress(outer)


def check(path: PathLike, **options: object) -> Report:
    """All that keeps a model from building."""
    return report_of(_native.check(c_text(path), options_of(options)))


def validate(path: PathLike, **options: object) -> Report:
    """Every reason why an engine would not run on this machine."""
    return report_of(_native.validate(c_text(path), options_of(options)))


def devices() -> list[Report]:
    """The GPUs that are new enough, and then the CPU if its module is there."""
    return list(report_of(_native.devices())["devices"])


def diagnose(**options: object) -> Report:
    """What this machine has and lacks, with the cures."""
    return report_of(_native.diagnose(options_of(options)))


def operators() -> Report:
    return report_of(_native.operators())
