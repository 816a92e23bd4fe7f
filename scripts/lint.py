"""Runs clang-format and clang-tidy on all C++, after the preset `test` is built.

A unit is linted again only if it, a header that it includes, its flags or the checks have changed.
"""

import hashlib
import json
import os
import shlex
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build"
PASSED = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "ingot" / "lint"
# From 22 on it passes over the system's headers, and takes a third of the time.
TIDY = shutil.which("clang-tidy-22") or "clang-tidy-19"
# GCC's own, and those that only matter to the object file.
LEFT_OUT = ("-O", "-W", "--param", "-DFMT_HEADER_ONLY")


@dataclass
class Unit:
    file: Path
    flags: list[str]
    headers: list[Path]


def output_of(*command: str) -> str:
    return subprocess.run(command, cwd=ROOT, check=True, capture_output=True, text=True).stdout


def headers_by_object(build: Path) -> dict[str, list[Path]]:
    headers = {}
    for record in output_of("ninja", "-C", str(build), "-t", "deps").strip().split("\n\n"):
        title, *paths = record.splitlines()
        headers[title.split(":")[0]] = [build / path.strip() for path in paths]
    return headers


def compiled_units(build: Path) -> list[Unit]:
    headers = headers_by_object(build)
    units = []
    for entry in json.loads((build / "compile_commands.json").read_text()):
        if "site-packages" in entry["file"]:  # nanobind is built from its sources.
            continue
        words = shlex.split(entry["command"])
        end = words.index("-o")
        flags = [word for word in words[1:end] if not word.startswith(LEFT_OUT)]
        units.append(Unit(Path(entry["file"]), flags, headers[words[end + 1]]))
    return units


def windows_units() -> list[Unit]:
    """The files that only Windows compiles. Headers that are not MinGW's come from this system."""
    flags = ["--target=x86_64-w64-mingw32", "-std=c++20", f"-I{ROOT}", f"-I{ROOT}/include"]
    flags += ["-idirafter/usr/include", "-DNOMINMAX", "-DWIN32_LEAN_AND_MEAN"]
    headers = [
        file for folder in ("cli", "include", "support") for file in ROOT.glob(f"{folder}/**/*.h*")
    ]
    files = [*ROOT.glob("support/windows/*.cpp"), *ROOT.glob("cli/*_wic.cpp")]
    return [Unit(file, flags, sorted(headers)) for file in files]


def all_units() -> list[Unit]:
    """The largest first, so that all processors end together."""
    units = [kernel_unit(), *compiled_units(BUILD), *windows_units()]
    return sorted(units, key=lambda unit: -len(unit.headers))


def kernel_unit() -> Unit:
    """The kernels' headers as the emulator compiles them, with its intrinsics for NVRTC's."""
    folder = BUILD / "kernels"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    patterns = ["codegen/cuda/*/*.cuh", "tests/emulator/*.cuh"]
    patterns += ["tests/emulator/fragment_layouts.h", "tests/emulator/machine.h"]
    for header in (header for pattern in patterns for header in ROOT.glob(pattern)):
        shutil.copy(header, folder)
    headers = sorted(folder.iterdir())
    file = folder / "all.cpp"
    file.write_text("".join(f'#include "{header.name}"\n' for header in headers))
    features = ["AMPERE_MATH", "CP_ASYNC", "FP8_MMA", "PDL"]
    return Unit(file, ["-std=c++20", *(f"-DINGOT_HAS_{x}=true" for x in features)], headers)


@cache
def digest_of(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def tidy(unit: Unit) -> bool:
    files = [ROOT / ".clang-tidy", unit.file, *unit.headers]
    facts = " ".join(unit.flags).replace(str(ROOT), "") + "".join(map(digest_of, files))
    mark = PASSED / hashlib.sha256(facts.encode()).hexdigest()
    if mark.exists():
        return True
    command = [TIDY, "--quiet", str(unit.file), "--", *unit.flags]
    result = subprocess.run(command, cwd=BUILD, capture_output=True, text=True)
    if result.returncode != 0:
        print(result.stdout or result.stderr, flush=True)
        return False
    mark.touch()
    return True


def main() -> int:
    patterns = ["*.c", "*.cpp", "*.cuh", "*.h", "*.hpp"]
    listed = output_of("git", "ls-files", "--cached", "--others", "--exclude-standard", *patterns)
    files = [file for file in listed.splitlines() if (ROOT / file).exists()]
    formatting = subprocess.run(["clang-format-19", "--dry-run", "--Werror", *files], cwd=ROOT)
    PASSED.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(tidy, all_units()))
    return 0 if all(results) and formatting.returncode == 0 else 1


if __name__ == "__main__":
    sys.exit(main())
