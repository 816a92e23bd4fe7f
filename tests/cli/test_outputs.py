"""Nothing that a command reads is written over, and nothing that it prints is lost unnoticed."""

import shlex
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest

SCALE = "g (float[4] x) => (float[4] y) { y = Mul(x, w) }"


@pytest.fixture
def files(ingot, normal, monkeypatch):
    model = onnx.load(ingot.folder / ingot.save(SCALE, w=normal(4)))
    options = {"save_as_external_data": True, "location": "m.data", "size_threshold": 0}
    onnx.save(model, ingot.folder / "m.onnx", **options)
    (ingot.folder / "out").mkdir()
    np.save(ingot.folder / "out/y.npy", normal(4))
    normal(4).tofile(ingot.folder / "x.bin")
    (ingot.folder / "plugin.cu").write_text("// An operator.")
    (ingot.folder / "soft").symlink_to("m.data")
    (ingot.folder / "hard").hardlink_to(ingot.folder / "m.data")
    with monkeypatch.context() as patch:
        patch.setenv("INGOT_CAPTURE", "trace")
        ingot("build", "m.onnx", "-o", "engine")
    (ingot.folder / "again.cpp.weights").symlink_to("trace/1.jsonl")
    return lambda: {x: x.read_bytes() for x in ingot.folder.rglob("*") if x.is_file()}


def attempt(ingot, line, **streams):
    program, *words = shlex.split(line)
    command = [ingot.program.with_name(program), *words]
    return subprocess.run(command, cwd=ingot.folder, stderr=subprocess.PIPE, text=True, **streams)


@pytest.mark.parametrize(
    "line",
    [
        "ingot build m.onnx -o m.data",
        "ingot build m.onnx -o out/../m.onnx",
        "ingot build m.onnx -o soft",
        "ingot build m.onnx -o hard",
        "ingot build m.onnx --plugin plugin.cu -o plugin.cu",
        "ingot refit engine --weights m.onnx -o m.data",
        "ingot run engine --input x=out/y.npy --output-dir out",
        "ingot run engine --input x=x.bin --cache x.bin",
        "ingot replay trace -o trace/1.jsonl",
        "ingot replay trace --onnx trace/1.jsonl",
        "ingot replay trace --cpp again.cpp",
        "ingot-exec --onnx=m.onnx --saveEngine=m.onnx",
        "ingot-exec --onnx=m.onnx --saveEngine=m.data",
        "ingot-exec --onnx=m.onnx --exportProfile=m.data",
        "ingot-exec --loadEngine=engine --exportTimes=engine",
        "ingot-exec --loadEngine=engine --onnx=m.onnx --exportLayerInfo=m.onnx",
        "ingot-exec --loadEngine=engine --loadInputs=x:x.bin --exportOutput=x.bin",
    ],
)
def test_no_command_writes_over_what_it_reads(ingot, files, line):
    before = files()
    result = attempt(ingot, line, stdout=subprocess.DEVNULL)
    assert files() == before
    assert result.returncode == (1 if "-exec" in line else 2)
    assert "which this command reads" in result.stderr


def test_two_outputs_do_not_share_a_file(ingot, files):
    result = attempt(ingot, "ingot-exec --onnx=m.onnx --saveEngine=new --exportTimes=./new")
    assert result.returncode == 1 and "two outputs" in result.stderr


def test_a_refit_may_replace_its_engine(ingot, files):
    ingot("build", "m.onnx", "-o", "bare", "--strip-weights")
    ingot("refit", "bare", "--weights=m.onnx", "-o", "bare")
    assert (ingot.folder / "bare").read_bytes() == (ingot.folder / "engine").read_bytes()


@pytest.mark.parametrize(
    "line",
    [
        "ingot --version",
        "ingot operators",
        "ingot inspect engine --json",
        "ingot run engine --input x=x.bin",
        "ingot replay trace --list",
        "ingot-exec --help",
        "ingot-exec --onnx=m.onnx --skipInference",
    ],
)
def test_a_full_standard_output_is_an_error(ingot, files, line):
    with Path("/dev/full").open("w") as full:
        result = attempt(ingot, line, stdout=full)
    assert result.returncode == (1 if "-exec" in line else 4)
    assert "cannot write to standard output" in result.stderr
