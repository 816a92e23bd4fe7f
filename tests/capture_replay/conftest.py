import json
import os
import subprocess
from unittest import mock

import pytest


@pytest.fixture
def capture(ingot):
    """Runs a command with its calls recorded in the folder `trace`."""

    def run(*arguments, options="", code=0):
        with mock.patch.dict(os.environ, INGOT_CAPTURE="trace", INGOT_CAPTURE_OPTIONS=options):
            result = ingot.attempt(*arguments)
        assert result.returncode == code, result.stderr
        return result

    return run


@pytest.fixture
def check_same_bytes(ingot, capture, root):
    """Builds a model and deletes it. The replay, and its program, must give that engine."""

    def check(model, *flags):
        capture("build", model, "-o", "engine", *flags)
        engine = (ingot.folder / "engine").read_bytes()
        model.unlink()
        (ingot.folder / "engine").unlink()
        report = ingot("replay", "trace", "-o", "again", "--cpp=build.cpp")
        assert report["differences"] == 0
        assert (ingot.folder / "again").read_bytes() == engine

        library = root / "build/lib"
        compiler = ["c++", "-std=c++20", "-Wall", "-Werror", f"-I{root}/include", "build.cpp"]
        linker = [f"-L{library}", f"-Wl,-rpath,{library}", "-lingot", "-o", "build"]
        subprocess.run(compiler + linker, cwd=ingot.folder, check=True)
        subprocess.run(["./build", "compiled"], cwd=ingot.folder, check=True)
        assert (ingot.folder / "compiled").read_bytes() == engine

    return check


@pytest.fixture
def edit(ingot):
    """Changes the first line of the trace that holds these words. Gives that line's number."""

    def change(words, **fields):
        log = ingot.folder / "trace/1.jsonl"
        lines = log.read_text().splitlines()
        place = next(i for i, line in enumerate(lines) if words in line)
        lines[place] = json.dumps(json.loads(lines[place]) | fields)
        log.write_text("\n".join(lines) + "\n")
        return place + 1

    return change


@pytest.fixture
def chain(ingot):
    """Saves a model of so many layers in a row. `planted` replaces some, by their place."""

    def save(length, planted=None, size="4"):
        usual = ["Tanh(@)", "Add(@, x)", "Mul(@, half)", "Sigmoid(@)"]
        layers = [(planted or {}).get(i, usual[i % 4]) for i in range(length)]
        body = "".join(f"v{i + 1} = {x.replace('@', f'v{i}')} " for i, x in enumerate(layers))
        return ingot.save(
            f"""g (float[{size}] x) => (float[] v{length})
            <float half = {{0.5}}, float huge = {{1e6}}, float[3] three = {{1, 2, 3}}>
            {{ {body.replace("v0", "x")} }}"""
        )

    return save
