"""What the benchmarks share: the command line, the exporter, and a measure of error."""

import fcntl
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, TextIO

import numpy as np

HERE = Path(__file__).resolve().parent
INGOT = HERE.parent / "build/bin/ingot"

Report = dict[str, Any]


def share_gpu() -> TextIO:
    """Gives a shared lock. Whoever then takes it exclusively has the GPU to itself."""
    lock = (Path(tempfile.gettempdir()) / "ingot-gpu.lock").open("w")
    fcntl.flock(lock, fcntl.LOCK_SH)
    return lock


def report_of(*command: object) -> Report:
    """Runs a program, and reads the JSON object on its last line."""
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    if result.returncode != 0:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{result.stderr[-2000:]}")
    report: Report = json.loads(result.stdout.splitlines()[-1])
    return report


def export(name: str, work: Path, *flags: str) -> Path:
    """Gives the workload's folder. One that is there from an earlier run is used again."""
    done = work / name / "exported"
    if not done.exists():
        command = [sys.executable, str(HERE / "export.py"), name, str(work), *flags]
        result = subprocess.run(command, capture_output=True, text=True)
        if result.returncode != 0:
            sys.exit(f"cannot export {name}:\n{result.stderr[-2000:]}")
        done.touch()
    return work / name


def columns_of(targets: list[str]) -> dict[str, list[str]]:
    """The options that run each older target's code, with both kinds of sums."""
    columns = {}
    for target in targets:
        columns[target] = [f"--target={target}", "--no-fp16-sums"]
        columns[f"{target}, fp16 sums"] = [f"--target={target}"]
    return columns


def worst_error(actual: Path, expected: Path) -> float:
    """The largest ‖out - ref‖ / ‖ref‖ of the outputs in two folders, or NaN if any is."""
    errors = []
    for file in expected.glob("*.npy"):
        reference = np.load(file).astype(np.float64)
        errors.append(
            np.linalg.norm(np.load(actual / file.name) - reference) / np.linalg.norm(reference)
        )
    return float(np.max(errors))
