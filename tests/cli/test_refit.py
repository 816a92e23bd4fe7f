import json

import numpy as np
import pytest

import ingot as package

GRAPH = """m (float[1,4,6,6] x) => (float[1,8,4,4] y) <float half = {0.5}> {
    c = Conv(x, w)  n = BatchNormalization(c, scale, bias, mean, variance)  y = Mul(n, half) }"""


@pytest.fixture
def weights(normal):
    def make():
        vectors = {name: abs(normal(8)) + 0.5 for name in ["scale", "bias", "mean", "variance"]}
        return {"w": normal(8, 4, 3, 3)} | vectors

    return make


def save_safetensors(path, tensors):
    header, data = {"__metadata__": {"format": "pt"}}, b""
    for name, tensor in tensors.items():
        span = [len(data), len(data) + tensor.nbytes]
        kind = f"F{8 * tensor.itemsize}"
        header[name] = {"dtype": kind, "shape": tensor.shape, "data_offsets": span}
        data += tensor.tobytes()
    text = json.dumps(header).encode()
    path.write_bytes(len(text).to_bytes(8, "little") + text + data)


@pytest.mark.parametrize("precision", ["model", "fp16"])
@pytest.mark.parametrize("source", ["b.onnx", "b.safetensors"])
def test_gives_the_engine_that_a_build_would(ingot, weights, precision, source):
    other = weights()
    ingot.save(GRAPH, "a.onnx", **weights())
    ingot.save(GRAPH, "b.onnx", **other)
    save_safetensors(ingot.folder / "b.safetensors", other)
    ingot("build", "a.onnx", "-o", "weightless", "--strip-weights", f"--precision={precision}")
    ingot("build", "b.onnx", "-o", "built", f"--precision={precision}")
    ingot("refit", "weightless", "--weights", source, "-o", "refitted")
    assert (ingot.folder / "refitted").read_bytes() == (ingot.folder / "built").read_bytes()


def test_takes_some_weights_only_when_asked(ingot, weights, normal):
    given = weights()
    ingot("build", ingot.save(GRAPH, **given), "-o", "engine")
    save_safetensors(ingot.folder / "some", {"w": np.zeros((8, 4, 3, 3)), "extra": normal(1)})
    refit = ["refit", "engine", "--weights=some", "-o", "engine"]
    ingot.fails(2, "'bias': it is not given", *refit, "--ignore-unknown")
    ingot.fails(2, "'extra': the engine has no such weight", *refit, "--partial")
    ingot(*refit, "--partial", "--ignore-unknown")
    inputs = {"x": normal(1, 4, 6, 6)}
    (expected,) = ingot.run(ingot.save(GRAPH, **given | {"w": 0 * given["w"]}), inputs, "--no-tf32")
    ingot.gives("engine", inputs, expected)


@pytest.mark.parametrize("names", [[], ["other"], ["half"], ["other", "half", "idle"]])
@pytest.mark.parametrize("source", ["file", "tensors"])
def test_fails_when_no_weight_is_matched(ingot, weights, names, source):
    """A scalar and a constant that nothing reads are known, but are no weights."""
    ingot("build", ingot.save(GRAPH, idle=np.float32([1, 2]), **weights()), "-o", "engine")
    tensors = {name: np.float32(0.5) for name in names}
    complaint = "none of the tensors has the name of a weight"
    if source == "file":
        save_safetensors(ingot.folder / "some", tensors)
        flags = ["--weights=some", "--partial", "--ignore-unknown"]
        ingot.fails(2, complaint, "refit", "engine", *flags, "-o", "new")
    else:
        with pytest.raises(package.Error, match=complaint):
            package.Engine.open(ingot.folder / "engine").refit(tensors, ignore_unknown=True)


def test_refuses_to_change_what_is_part_of_the_graph(ingot, weights):
    ingot("build", ingot.save(GRAPH, **weights()), "-o", "engine")
    other = ingot.save(GRAPH.replace("0.5", "0.25"), **weights())
    ingot.fails(
        2,
        "'half': its values are part of the graph",
        "refit",
        "engine",
        "--weights",
        other,
        "-o",
        "new",
    )


def test_refuses_a_file_that_is_cut_off(ingot, weights):
    ingot("build", ingot.save(GRAPH, **weights()), "-o", "engine")
    file = ingot.folder / "cut"
    save_safetensors(file, weights())
    whole = file.read_bytes()
    for size in [4, 40, len(whole) - 1]:
        file.write_bytes(whole[:size])
        ingot.fails(3, "'cut'", "refit", "engine", "--weights=cut", "-o", "new")
