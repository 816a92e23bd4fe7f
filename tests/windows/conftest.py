"""Ingot for Windows, as its zip unpacks, under Wine."""

import fcntl
import os
import subprocess
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
BUILD = ROOT / "build-windows"


@pytest.fixture(scope="session")
def wine():
    """Its folder. The server outlives each program, and so is started only once."""
    prefix = BUILD / "wine"
    prefix.mkdir(exist_ok=True)
    settings = {
        "LC_ALL": "C.UTF-8",
        "WINEDEBUG": "-all",
        "WINEDLLOVERRIDES": "mscoree,mshtml,winedbg.exe,winemenubuilder.exe=d",
        "WINEPREFIX": str(prefix),
    }
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with pytest.MonkeyPatch.context() as patch, (BUILD / "wine.lock").open("w") as lock:
        for name, value in settings.items():
            patch.setenv(name, value)
        fcntl.flock(lock, fcntl.LOCK_EX)
        subprocess.run(["wineserver", "--persistent=60"], **quiet)
        subprocess.run(["wine", "cmd", "/c", "exit"], check=True, **quiet)
        fcntl.flock(lock, fcntl.LOCK_UN)
        yield prefix


@pytest.fixture(scope="session")
def unpacked(tmp_path_factory):
    """With the double of the driver, and an app that is built against the headers and the import
    library."""
    folder = tmp_path_factory.mktemp("zip")
    pack = ["cpack", "--config", BUILD / "CPackConfig.cmake", "-B", folder]
    subprocess.run(pack, check=True, capture_output=True)
    [archive] = folder.glob("*.zip")
    zipfile.ZipFile(archive).extractall(folder)
    tree = archive.with_suffix("")
    compiler = ["x86_64-w64-mingw32-g++-posix", "-std=c++20", "-static", "-s", "-w"]
    driver = ["-shared", f"-I{ROOT}/.deps/windows/include", ROOT / "tests/cli/mock_driver.cpp"]
    app = ["-Iinclude", ROOT / "tests/cli/sharing_app.cpp", "lib/ingot.lib"]
    subprocess.run([*compiler, *driver, "-o", "bin/nvcuda.dll"], cwd=tree, check=True)
    subprocess.run([*compiler, *app, "-o", "bin/sharing_app.exe"], cwd=tree, check=True)
    return tree


@pytest.fixture
def installed(unpacked, tmp_path_factory):
    """The folder of the programs. Nothing may write to it."""
    folder = tmp_path_factory.mktemp("Program Files") / "Прокат 鋳塊"
    folder.mkdir()
    files = list((unpacked / "bin").iterdir())
    for file in files:
        os.link(file, folder / file.name)
    yield folder
    assert {x.name for x in folder.iterdir() if not x.is_symlink()} <= {x.name for x in files}


@pytest.fixture
def windows(ingot, wine, installed, monkeypatch):
    """Like `ingot`, and in the same folder."""
    monkeypatch.setenv("INGOT_CACHE", "kernels.sqlite")
    monkeypatch.setenv("MOCK_LOG", "log")
    return type(ingot)(ingot.folder, installed / "ingot.exe", ["wine"])


@pytest.fixture
def with_nvrtc(installed):
    for library in (ROOT / ".deps/windows/nvrtc").iterdir():
        (installed / library.name).symlink_to(library)
