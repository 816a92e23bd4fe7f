"""What a trace gives away, and to whom."""

import os
import stat
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

GRAPH = """g (float[16] x) => (float[16] y, int32[] sums, int8[] picks, int64[] places) {
    a = Sum(x, large, tensor, floats)  b = Mul(a, scalar)  y = Mul(b, single)
    i = Cast<to = 6>(x)  sums = Add(i, biases)
    zero = Sub(i, i)  picks = Gather(codes, zero)
    t = Gather(table, zero)  places = Add(t, integers) }"""
# Small enough for a trace without weights to keep them.
SMALL = {"scalar", "single", "integers"}


@pytest.fixture
def secrets(ingot, normal):
    """Saves the app's files. Gives what they hold, by name."""
    random = np.random.default_rng(1)
    values = {name: normal(16) for name in ["large", "tensor", "floats", "refit", "x"]} | {
        "scalar": normal(1),
        "single": normal(1),
        "biases": random.integers(1 << 24, 1 << 30, 16, np.int32),
        "codes": random.integers(-100, 100, 200, np.int8),
        "table": random.integers(1 << 40, 1 << 50, 100),
        "integers": random.integers(1 << 40, 1 << 50, 16),
    }
    attributes = {
        "tensor": {"value": onnx.numpy_helper.from_array(values["tensor"])},
        "floats": {"value_floats": values["floats"].tolist()},
        "single": {"value_float": values["single"].item()},
        "integers": {"value_ints": values["integers"].tolist()},
    }
    for file, large in [("model.onnx", "large"), ("other.onnx", "refit")]:
        given = {name: values[name] for name in ["scalar", "biases", "codes", "table"]}
        model = onnx.load(ingot.folder / ingot.save(GRAPH, file, large=values[large], **given))
        for name, attribute in attributes.items():
            model.graph.node.insert(0, onnx.helper.make_node("Constant", [], [name], **attribute))
        ingot.save(model, file)
    ingot("build", "model.onnx", "-o", "engine")
    values["x"].tofile(ingot.folder / "x")
    [values["y"], *_] = ingot.run("engine", {"x": values["x"]})
    return values


@pytest.fixture
def app(ingot, root):
    """Gives what the app says on standard error."""

    def run(*words, options="data=true,weights=true"):
        outside = {"INGOT_CAPTURE": "trace", "INGOT_CAPTURE_OPTIONS": options}
        script = Path(__file__).with_name("app.py")
        result = subprocess.run(
            [sys.executable, script, root / "build/lib/libingot.so", *words],
            cwd=ingot.folder,
            env=os.environ | ({} if "start" in words else outside),
            capture_output=True,
            text=True,
        )
        assert result.returncode == 0, result.stderr
        return result.stderr

    return run


def spellings(values):
    """As a weight, as a literal of an engine's graph, and in JSON."""
    first = values[0].item()
    if values.itemsize == 1:
        return [values[:8].tobytes()]
    literal = struct.pack("<d" if isinstance(first, float) else "<q", first)
    return [values[:2].tobytes(), literal, repr(first)[:10].encode()]


def given_away(ingot, secrets):
    files = [path for path in (ingot.folder / "trace").rglob("*") if path.is_file()]
    everything = b"".join(path.read_bytes() for path in files)
    return {name for name, x in secrets.items() if any(y in everything for y in spellings(x))}


def test_an_app_that_was_not_asked_gives_nothing_from_memory(ingot, app, secrets):
    assert "ingot_allow_capture" in app()
    assert given_away(ingot, secrets) == set()
    report = ingot("replay", "trace")
    assert report["differences"] == 0 and report["repeated"] > 20


def test_it_gives_the_weights_of_its_files_but_no_data(ingot, app, secrets):
    app("files")
    assert given_away(ingot, secrets) == set(secrets) - {"x", "y"}
    assert ingot("replay", "trace")["differences"] == 0


@pytest.mark.parametrize("how", ["allow", "start"])
def test_an_app_that_consents_gives_all(ingot, app, secrets, how):
    assert app(how) == f"ingot: warning: capturing calls in '{ingot.folder}/trace'\n"
    assert given_away(ingot, secrets) == set(secrets)
    assert ingot("replay", "trace")["equal_outputs"] == 4


@pytest.mark.parametrize("words", [["allow"], ["files"]])
def test_a_trace_without_weights_has_no_integer_ones(ingot, app, secrets, words):
    app(*words, options="weights=false")
    assert given_away(ingot, secrets) == SMALL
    assert ingot("replay", "trace")["differences"] == 0


@pytest.mark.parametrize("limit", ["1G", "4K"])
def test_a_trace_is_its_owners_alone(ingot, capture, secrets, limit):
    capture("bench", "engine", "--device=cpu", options=f"limit={limit}")
    paths = [ingot.folder / "trace", *(ingot.folder / "trace").rglob("*")]
    assert len(paths) > 4
    assert {stat.S_IMODE(path.stat().st_mode) for path in paths} == {0o600, 0o700}
