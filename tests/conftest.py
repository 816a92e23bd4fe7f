import json
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest

ROOT = Path(__file__).parent.parent


class Ingot:
    """The command line, working in a folder of its own."""

    def __init__(self, folder):
        self.folder = folder
        self.program = ROOT / "build/bin/ingot"

    def attempt(self, *arguments):
        command = [self.program, *map(str, arguments)]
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

    def save(self, model, name="model.onnx"):
        if isinstance(model, str):
            header = '<ir_version: 10, opset_import: ["": 18]>'
            model = onnx.parser.parse_model(model if model.startswith("<") else header + model)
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


@pytest.fixture(scope="session", autouse=True)
def cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("INGOT_CACHE", str(tmp_path_factory.mktemp("cache") / "kernels.sqlite"))
        yield


@pytest.fixture
def ingot(tmp_path):
    return Ingot(tmp_path)


@pytest.fixture
def root():
    return ROOT


@pytest.fixture(scope="session")
def minilm():
    result = subprocess.run([ROOT / "scripts/fetch-minilm"], capture_output=True, text=True)
    if result.returncode != 0:
        pytest.skip(f"MiniLM could not be downloaded: {result.stderr}")
    return Path(result.stdout.strip())
