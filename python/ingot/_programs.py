"""The commands that the package installs, which hand over to the programs that it carries."""

import os
import signal
import sys
from pathlib import Path
from typing import NoReturn


def _become(name: str) -> NoReturn:
    program = Path(__file__).parent / "bin" / name
    if not program.exists():
        sys.exit(
            f"error: this package was built without {name}: use the one that came with libingot"
        )
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execv(program, [name, *sys.argv[1:]])


def ingot() -> NoReturn:
    _become("ingot")


def ingot_exec() -> NoReturn:
    _become("ingot-exec")
