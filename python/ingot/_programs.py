"""The commands that the package installs, which hand over to the programs that it carries."""

import os
import signal
import subprocess
import sys
from typing import NoReturn

from ._files import program_path


def _become(name: str) -> NoReturn:
    try:
        program = program_path(name)
    except FileNotFoundError as error:
        sys.exit(f"error: {error}")
    if sys.platform == "win32":  # There, exec would return to the shell at once.
        sys.exit(subprocess.call([program, *sys.argv[1:]]))
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execv(program, [name, *sys.argv[1:]])


def ingot() -> NoReturn:
    _become("ingot")


def ingot_exec() -> NoReturn:
    _become("ingot-exec")
