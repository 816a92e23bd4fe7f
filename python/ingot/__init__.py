"""Ingot runs ONNX and PyTorch models on NVIDIA GPUs, and on the CPU where there is none.

    ingot.build("model.onnx").save("model.ingot")
    model = ingot.load("model.ingot")
    logits = model(image=pixels)["logits"]

Keyword options and reports are those of the C ABI, which docs/api.md lists.
"""

import importlib
from types import ModuleType
from typing import TYPE_CHECKING

from . import _files as _files  # It must come first.
from . import _native, llm, speech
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
from .runtime import Model, Needs, Runtime, load, nccl_id
from .tools import (
    CacheFile,
    allow_capture,
    capture,
    check,
    devices,
    diagnose,
    operators,
    progress,
    validate,
)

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
    "devices",
    "diagnose",
    "llm",
    "load",
    "nccl_id",
    "operators",
    "progress",
    "speech",
    "validate",
]

if TYPE_CHECKING:
    from . import executorch as executorch
    from . import onnxruntime as onnxruntime
    from . import torch as torch
else:

    def __getattr__(name: str) -> ModuleType:
        """Another framework is imported only by those who use it."""
        if name not in ("executorch", "onnxruntime", "torch"):
            raise AttributeError(f"module 'ingot' has no attribute '{name}'")
        return importlib.import_module(f".{name}", __name__)
