import json
import os
import subprocess
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

ROOT = Path(__file__).parent.parent


class Ingot:
    """The command line, working in a folder of its own."""

    def __init__(self, folder, program=ROOT / "build/bin/ingot", launcher=()):
        self.folder = folder
        self.program = program
        self.launcher = launcher

    def attempt(self, *arguments):
        command = [*self.launcher, self.program, *map(str, arguments)]
        return subprocess.run(command, cwd=self.folder, capture_output=True, errors="replace")

    def __call__(self, *arguments):
        result = self.attempt(*arguments, "--json")
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout)

    def fails(self, code, words, *arguments):
        before = set(self.folder.rglob("*"))
        result = self.attempt(*arguments)
        assert (result.returncode, result.stdout) == (code, ""), result.stderr
        assert result.stderr.startswith("error: ") and result.stderr.count("\n") == 1
        assert words in result.stderr
        assert set(self.folder.rglob("*")) == before

    def save(self, model, name="model.onnx", **weights):
        if isinstance(model, str):
            header = '<ir_version: 10, opset_import: ["": 18]>'
            model = onnx.parser.parse_model(model if model.startswith("<") else header + model)
        model.graph.initializer.extend(
            onnx.numpy_helper.from_array(w, n) for n, w in weights.items()
        )
        onnx.save(model, self.folder / name)
        return name

    def input_flags(self, inputs):
        for place, (name, value) in enumerate(inputs.items()):
            tensor = onnx.numpy_helper.from_array(np.asarray(value))
            onnx.save_tensor(tensor, self.folder / f"{place}.pb")
            yield f"--input={name}={place}.pb"

    def run(self, file, inputs, *flags):
        report = self("run", file, *self.input_flags(inputs), "--output-dir=out", *flags)
        names = [output["name"].replace("/", "%2F") for output in report["outputs"]]
        return [np.load(self.folder / "out" / f"{name}.npy") for name in names]

    def gives(self, file, inputs, *expected, tolerance=0):
        """Exactly, or to within a share of each output's largest element."""
        for actual, wanted in zip(self.run(file, inputs, "--no-tf32"), expected, strict=True):
            if tolerance and wanted.dtype.kind == "f":
                bound = tolerance * np.abs(wanted).max(initial=0, where=np.isfinite(wanted))
                np.testing.assert_allclose(actual, wanted, rtol=0, atol=bound, strict=True)
            else:
                np.testing.assert_array_equal(actual, wanted, strict=True)

    def agrees(self, file, inputs, tolerance=1e-5):
        """With ONNX Runtime."""
        inputs = {name: np.asarray(value) for name, value in inputs.items()}
        expected = onnxruntime.InferenceSession(self.folder / file).run(None, inputs)
        self.gives(file, inputs, *expected, tolerance=tolerance)


@pytest.fixture(scope="session", autouse=True)
def cache(tmp_path_factory):
    """It may hold any kernels. A test that counts what is compiled names a cache of its own."""
    fresh = tmp_path_factory.mktemp("cache") / "kernels.sqlite"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("INGOT_CACHE", os.environ.get("INGOT_TEST_CACHE", str(fresh)))
        yield


@pytest.fixture
def ingot(tmp_path):
    return Ingot(tmp_path)


@pytest.fixture
def normal():
    """Makes seeded float32 arrays."""
    random = np.random.default_rng(0)
    return lambda *shape: random.standard_normal(shape, np.float32)


@pytest.fixture
def root():
    return ROOT


@pytest.fixture
def mock_gpu(monkeypatch):
    """Gives child processes a double of the driver. Call it with a variable and its value."""
    monkeypatch.setenv("LD_LIBRARY_PATH", str(ROOT / "build/mock-driver"))
    return monkeypatch.setenv


@pytest.fixture(scope="session")
def minilm():
    return Path(subprocess.check_output([ROOT / "scripts/fetch-minilm"], text=True).strip())
