"""An app that has its model only in memory, as one that decrypts it has. It uses the C ABI.

Usage: app.py LIBRARY [allow] [start] [files], in a folder with model.onnx, other.onnx, engine, x.
"""

import ctypes
import os
import sys
from ctypes import byref, c_char_p, c_int32, c_int64, c_size_t, c_void_p
from pathlib import Path

library = ctypes.CDLL(sys.argv[1])
library.ingot_last_error.restype = c_char_p


class Tensor(ctypes.Structure):
    _fields_ = (
        ("type", c_int32),
        ("memory", c_int32),
        ("rank", c_size_t),
        ("shape", ctypes.POINTER(c_int64)),
        ("strides", c_void_p),
        ("data", c_char_p),
    )


def call(function, *arguments):
    assert getattr(library, f"ingot_{function}")(*arguments) == 0, library.ingot_last_error()


def make(function, *arguments):
    handle = c_void_p()
    call(function, *arguments, byref(handle))
    return handle


def options(*words):
    return (c_char_p * (len(words) + 2))(*words)


def decrypted(name):
    contents = Path(name).read_bytes()
    return contents, c_size_t(len(contents))


def run(engine):
    runtime = make("runtime_create", options(b"device", b"cpu"))
    context = make("context_create", make("model_load", runtime, engine, None))
    x = Path("x").read_bytes()
    tensor = Tensor(1, 0, 1, (c_int64 * 1)(len(x) // 4), None, x)
    call("context_set_input", context, b"x", byref(tensor))
    call("context_enqueue", context)
    call("context_wait", context)


if "allow" in sys.argv:
    call("allow_capture")
if "start" in sys.argv:
    call("capture_start", b"trace", options(b"data", b"true"))

if "files" in sys.argv:
    built = make("builder_build", make("builder_from_onnx", b"model.onnx", None), None)
    run(make("engine_refit_from_file", built, b"other.onnx", None))
    run(make("engine_open", b"engine"))
else:
    make("builder_build", make("builder_from_onnx_memory", *decrypted("model.onnx"), None), None)
    engine = make("engine_from_memory", *decrypted("engine"))
    run(engine)
    make("engine_refit_from_memory", engine, *decrypted("other.onnx"), None)
    descriptor = os.memfd_create("decrypted")
    os.write(descriptor, Path("engine").read_bytes())
    make("engine_open", f"/proc/self/fd/{descriptor}".encode())
    cut = Path("model.onnx").read_bytes()[:-9]
    failure = library.ingot_builder_from_onnx_memory(cut, c_size_t(len(cut)), None, byref(engine))
    assert failure != 0
