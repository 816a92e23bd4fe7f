"""A folder with config.json and safetensors files. Their elements are read only by a refit."""

import json
from pathlib import Path
from typing import Any

from .._options import PathLike
from ..engine import Engine
from ..errors import FileError, UnsupportedError


class Checkpoint:
    def __init__(self, folder: PathLike) -> None:
        self._folder = Path(folder)
        self._config = _parse(self._folder / "config.json", is_header=False)
        files = sorted(self._folder.glob("model*.safetensors"))
        if not files:
            raise FileError(
                f"'{folder}' has no model.safetensors: download it, or save the model so"
            )
        self._files = {name: file for file in files for name in _parse(file, is_header=True)}

    def __contains__(self, name: str) -> bool:
        return name in self._files

    def setting(self, key: str, otherwise: Any = None) -> Any:
        return otherwise if self._config.get(key) is None else self._config[key]

    def size(self, key: str, otherwise: int | None = None) -> int:
        value = self.setting(key, otherwise)
        if not isinstance(value, int) or value <= 0:
            raise FileError(f"'{self._folder}/config.json' needs a positive integer for '{key}'")
        return value

    def choice(self, key: str, *supported: Any) -> Any:
        """The first is the default."""
        value = self.setting(key, supported[0])
        if value not in supported:
            raise UnsupportedError(
                f"the checkpoint's {key} is {value!r}, and not among {list(supported)}: export the "
                "model with ingot.torch.export instead"
            )
        return value

    def require(self, name: str) -> None:
        if name not in self:
            raise FileError(f"'{self._folder}' lacks the weight '{name}': download all its files")

    def fill(self, engine: Engine, names: list[str]) -> Engine:
        for file in sorted({self._files[name] for name in names}):
            engine = engine.refit(file, partial=True, ignore_unknown=True)
        return engine


def _parse(file: Path, is_header: bool) -> dict[str, Any]:
    try:
        with file.open("rb") as stream:
            length = int.from_bytes(stream.read(8), "little") if is_header else file.stat().st_size
            contents = json.loads(stream.read(min(length, 100 << 20)))
    except (OSError, ValueError) as error:
        raise FileError(f"cannot read '{file}': {error}. Download the checkpoint again") from None
    if not isinstance(contents, dict):
        raise FileError(f"'{file}' holds no JSON object: download the checkpoint again")
    return contents
