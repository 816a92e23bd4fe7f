"""Types of elements, between Ingot's numbers and the frameworks' names."""

import functools
import importlib
from typing import Any

import numpy as np

from . import _native
from .errors import ArgumentError, UnsupportedError

# As ml_dtypes and PyTorch spell them.
_SPELLINGS = {
    "float4e2m1": "float4_e2m1fn",
    "float6e2m3": "float6_e2m3fn",
    "float6e3m2": "float6_e3m2fn",
    "float8e4m3fn": "float8_e4m3fn",
    "float8e4m3fnuz": "float8_e4m3fnuz",
    "float8e5m2": "float8_e5m2",
    "float8e5m2fnuz": "float8_e5m2fnuz",
    "float8e8m0": "float8_e8m0fnu",
}
NAMES = {
    code: _SPELLINGS.get(name, name) for code in range(64) if (name := _native.type_name(code))
}
_CODES = {name: code for code, name in NAMES.items()}


@functools.cache
def code_of(dtype: Any) -> int:
    """Takes a name, or any framework's type."""
    name = np.dtype(dtype).name if isinstance(dtype, type | np.dtype) else str(dtype)
    code = _CODES.get(_SPELLINGS.get(name, name).removeprefix("torch."))
    if code is None:
        raise ArgumentError(f"Ingot has no type {name}: convert it to one of {', '.join(_CODES)}")
    return code


@functools.cache
def numpy_type(code: int) -> np.dtype[Any]:
    if NAMES[code] not in np.sctypeDict:
        try:
            importlib.import_module("ml_dtypes")  # It teaches NumPy their names.
        except ImportError:
            raise UnsupportedError(f"NumPy has no {NAMES[code]}: install ml_dtypes") from None
    return np.dtype(NAMES[code])
