"""Ingot as an execution provider of ONNX Runtime. docs/onnxruntime.md describes it.

ingot.onnxruntime.register()
session = onnxruntime.InferenceSession("model.onnx", providers=["IngotExecutionProvider"])
"""

from ._files import library_path


def get_library_path() -> str:
    return str(library_path("ingot_onnxruntime"))


def get_ep_name() -> str:
    return "IngotExecutionProvider"


def register() -> None:
    """Makes the provider known to ONNX Runtime, unless it is already."""
    import onnxruntime

    if all(device.ep_name != get_ep_name() for device in onnxruntime.get_ep_devices()):
        onnxruntime.register_execution_provider_library(get_ep_name(), get_library_path())
