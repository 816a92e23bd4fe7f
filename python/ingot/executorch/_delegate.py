"""Loads libingot_executorch into the runtime of ExecuTorch's Python package."""

import ctypes
import importlib.util
from pathlib import Path

from .._files import library_path
from .._options import options_of
from ..runtime import Runtime


def register(**options: object) -> None:
    """The options are a `Runtime`'s, and hold for the methods that are loaded from now on."""
    Runtime(**options)  # It raises the error that suits bad ones.
    package = importlib.util.find_spec("executorch.lib")
    assert package and package.submodule_search_locations
    (folder,) = package.submodule_search_locations
    ctypes.CDLL(str(Path(folder) / "libexecutorch.so"), ctypes.RTLD_GLOBAL)
    delegate = ctypes.CDLL(str(library_path("ingot_executorch")))
    words = [word.encode() for option in options_of(options) for word in option]
    if delegate.ingot_executorch_register((ctypes.c_char_p * (len(words) + 2))(*words)):
        delegate.ingot_last_error.restype = ctypes.c_char_p
        raise RuntimeError(delegate.ingot_last_error().decode())
