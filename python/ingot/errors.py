"""One class for each status of the C ABI."""


class Error(Exception):
    """All of Ingot's failures."""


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
)
