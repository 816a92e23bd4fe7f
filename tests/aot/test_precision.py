"""--precision narrows products, and nothing that needs its range or its digits."""

import numpy as np
import onnxruntime
import pytest


def normal(*shape, scale=1.0):
    return (scale * np.random.default_rng(sum(shape)).normal(size=shape)).astype(np.float32)


def convert(ingot, model, *flags):
    """Gives the types that the products run in."""
    ingot("build", model, "-o", "engine", *(flags or ["--precision=fp16"]))
    nodes = ingot("inspect", "engine")["nodes"]
    return [node["type"] for node in nodes if node["op"] in ("matmul", "conv", "attention")]


def error_of(ingot, model, **inputs):
    expected = onnxruntime.InferenceSession(ingot.folder / model).run(None, inputs)
    actual = ingot.run("engine", inputs, "--no-tf32")
    assert [x.dtype for x in actual] == [x.dtype for x in expected]
    pairs = zip(actual, expected, strict=True)
    return np.max([np.linalg.norm(a - e) / np.linalg.norm(e) for a, e in pairs])


@pytest.fixture
def two_layers(ingot):
    text = """g (float[n, 32] x) => (float[n, 32] y) {
        first = MatMul(x, u)  r = Relu(first)  second = MatMul(r, v)  y = Add(second, r) }"""
    return ingot.save(text, u=normal(32, 32), v=normal(32, 32).T)


@pytest.mark.parametrize(
    ("name", "dtype", "bound"), [("fp16", "float16", 1e-3), ("bf16", "bfloat16", 8e-3)]
)
def test_narrows_products_and_their_weights_but_not_the_ports(
    ingot, two_layers, name, dtype, bound
):
    assert convert(ingot, two_layers, f"--precision={name}") == [dtype, dtype]
    engine = ingot("inspect", "engine")
    assert {weight["type"] for weight in engine["weights"]} == {dtype}
    assert {port["type"] for port in engine["inputs"] + engine["outputs"]} == {"float32"}
    assert error_of(ingot, two_layers, x=normal(5, 32)) < bound


@pytest.mark.parametrize("name", ["second", "s*d"])
def test_keeps_named_nodes(ingot, two_layers, name):
    types = convert(ingot, two_layers, "--precision=fp16", f"--keep-fp32={name}")
    assert types == ["float16", "float32"]


def test_keeps_several_nodes(ingot, two_layers):
    flags = ["--keep-fp32", "first", "--precision=fp16", "--keep-fp32", "second"]
    assert convert(ingot, two_layers, *flags) == ["float32", "float32"]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--precision=fp8"], "model, fp16 or bf16"),
        (["--precision=fp16", "--keep-fp32=third"], "no node named 'third'"),
        (["--keep-fp32=first"], "needs a precision"),
    ],
)
def test_refuses(ingot, two_layers, flags, words):
    ingot.fails(2, words, "build", two_layers, "-o", "engine", *flags)


@pytest.mark.parametrize("scale", [1e6, 1e-9])
def test_a_weight_beyond_the_range_keeps_its_product_wide(ingot, scale):
    text = "g (float[4, 32] x) => (float[4, 8] y) { t = Transpose(w)  y = MatMul(x, t) }"
    model = ingot.save(text, w=normal(8, 32, scale=scale))
    assert convert(ingot, model) == ["float32"]
    assert error_of(ingot, model, x=normal(4, 32)) < 1e-6


def test_a_tied_table_is_kept_once(ingot):
    text = """g (int64[n] ids) => (float[n, 100] y) {
        e = Gather(table, ids)  h = Tanh(e)  t = Transpose(table)  y = MatMul(h, t) }"""
    model = ingot.save(text, table=normal(100, 32))
    assert convert(ingot, model) == ["float16"]
    assert [weight["bytes"] for weight in ingot("inspect", "engine")["weights"]] == [6400]
    assert error_of(ingot, model, ids=np.array([3, 99, 0])) < 1e-3


def test_statistics_of_values_near_a_thousand_stay_finite_and_close(ingot):
    text = """g (float[1, 8, 9, 9] x) => (float[] y)
        <int64[1] channels = {1}, float two = {2}, float tiny = {1e-12}, float far = {1000}> {
        c = Conv(x, u)  f = Add(c, far)  m = ReduceMean(f, channels)  d = Sub(f, m)
        s = Pow(d, two)  v = ReduceSum(s, channels)  e = Add(v, tiny)  r = Sqrt(e)  n = Div(d, r)
        y = Conv(n, w) }"""
    model = ingot.save(text, u=normal(16, 8, 3, 3, scale=40), w=normal(4, 16, 1, 1))
    assert convert(ingot, model) == ["float16", "float16"]
    assert error_of(ingot, model, x=normal(1, 8, 9, 9)) < 2e-3


def test_a_frame_3840_wide_is_warped_at_float32_coordinates(ingot):
    width = 3840
    text = """g (float[1, 8, 2, w] frame, float[1, 2, w, 2] grid) => (float[] y) {
        features = Conv(frame, u)  r = Relu(features)  flow = Conv(r, v)
        moved = Transpose<perm = [0, 2, 3, 1]>(flow)  at = Add(grid, moved)
        warped = GridSample(r, at)  y = Conv(warped, t) }"""
    weights = {"u": normal(8, 8, 1, 1), "v": normal(2, 8, 1, 1, scale=1 / width)}
    model = ingot.save(text, **weights, t=normal(3, 8, 1, 1))
    assert convert(ingot, model) == ["float16", "float32", "float16"]
    grid = np.zeros((1, 2, width, 2), np.float32)
    grid[..., 0] = np.linspace(-1, 1, width)
    assert error_of(ingot, model, frame=normal(1, 8, 2, width), grid=grid) < 1e-2


def test_a_table_of_angles_keeps_its_digits(ingot):
    text = "g (float[n, 1] at) => (float[] y) { angles = MatMul(at, rates)  y = Sin(angles) }"
    model = ingot.save(text, rates=normal(1, 32))
    convert(ingot, model)
    assert error_of(ingot, model, at=np.float32([[4001], [30001]])) < 1e-3


def test_an_input_that_goes_round_the_products_is_not_rounded(ingot):
    text = "g (float[4, 32] x) => (float[] y) { p = MatMul(x, w)  y = Add(x, p) }"
    model = ingot.save(text, w=np.zeros((32, 32), np.float32))
    assert convert(ingot, model) == ["float16"]
    assert error_of(ingot, model, x=normal(4, 32)) == 0


def test_minilm_with_padding(ingot, minilm):
    model = minilm / "model.onnx"
    assert set(convert(ingot, model)) == {"float16"}
    ids = np.random.default_rng(0).integers(1000, 30000, (2, 24))
    mask = np.arange(24) < np.array([[24], [9]])
    inputs = {"input_ids": ids, "attention_mask": mask.astype(np.int64), "token_type_ids": ids * 0}
    assert error_of(ingot, model, **inputs) < 3e-3


def test_an_overflow_names_its_nodes_and_their_cure_works(ingot):
    text = """g (float[4, 64] x) => (float[] y) {
        [big] t = MatMul(x, w)  [relu] u = Relu(t)  [next] y = MatMul(u, w) }"""
    model = ingot.save(text, w=normal(64, 64, scale=100))
    convert(ingot, model)
    flags = list(ingot.input_flags({"x": (x := normal(4, 64, scale=1000))}))
    ingot.fails(2, "'big', 'relu' is too large for float16", "run", "engine", *flags)
    ingot.fails(2, "with 'big', 'next' kept in float32", "run", "engine", *flags)
    ingot("refit", "engine", "--weights", model, "-o", "refitted")
    ingot.fails(2, "is too large for float16", "run", "refitted", *flags)
    convert(ingot, model, "--precision=fp16", "--keep-fp32=big", "--keep-fp32=next")
    assert error_of(ingot, model, x=x) < 1e-5


def test_made_up_weights_may_overflow_while_they_are_timed(ingot):
    text = """g (float[4, 64] x) => (float[] y) <float gain = {1e9}> {
        t = MatMul(x, w)  u = Mul(t, gain)  y = MatMul(u, w) }"""
    convert(ingot, ingot.save(text, w=normal(64, 64)), "--precision=fp16", "--strip-weights")
    assert ingot("bench", "engine", "--random-weights", "--per-kernel")["median_ms"] > 0


@pytest.mark.parametrize("flag", ["--precision=fp16", "--quantize=int8"])
def test_the_product_that_predicts_angles_keeps_its_digits(ingot, flag):
    text = """g (float[4, 32] x) => (float[] y, float[] z) {
        angles = MatMul(x, rates)  y = Sin(angles)  z = MatMul(y, w) }"""
    model = ingot.save(text, rates=normal(32, 32, scale=10), w=normal(32, 8))
    convert(ingot, model, flag)
    x = normal(4, 32)
    expected = np.sin(x.astype(np.float64) @ normal(32, 32, scale=10))
    np.testing.assert_allclose(ingot.run("engine", {"x": x})[0], expected, atol=1e-4)


def test_the_largest_of_a_narrowed_result_is_found(ingot):
    text = """g (float[40, 32] x) => (int64[] y) {
        p = MatMul(x, w)  y = ArgMax<axis = 1, keepdims = 0>(p) }"""
    convert(ingot, ingot.save(text, w=normal(32, 10)))
    scores = normal(40, 32) @ normal(32, 10)
    [chosen] = ingot.run("engine", {"x": normal(40, 32)})
    np.testing.assert_allclose(scores[np.arange(40), chosen], scores.max(1), atol=0.02)
