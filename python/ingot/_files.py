"""The libraries and programs that the package carries, and the ones that pip has put beside it."""

import importlib.util
import os
import sys
from pathlib import Path

_IS_WINDOWS = sys.platform == "win32"
_PROGRAMS = Path(__file__).parent / "bin"


def _carried(path: Path) -> Path:
    if not path.exists():
        raise FileNotFoundError(f"this package was built without {path.name}: see docs/install.md")
    return path


def program_path(name: str) -> Path:
    return _carried(_PROGRAMS / (name + ".exe" * _IS_WINDOWS))


def library_path(name: str) -> Path:
    return _carried(
        _PROGRAMS / f"{name}.dll" if _IS_WINDOWS else _PROGRAMS.with_name("lib") / f"lib{name}.so"
    )


def announce() -> None:
    """They lie where no loader looks, so Windows is told of Ingot's, and Ingot of NVIDIA's."""
    if sys.platform == "win32":
        os.add_dll_directory(str(_PROGRAMS))
    nvidia = importlib.util.find_spec("nvidia")
    roots = (nvidia.submodule_search_locations if nvidia else None) or []
    patterns = ["*/bin/x86_64", "*/bin"] if _IS_WINDOWS else ["*/lib"]
    folders = [
        str(x) for root in roots for pattern in patterns for x in sorted(Path(root).glob(pattern))
    ]
    given = os.environ.get("INGOT_NVRTC_PATH", "").split(os.pathsep)
    os.environ["INGOT_NVRTC_PATH"] = os.pathsep.join(dict.fromkeys(filter(None, given + folders)))


announce()  # Before the extension is imported.
