"""The JSON in a checkpoint, and errors that name the file and the key."""

import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NoReturn, Self

from ..errors import FileError, UnsupportedError

_EXPORT = "export the model with ingot.torch.export instead"


def parse_object(text: bytes, file: Path) -> dict[str, Any]:
    try:
        contents = json.loads(text)
    except ValueError as error:
        raise unreadable(file, error) from None
    if not isinstance(contents, dict):
        raise unreadable(file, "it holds no JSON object")
    return contents


def unreadable(file: Path, why: object) -> FileError:
    return FileError(f"cannot read '{file}': {why}. Download the checkpoint again")


class Settings:
    """A key whose value is null is as good as absent."""

    def __init__(self, values: dict[str, Any], place: str) -> None:
        self._values = {key: value for key, value in values.items() if value is not None}
        self.place = place

    @classmethod
    def read(cls, file: Path) -> Self:
        try:
            return cls(parse_object(file.read_bytes(), file), f"'{file}'")
        except OSError as error:
            raise unreadable(file, error) from None

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def get(self, key: str, otherwise: Any = None) -> Any:
        return self._values.get(key, otherwise)

    def section(self, key: str) -> "Settings":
        if not isinstance(values := self.get(key, {}), dict):
            self._needs("an object", key)
        return Settings(values, f"{key} in {self.place}")

    def size(self, key: str, otherwise: int | None = None) -> int:
        if not isinstance(value := self.get(key, otherwise), int) or value <= 0:
            self._needs("a positive integer", key)
        return value

    def number(self, key: str, otherwise: float | None = None) -> float:
        value = self.get(key, otherwise)
        if not isinstance(value, int | float) or not 0 < value < math.inf:
            self._needs("a positive number", key)
        return float(value)

    def tokens(self, key: str) -> list[int]:
        value = self.get(key, [])
        tokens = value if isinstance(value, list) else [value]
        if not all(isinstance(token, int) for token in tokens):
            self._needs("a token's number, or a list of them,", key)
        return tokens

    def choice(self, key: str, *supported: Any, cure: str = _EXPORT) -> Any:
        """The first is the default."""
        value = self.get(key, supported[0])
        if value not in supported:
            raise UnsupportedError(
                f"{key} is {value!r} in {self.place}, and not among {list(supported)}: {cure}"
            )
        return value

    def refuse(self, key: str, cure: str = _EXPORT) -> None:
        """Unless it is off: absent, false, zero or empty."""
        if self.get(key):
            raise UnsupportedError(f"{self.place} has {key}, which Ingot cannot follow: {cure}")

    def _needs(self, what: str, key: str) -> NoReturn:
        raise FileError(f"{self.place} needs {what} for '{key}'")
