"""A folder with config.json and safetensors files, which means what it does to `transformers`."""

import hashlib
import re
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

import numpy as np

from .._options import PathLike
from ..engine import Engine
from ..errors import ArgumentError, FileError, UnsupportedError
from ._settings import Settings, parse_object, unreadable

_LONGEST_HEADER = 100 << 20
_TYPES = {"F16": "float16", "BF16": "bfloat16", "F32": "float32", "F64": "float32"}
# Old versions of `transformers` saved these masks and tables, which follow from the settings.
_DERIVED = re.compile(r"\.(attn\.(masked_)?bias|rotary_emb\.inv_freq)$")


class _Stored(NamedTuple):
    file: Path
    dtype: str
    shape: list[int]
    start: int
    end: int

    def fingerprint(self) -> tuple[str, list[int], bytes]:
        elements = np.memmap(self.file, mode="r")[self.start : self.end]
        return self.dtype, self.shape, hashlib.sha256(elements.data).digest()


class Checkpoint:
    def __init__(self, folder: PathLike) -> None:
        self._folder = Path(folder)
        if (adapter := self._folder / "adapter_config.json").exists():
            raise UnsupportedError(
                f"'{adapter}' adds an adapter to the weights: merge it into them with PEFT's "
                "merge_and_unload, and save the model in a folder of its own"
            )
        self.config = Settings.read(self._folder / "config.json")
        generation = self._folder / "generation_config.json"
        self.generation = Settings.read(generation) if generation.exists() else self.config
        self._tensors: dict[str, _Stored] = {}
        for file in self._weight_files():
            self._add(file)

    def _weight_files(self) -> list[Path]:
        """Others in the folder are left over from earlier saves."""
        usual = ("model.safetensors", "model.safetensors.index.json")
        present = (name for name in usual if (self._folder / name).exists())
        first = self.config.get("transformers_weights") or next(present, None)
        if first is None:
            files = sorted(self._folder.glob("model*.safetensors"))
        elif first.endswith(".json"):
            homes = Settings.read(self._folder / first).section("weight_map")
            files = sorted({self._folder / str(homes.get(name)) for name in homes})
        else:
            files = [self._folder / first]
        if not files:
            raise FileError(
                f"'{self._folder}' has no model.safetensors: download it, or save the model so"
            )
        return files

    def _add(self, file: Path) -> None:
        for name, tensor in _read_header(file).items():
            if name in self._tensors:
                raise FileError(
                    f"the weight '{name}' is in both '{self._tensors[name].file}' and '{file}': "
                    "save the model again, in an empty folder"
                )
            if not _DERIVED.search(name):
                self._tensors[name] = tensor

    def __contains__(self, name: str) -> bool:
        return name in self._tensors

    def owns(self, file: Path) -> bool:
        own = {*self._folder.glob("*.json"), *(tensor.file for tensor in self._tensors.values())}
        return file.exists() and any(x.exists() and x.samefile(file) for x in own)

    @property
    def dtype(self) -> str:
        """One that holds every matrix as it is stored."""
        types = {_TYPES.get(x.dtype) for x in self._tensors.values() if len(x.shape) == 2}
        return (types.pop() if len(types) == 1 else None) or "float32"

    def table_and_head(self, table: str, are_tied: bool) -> tuple[str, str]:
        """The layers whose weights embed tokens, and give logits. Two that are stored and differ
        are not tied, whatever the settings say."""
        head = "lm_head"
        stored = {x: self._tensors[f"{x}.weight"] for x in (table, head) if f"{x}.weight" in self}
        if not are_tied or not stored:
            return table, head
        if len(stored) == 1:
            (only,) = stored
            return only, only
        if stored[table].fingerprint() != stored[head].fingerprint():
            return table, head
        del self._tensors[f"{head}.weight"]
        return table, table

    def require(self, name: str) -> None:
        if name not in self:
            raise FileError(f"'{self._folder}' lacks the weight '{name}': download all its files")
        if (dtype := self._tensors[name].dtype) not in _TYPES:
            raise UnsupportedError(
                f"the weight '{name}' is {dtype}: take the checkpoint that is not quantized, and "
                "give `quantize`"
            )

    def refuse_others_than(self, names: Collection[str]) -> None:
        for name in sorted(self._tensors.keys() - names):
            raise UnsupportedError(
                f"{self.config.place} describes a model with no place for the weight '{name}': "
                "correct it, or export the model with ingot.torch.export instead"
            )

    def fill(self, engine: Engine, names: Collection[str]) -> Engine:
        for file in sorted({self._tensors[name].file for name in names}):
            try:
                engine = engine.refit(file, partial=True, ignore_unknown=True)
            except ArgumentError as error:
                raise ArgumentError(
                    f"'{file}' does not fit the model that its settings and the dtype describe "
                    f"(its own dtype is {self.dtype}): {error}"
                ) from None
        return engine


def _read_header(file: Path) -> dict[str, _Stored]:
    try:
        with file.open("rb") as stream:
            length = int.from_bytes(stream.read(8), "little")
            text = stream.read(min(length, _LONGEST_HEADER))
    except OSError as error:
        raise unreadable(file, error) from None
    try:
        return {
            name: _Stored(
                file, x["dtype"], x["shape"], *(8 + length + n for n in x["data_offsets"])
            )
            for name, x in parse_object(text, file).items()
            if name != "__metadata__"
        }
    except (KeyError, TypeError):
        raise unreadable(file, "its header is malformed") from None
