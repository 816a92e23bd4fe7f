"""Compiles the extension for a platform's Pythons, and packs each with the build for that platform.

scripts/build-wheels calls it. pip cannot do this, since it runs the Python that it builds for.
"""

import importlib.metadata
import os
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import nanobind
from scikit_build_core.build import prepare_metadata_for_build_wheel

ROOT = Path(__file__).resolve().parent.parent
# Each has conda-forge's name for it, and that of its wheels.
PLATFORMS = {
    "manylinux-aarch64": ("linux-aarch64", "manylinux_2_28_aarch64"),
    "manylinux-x86_64": ("linux-64", "manylinux_2_28_x86_64"),
    "windows": ("win-64", "win_amd64"),
}


def run(*command: str | Path) -> None:
    subprocess.run(command, check=True)


def add_notices(notices: Path) -> None:
    """Of what only the extension holds."""
    files = {
        x.name: x.read_text()
        for x in importlib.metadata.files("nanobind") or []
        if x.name in ("LICENSE", "robin_map.h")
    }
    with notices.open("a") as text:
        text.write(f"\n\n======== nanobind ========\n\n{files['LICENSE']}")
        text.write(f"\n\n======== robin-map ========\n\n{files['robin_map.h'].partition('*/')[0]}")


@dataclass
class Wheel:
    platform: str
    minor: int  # Of Python 3. From 3.12 on, nanobind can keep to the stable ABI.

    @property
    def tag(self) -> str:
        abi = "abi3" if self.minor >= 12 else f"cp3{self.minor}"
        return f"cp3{self.minor}-{abi}-{PLATFORMS[self.platform][1]}"

    @property
    def python(self) -> Path:
        return ROOT / ".deps" / self.platform / f"python3.{self.minor}"

    def fetch_python(self) -> None:
        if not (self.python / "conda-meta").exists():
            spec = f"python 3.{self.minor}.*"
            run(
                sys.executable,
                "scripts/conda_forge.py",
                self.python,
                PLATFORMS[self.platform][0],
                spec,
            )

    def compile_extension(self, package: Path) -> None:
        build = ROOT / f"build-{self.platform}"
        library = Path(nanobind.source_dir()).parent
        is_stable = "abi3" in self.tag
        flags = [
            "-std=c++20",
            "-Os",
            "-DNDEBUG",
            "-fvisibility=hidden",
            "-fno-strict-aliasing",
            "-w",
        ]
        flags += ["-DPy_LIMITED_API=0x030C0000"] * is_stable
        headers = [ROOT / "include", library / "include", library / "ext/robin_map/include"]
        headers.append(next(self.python.glob("include/**/Python.h")).parent)
        links: list[str | Path]
        if self.platform == "windows":
            extension = package / "_native.pyd"
            python = self.python / ("python3.dll" if is_stable else f"python3{self.minor}.dll")
            links = ["-static", python, build / "api/ingot.lib", build / "tasks/ingot_tasks.lib"]
        else:
            extension = package / ("_native.abi3.so" if is_stable else "_native.so")
            links = [
                "-fPIC",
                "-static-libstdc++",
                "-static-libgcc",
                f"-L{build}/lib",
                "-lingot",
                "-lingot_tasks",
            ]
            links.append("-Wl,--exclude-libs,ALL,-rpath,$ORIGIN/lib")
        sources = [library / "src/nb_combined.cpp", *sorted(ROOT.glob("python/native/*.cpp"))]
        compiler = ROOT / ".deps" / self.platform / "bin/c++"
        run(
            compiler,
            "-shared",
            "-s",
            *flags,
            *(f"-I{x}" for x in headers),
            *sources,
            *links,
            "-o",
            extension,
        )

    def pack(self, metadata: Path) -> None:
        with tempfile.TemporaryDirectory() as name:
            package = Path(name) / "ingot"
            shutil.copytree(
                ROOT / "python/ingot", package, ignore=shutil.ignore_patterns("__pycache__")
            )
            install = [
                "cmake",
                "--install",
                f"build-{self.platform}",
                "--component=runtime",
                "--strip",
            ]
            subprocess.run([*install, "--prefix", package], check=True, stdout=subprocess.DEVNULL)
            self.compile_extension(package)
            add_notices(package / "share/ingot/NOTICES.txt")
            facts = shutil.copytree(metadata, Path(name) / metadata.name)
            (facts / "WHEEL").write_text(
                f"Wheel-Version: 1.0\nGenerator: ingot\nRoot-Is-Purelib: false\nTag: {self.tag}\n"
            )
            run(sys.executable, "-m", "wheel", "pack", name, "--dest-dir", "dist")


def main(platform: str) -> None:
    os.chdir(ROOT)
    Path("dist").mkdir(exist_ok=True)
    wheels = [Wheel(platform, 11), Wheel(platform, 12)]
    for wheel in wheels:
        wheel.fetch_python()
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor() as pool:
        metadata = Path(folder) / prepare_metadata_for_build_wheel(folder)
        list(pool.map(lambda wheel: wheel.pack(metadata), wheels))


if __name__ == "__main__":
    main(*sys.argv[1:])
