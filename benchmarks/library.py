"""As much of the C ABI as the benchmarks need, for PyTorch's tensors on the GPU."""

import ctypes
import json
from ctypes import POINTER, byref, c_char_p, c_int32, c_int64, c_size_t, c_void_p
from pathlib import Path

import torch
from common import Report

TYPES = {torch.float32: 1, torch.int64: 7, torch.float16: 10}
ON_DEVICE = 1


class TensorView(ctypes.Structure):
    _fields_ = [
        ("type", c_int32),
        ("memory", c_int32),
        ("rank", c_size_t),
        ("shape", POINTER(c_int64)),
        ("strides", c_void_p),
        ("data", c_void_p),
    ]


def listed(options: dict[str, str]) -> object:
    words = [word.encode() for pair in options.items() for word in pair]
    return (c_char_p * (len(words) + 2))(*words)


class Context:
    """On PyTorch's stream."""

    def __init__(self, library: Path, engine: Path, **runtime_options: str) -> None:
        self.library = ctypes.CDLL(str(library))
        self.library.ingot_last_error.restype = c_char_p
        runtime = self.make("runtime_create", listed(runtime_options))
        model = self.make("model_load", runtime, self.make("engine_open", bytes(engine)), None)
        stream = c_void_p(torch.cuda.current_stream().cuda_stream)
        self.handle = self.make("context_create_on_stream", model, stream)

    def call(self, name: str, *arguments: object) -> None:
        if getattr(self.library, f"ingot_{name}")(*arguments) != 0:
            raise RuntimeError(self.library.ingot_last_error().decode())

    def make(self, name: str, *arguments: object) -> c_void_p:
        self.call(name, *arguments, byref(handle := c_void_p()))
        return handle

    def report(self, name: str, *arguments: object) -> Report:
        text = self.make(f"context_{name}", self.handle, *arguments)
        report: Report = json.loads(ctypes.string_at(text))
        self.library.ingot_free(text)
        return report

    def configure(self, **options: str) -> None:
        self.call("context_configure", self.handle, listed(options))

    def run(self, inputs: dict[str, torch.Tensor], output: torch.Tensor) -> None:
        for name, tensor in inputs.items():
            shape = (c_int64 * tensor.dim())(*tensor.shape)
            view = TensorView(
                TYPES[tensor.dtype], ON_DEVICE, len(shape), shape, None, tensor.data_ptr()
            )
            self.call("context_set_input", self.handle, name.encode(), byref(view))
        memory = c_void_p(output.data_ptr()), c_size_t(output.nbytes)
        self.call("context_bind_output", self.handle, b"output", *memory)
        self.call("context_enqueue", self.handle)
        self.call("context_wait", self.handle)
