"""A trace gets a weight's values when they are first read."""

import numpy as np
import onnx
import pytest

MIXED = """g (float[1, 64] x, uint8[1, 64] codes) => (float[] y, float[] z, float[] d) {
    a = MatMul(x, w)  b = Add(a, inline)  y = Where(mask, b, x)
    row = Gather(x, indices)
    some = Slice(sizes, start, end)  shape = Cast<to = 7>(some)  z = Reshape(x, shape)
    d = DequantizeLinear(codes, scales, zeros) }"""
ALWAYS_READ = {"mask", "indices", "sizes", "zeros"}


@pytest.fixture
def weights(normal):
    return {
        "w": normal(64, 64),
        "inline": normal(64),
        "scales": normal(64),
        "mask": np.arange(64) % 3 == 0,
        "indices": np.zeros(70, np.int64),
        "sizes": np.float32([4, 16, *range(10)]),
        "zeros": np.zeros(64, np.uint8),
    }


@pytest.fixture
def mixed(ingot, weights):
    """It has weights that the builder reads as it adds layers, and a Constant node."""
    others = {name: value for name, value in weights.items() if name != "inline"}
    path = ingot.folder / ingot.save(MIXED, start=np.int64([0]), end=np.int64([2]), **others)
    model = onnx.load(path)
    value = onnx.numpy_helper.from_array(weights["inline"])
    model.graph.node.insert(0, onnx.helper.make_node("Constant", [], ["inline"], value=value))
    onnx.save(model, path)
    return path


def held(ingot, weights):
    blobs = {path.read_bytes() for path in (ingot.folder / "trace/blobs").iterdir()}
    return {name for name, value in weights.items() if value.tobytes() in blobs}


@pytest.mark.slow
def test_a_stripped_build_writes_only_what_it_reads(ingot, check_same_bytes, mixed, weights):
    check_same_bytes(mixed, "--strip-weights")
    assert held(ingot, weights) == ALWAYS_READ
    assert ingot("replay", "trace")["notes"] == []
    assert "seeded random" in ingot("replay", "trace", "--onnx=again.onnx")["notes"][0]


@pytest.mark.parametrize(
    "flags", [[], ["--strip-weights", "--precision=fp16"], ["--strip-weights", "--quantize=int8"]]
)
def test_other_builds_write_all(ingot, capture, mixed, weights, flags):
    ingot("build", mixed, "-o", "plain", *flags)
    capture("build", mixed, "-o", "captured", *flags)
    assert held(ingot, weights) == set(weights)
    assert ingot("replay", "trace", "-o", "replayed", "--onnx=again.onnx")["notes"] == []
    engines = {(ingot.folder / name).read_bytes() for name in ["plain", "captured", "replayed"]}
    assert len(engines) == 1


def test_a_stripped_build_is_still_compared(ingot, capture, mixed, edit):
    capture("build", mixed, "-o", "engine", "--strip-weights")
    edit('"Add"', op="Sub")
    assert "builder_build, differs" in ingot.attempt("replay", "trace").stdout


def test_says_when_an_edit_needs_the_weights(ingot, capture, mixed, edit):
    capture("build", mixed, "-o", "engine", "--strip-weights")
    edit("builder_build", options=[["strip_weights", "true"], ["strip_weights", "false"]])
    assert "seeded random" in ingot("replay", "trace")["notes"][0]


def test_values_that_are_edited_in_come_first(ingot, capture, edit, normal):
    graph = "g (float[9] x) => (float[9] y) { y = Add(x, w) }"
    capture("build", ingot.save(graph, w=normal(9)), "-o", "engine")
    tensor = {"type": "float32", "shape": [9], "deferred": True, "values": [2] * 9}
    edit("add_constant", tensor=tensor)
    assert ingot.attempt("replay", "trace", "-o", "edited").returncode == 1
    ingot.gives("edited", {"x": np.ones(9, np.float32)}, np.full(9, 3, np.float32))


def test_a_failure_that_a_weight_causes_replays(ingot, capture):
    graph = """g (float[64] x) => (float[] y) <int64[1] start = {0}, int64[1] end = {2}> {
        some = Slice(sizes, start, end)  shape = Cast<to = 7>(some)  y = Reshape(x, shape) }"""
    model = ingot.save(graph, sizes=np.arange(5, 25, dtype=np.float32))
    error = capture("build", model, "-o", "engine", code=3).stderr
    report = ingot("replay", "trace")
    assert report["differences"] == 0 and report["failures"][0]["what"] in error
