"""The tensors of NumPy, PyTorch and CuPy. None but NumPy is imported here: a caller who has such a
tensor has done that."""

import functools
import sys
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._types import NAMES, code_of, numpy_type
from .errors import ArgumentError

_ALIGNMENT = 16
_DLPACK_HOSTS = (1, 3)  # Plain and pinned memory.


def host_view(values: Any) -> _native.Tensor:
    """Of a tensor that Ingot will copy, from wherever it is."""
    if isinstance(values, _native.Tensor):
        return values
    if framework := framework_of(values):
        return framework.host_view(values)
    if hasattr(values, "__dlpack_device__") and not isinstance(values, np.ndarray):
        if values.__dlpack_device__()[0] not in _DLPACK_HOSTS:
            raise ArgumentError(
                f"a {type(values).__name__} on a GPU has no stream that Ingot can ask for: wrap it "
                "with torch.from_dlpack or cupy.from_dlpack"
            )
        values = np.from_dlpack(values)
    array = np.asarray(values)
    code = code_of(array.dtype)
    array = np.require(array, array.dtype.newbyteorder("="), "A")
    return _native.Tensor(array.view(f"u{array.itemsize}"), code, False)


def host_zeros(dtype: str, shape: list[int]) -> _native.Tensor:
    """NumPy need not know bfloat16 for this."""
    stand_in = np.uint16 if dtype == "bfloat16" else numpy_type(code_of(dtype))
    return _native.Tensor(np.zeros(shape, stand_in), code_of(dtype), False)


def to_numpy(array: _native.Array) -> NDArray[Any]:
    return array.bytes().view(numpy_type(array.type)).reshape(array.shape)


def _ordinal_of(device: str) -> int:
    return int(device.removeprefix("cuda:"))


class Framework(Protocol):
    """One whose tensors can be used in place. Devices are named as Ingot names them."""

    def device_of(self, tensor: Any) -> str: ...
    def stream(self, device: str) -> int | None: ...
    def stream_owner(self, device: str) -> object:
        """What keeps that stream from being destroyed."""

    def is_usable(self, tensor: Any) -> bool:
        """Whether it is dense and aligned, as kernels need."""

    def usable_copy(self, tensor: Any) -> Any: ...
    def lend(self, tensor: Any) -> _native.Tensor: ...
    def host_view(self, tensor: Any) -> _native.Tensor: ...
    def from_host(self, array: _native.Array) -> Any: ...
    def empty(self, code: int, shape: list[int], device: str) -> tuple[Any, int]:
        """Gives its address too."""


class Torch:
    def __init__(self, module: Any) -> None:
        self._torch = module

    def device_of(self, tensor: Any) -> str:
        return str(tensor.device)

    def stream(self, device: str) -> int | None:
        if device == "cpu":
            return None
        # The public way makes an object, which takes ten times as long.
        return int(self._torch._C._cuda_getCurrentRawStream(_ordinal_of(device)))

    def stream_owner(self, device: str) -> object:
        return None  # PyTorch never destroys one.

    def is_usable(self, tensor: Any) -> bool:
        return bool(
            tensor.is_contiguous() and tensor.data_ptr() % _ALIGNMENT == 0 and not tensor.is_neg()
        )

    def usable_copy(self, tensor: Any) -> Any:
        return tensor.detach().clone(memory_format=self._torch.contiguous_format)

    def lend(self, tensor: Any) -> _native.Tensor:
        return self._view(tensor, is_lent=True)

    def host_view(self, tensor: Any) -> _native.Tensor:
        return self._view(tensor.cpu().resolve_neg(), is_lent=False)

    def from_host(self, array: _native.Array) -> Any:
        tensor, _ = self.empty(array.type, array.shape, "cpu")
        if tensor.numel() > 0:
            tensor.view(-1).view(self._torch.uint8).numpy()[:] = array.bytes()
        return tensor

    def empty(self, code: int, shape: list[int], device: str) -> tuple[Any, int]:
        tensor = self._torch.empty(shape, dtype=getattr(self._torch, NAMES[code]), device=device)
        return tensor, tensor.data_ptr()

    def _view(self, tensor: Any, is_lent: bool) -> _native.Tensor:
        code = code_of(tensor.dtype)
        return _native.Tensor(self._torch.utils.dlpack.to_dlpack(tensor), code, is_lent)


class CuPy:
    def __init__(self, module: Any) -> None:
        self._cupy = module

    def device_of(self, tensor: Any) -> str:
        return f"cuda:{tensor.device.id}"

    def stream(self, device: str) -> int | None:
        with self._on(device):
            return int(self._cupy.cuda.get_current_stream().ptr)

    def stream_owner(self, device: str) -> object:
        with self._on(device):
            return self._cupy.cuda.get_current_stream()

    def is_usable(self, tensor: Any) -> bool:
        return bool(tensor.flags.c_contiguous and tensor.data.ptr % _ALIGNMENT == 0)

    def usable_copy(self, tensor: Any) -> Any:
        with tensor.device:
            return tensor.copy(order="C")

    def lend(self, tensor: Any) -> _native.Tensor:
        # Ingot works on the tensor's own stream, so -1 asks for no wait.
        return _native.Tensor(tensor.__dlpack__(stream=-1), code_of(tensor.dtype), True)

    def host_view(self, tensor: Any) -> _native.Tensor:
        return host_view(tensor.get())

    def from_host(self, array: _native.Array) -> Any:
        return self._cupy.asarray(to_numpy(array))

    def empty(self, code: int, shape: list[int], device: str) -> tuple[Any, int]:
        with self._on(device):
            tensor = self._cupy.empty(shape, numpy_type(code))
        return tensor, tensor.data.ptr

    def _on(self, device: str) -> Any:
        return self._cupy.cuda.Device(_ordinal_of(device))


def framework_of(tensor: Any) -> Framework | None:
    kind: type = type(tensor)
    return _framework_for(kind)


@functools.cache
def _framework_for(kind: type) -> Framework | None:
    if (torch := sys.modules.get("torch")) and issubclass(kind, torch.Tensor):
        return Torch(torch)
    if (cupy := sys.modules.get("cupy")) and issubclass(kind, cupy.ndarray):
        return CuPy(cupy)
    return None
