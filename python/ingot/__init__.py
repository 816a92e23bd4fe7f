"""Ingot runs ONNX and PyTorch models on NVIDIA GPUs, and on the CPU where there is none.

    ingot.build("model.onnx").save("model.ingot")
    model = ingot.load("model.ingot")
    logits = model(image=pixels)["logits"]

Keyword options and reports are those of the C ABI, which docs/api.md lists.
"""

import importlib
from types import ModuleType
from typing import TYPE_CHECKING

from . import _native, _nvrtc, llm, speech
from .builder import Builder, Subgraph, Value, build
from .context import Context, KernelTime
from .engine import Engine, Port
from .errors import (
    ArgumentError,
    CancelledError,
    DeviceError,
    DeviceLostError,
    Error,
    FileError,
    InternalError,
    NoCpuModuleError,
    NoDriverError,
    NoGpuError,
    NoNvrtcError,
    OldDriverError,
    OldGpuError,
    OutOfMemoryError,
    SystemCallError,
    UnsupportedError,
)
from .runtime import Model, Needs, Runtime, load
from .tools import CacheFile, allow_capture, capture, check, diagnose, operators, progress, validate

_nvrtc.announce_packages()

__version__ = _native.version()
__all__ = [
    "ArgumentError",
    "Builder",
    "CacheFile",
    "CancelledError",
    "Context",
    "DeviceError",
    "NoDriverError",
    "OldDriverError",
    "NoGpuError",
    "OldGpuError",
    "NoNvrtcError",
    "NoCpuModuleError",
    "DeviceLostError",
    "Engine",
    "Error",
    "FileError",
    "InternalError",
    "KernelTime",
    "Model",
    "Needs",
    "OutOfMemoryError",
    "Port",
    "Runtime",
    "Subgraph",
    "SystemCallError",
    "UnsupportedError",
    "Value",
    "allow_capture",
    "build",
    "capture",
    "check",
    "diagnose",
    "llm",
    "load",
    "operators",
    "progress",
    "speech",
    "validate",
]

if TYPE_CHECKING:
    from . import torch as torch
else:

    def __getattr__(name: str) -> ModuleType:
        """PyTorch is imported only by those who use `ingot.torch`."""
        if name != "torch":
            raise AttributeError(f"module 'ingot' has no attribute '{name}'")
        return importlib.import_module(".torch", __name__)
