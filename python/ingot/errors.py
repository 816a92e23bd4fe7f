"""One class for each status of the C ABI."""

from . import _native


class Error(Exception):
    """All of Ingot's failures."""

    @property
    def user_message(self) -> str:
        """What happened and what to do, in English for the app's user."""
        kind = next(kind for kind in type(self).__mro__ if kind in _BY_STATUS)
        return _native.user_message(_BY_STATUS.index(kind) or -1)


class ArgumentError(Error, ValueError):
    """A call was given something that it cannot take."""


class FileError(Error):
    """A model, an engine or a tensor file is missing, damaged or invalid."""


class UnsupportedError(Error):
    """Valid, but beyond what Ingot does."""


class DeviceError(Error):
    """The GPU, its driver or a compiler is missing or failed."""


class OutOfMemoryError(Error, MemoryError):
    """Of the device or the host. Every object still works."""


class SystemCallError(Error, OSError):
    """The operating system refused."""


class InternalError(Error):
    """A bug in Ingot."""


class CancelledError(Error):
    """The progress callback asked for it."""


class NoDriverError(DeviceError):
    """There is no NVIDIA driver."""


class OldDriverError(DeviceError):
    """The driver is too old for Ingot, or for the NVRTC that is there."""


class NoGpuError(DeviceError):
    """There is a driver, but no GPU, or not the one that was named."""


class OldGpuError(DeviceError):
    """The GPU is from before sm_75."""


class NoNvrtcError(DeviceError):
    """A kernel is in no cache, and there is no NVRTC to compile it."""


class NoCpuModuleError(DeviceError):
    """What runs models on the CPU is not installed."""


class DeviceLostError(DeviceError):
    """All that was made on the GPU can only be let go."""


_BY_STATUS = (
    Error,
    ArgumentError,
    FileError,
    UnsupportedError,
    DeviceError,
    OutOfMemoryError,
    SystemCallError,
    InternalError,
    CancelledError,
    NoDriverError,
    OldDriverError,
    NoGpuError,
    OldGpuError,
    NoNvrtcError,
    NoCpuModuleError,
    DeviceLostError,
)
