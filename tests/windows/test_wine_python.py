"""The wheels that scripts/build-wheels has made for Windows, in a bare Python under Wine."""

import re
import subprocess
import sys
import zipfile

import numpy as np
import pytest
from apps import ROOT, run

pytestmark = pytest.mark.slow

MODEL = "g (float[n, 4] x) => (float[n, 4] y) { p = MatMul(x, w)  y = Softmax(p) }"
# Python would ask WMI for the system's version, which Wine does not answer.
START = "import sys; sys.modules['_wmi'] = None\n"


def wheel_for(version):
    tag = "cp311-cp311" if version == "3.11" else "cp312-abi3"
    return max(ROOT.glob(f"dist/*-{tag}-win_amd64.whl"), key=lambda x: x.stat().st_mtime)


@pytest.fixture(scope="module", params=["3.11", "3.13"])
def home(request, tmp_path_factory, unpacked):
    folder, version = tmp_path_factory.mktemp("python"), request.param
    run(sys.executable, ROOT / "scripts/conda_forge.py", folder, "win-64", f"python {version}.*")
    flags = [
        "--platform=win_amd64",
        f"--python-version={version}",
        "--only-binary=:all:",
        "--no-compile",
        "--target",
        folder / "Lib/site-packages",
    ]
    # pip would judge the wheel's markers by this system.
    run(sys.executable, "-m", "pip", "install", *flags, "--no-deps", wheel_for(version))
    run(
        sys.executable,
        "-m",
        "pip",
        "install",
        *flags,
        "--upgrade",
        "numpy",
        "nvidia-cuda-nvrtc==13.0.*",
        "onnxruntime",
    )
    for programs in (folder, folder / "Lib/site-packages/ingot/bin"):
        (programs / "nvcuda.dll").symlink_to(unpacked / "bin/nvcuda.dll")
    return folder


@pytest.fixture
def python(home, wine, ingot, normal, monkeypatch):
    """Gives what the program printed, and the kernels that it launched."""
    ingot.save(MODEL, w=normal(4, 4))
    np.savez(ingot.folder / "model.npz", x=normal(2, 4))
    monkeypatch.setenv("WINEDLLOVERRIDES", "ucrtbase=n,b", prepend=";")
    monkeypatch.setenv("INGOT_CACHE", "kernels.sqlite")
    monkeypatch.setenv("MOCK_LOG", "log")

    def run_program(program, *arguments):
        (ingot.folder / "log").write_text("")
        command = ["wine", home / "python.exe", "-I", "-c", START + program, *arguments]
        result = subprocess.run(command, cwd=ingot.folder, input="", capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        heard = (ingot.folder / "log").read_text().splitlines()
        return result.stdout.strip(), [line for line in heard if line.startswith("launch")]

    return run_program


def test_it_builds_compiles_and_launches(python, ingot):
    _, launches = python((ROOT / "tests/packages/wheel_app.py").read_text(), "cuda")
    assert launches and ingot("cache", "stats", "--cache=kernels.sqlite")["targets"]["sm_86"] > 0
    ingot("build", "model.onnx", "-o", "here")
    assert (ingot.folder / "here").read_bytes() == (ingot.folder / "model.ingot").read_bytes()


def test_the_provider_takes_all_nodes_and_launches_them(python):
    printed, launches = python("""
import ingot, numpy, onnxruntime
ingot.onnxruntime.register()
options = onnxruntime.SessionOptions()
options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
options.add_session_config_entry("ep.context_enable", "1")
onnxruntime.InferenceSession("model.onnx", options, ["IngotExecutionProvider"], enable_fallback=0)
session = onnxruntime.InferenceSession("model_ctx.onnx", providers=["IngotExecutionProvider"])
print(session.get_providers()[0], session.run(None, dict(numpy.load("model.npz")))[0].shape)
""")
    assert printed == "IngotExecutionProvider (2, 4)" and launches


def test_its_command_writes_a_bundle(python, ingot):
    ingot("build", "model.onnx", "-o", "engine")
    command = "import ingot._programs; ingot._programs.ingot()"
    printed, launches = python(
        command, "bundle", "engine", "-o", "app", "--target=sm_86", "--nvrtc"
    )
    assert "engine ran from the bundle, on cuda:0" in printed and launches
    assert {x.name for x in (ingot.folder / "app").glob("*.dll")} == {
        "ingot_lean.dll",
        "nvrtc64_130_0.dll",
        "nvrtc-builtins64_130.dll",
    }


@pytest.mark.parametrize(("version", "library"), [("3.11", "python311"), ("3.12", "python3")])
def test_it_needs_only_windows_and_python(version, library, tmp_path):
    zipfile.ZipFile(wheel_for(version)).extractall(tmp_path)
    files = [x for x in tmp_path.rglob("*") if x.suffix in (".dll", ".exe", ".pyd")]
    listing = run("x86_64-w64-mingw32-objdump", "-p", *files).lower()
    needed = set(re.findall(r"dll name: (.*)\.dll", listing)) - {x.stem for x in files}
    assert needed <= {
        "advapi32",
        "kernel32",
        "msvcrt",
        "ole32",
        "shell32",
        "windowscodecs",
        library,
    }
