"""NVIDIA's pip packages lie where no loader looks, so the library's search is told of them."""

import importlib.util
import os
from pathlib import Path


def announce_packages() -> None:
    nvidia = importlib.util.find_spec("nvidia")
    roots = (nvidia.submodule_search_locations if nvidia else None) or []
    folders = [str(folder) for root in roots for folder in sorted(Path(root).glob("*/lib"))]
    given = os.environ.get("INGOT_NVRTC_PATH", "").split(os.pathsep)
    os.environ["INGOT_NVRTC_PATH"] = os.pathsep.join(dict.fromkeys(filter(None, given + folders)))
