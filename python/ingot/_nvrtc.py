"""NVRTC from NVIDIA's pip packages, which is where no loader looks."""

import ctypes
import functools
import importlib.util
import os
from pathlib import Path


def libraries() -> list[Path]:
    nvidia = importlib.util.find_spec("nvidia")
    roots = nvidia.submodule_search_locations if nvidia else None
    return [file for root in roots or [] for file in Path(root).glob("*/lib/libnvrtc.so.1[23]")]


@functools.cache
def preload() -> None:
    """A library that is loaded is then found by its name."""
    if "INGOT_NVRTC" not in os.environ:
        for file in {file.name: file for file in reversed(libraries())}.values():
            ctypes.CDLL(str(file))
