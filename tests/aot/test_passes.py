"""What exporters spell out becomes one node, and still gives ONNX Runtime's answer."""

import numpy as np
import onnxruntime
import pytest

SPELLINGS = {
    "layer norm": (
        "normalize",
        """m = ReduceMean(x, last)  d = Sub(x, m)  s = Pow(d, two)  v = ReduceMean(s, last)
           e = Add(v, small)  r = Sqrt(e)  y = Div(d, r)""",
    ),
    "rms norm": (
        "normalize",
        """s = Mul(x, x)  v = ReduceMean(s, last)  e = Add(small, v)  r = Sqrt(e)
           i = Reciprocal(r)  y = Mul(x, i)""",
    ),
    "scaled scores": (
        "attention",
        """k = Transpose<perm = [0, 2, 1]>(x)  s = MatMul(x, k)  t = Div(s, two)  u = Add(t, mask)
           p = Softmax(u)  y = MatMul(p, x)""",
    ),
    "scaled operands, and rows without NaN": (
        "attention",
        """q = Mul(x, two)  k = Transpose<perm = [0, 2, 1]>(x)  l = Mul(k, small)  s = MatMul(q, l)
           u = Add(mask, s)  p = Softmax(u)  n = IsNaN(p)  w = Where(n, zero, p)
           y = MatMul(w, x)""",
    ),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_raises(spelling, ingot):
    op, body = SPELLINGS[spelling]
    model = ingot.save(f"""g (float[b, 5, 16] x, float[5] mask) => (float[b, 5, 16] y)
        <int64[1] last = {{-1}}, float zero = {{0}}, float two = {{2}}, float small = {{0.01}}>
        {{ {body} }}""")
    ops = [node["op"] for node in ingot("inspect", model)["nodes"]]
    assert ops.count(op) == 1 and not {"reduce", "matmul"} & set(ops)

    random = np.random.default_rng(1)
    inputs = {"x": random.normal(size=(2, 5, 16)), "mask": random.normal(size=5)}
    inputs = {name: value.astype(np.float32) for name, value in inputs.items()}
    expected = onnxruntime.InferenceSession(ingot.folder / model).run(None, inputs)
    np.testing.assert_allclose(ingot.run(model, inputs, "--no-tf32"), expected, atol=1e-5)


@pytest.mark.parametrize(("queries", "count"), [("unit", 1), ("x", 0)])
def test_a_scale_for_each_head_goes_only_into_unit_queries(ingot, normal, queries, count):
    model = ingot.save(f"""g (float[3, 5, 16] x, float[3, 1, 1] gain) => (float[3, 5, 16] y)
        <int64[1] last = {{-1}}> {{
          length = ReduceL2(x, last)  unit = Div(x, length)  k = Transpose<perm = [0, 2, 1]>(unit)
          s = MatMul({queries}, k)  t = Mul(s, gain)  p = Softmax(t)  y = MatMul(p, x) }}""")
    assert [node["op"] for node in ingot("inspect", model)["nodes"]].count("attention") == count
    ingot.agrees(model, {"x": normal(3, 5, 16), "gain": 4 * normal(3, 1, 1)})


def test_attention_scales_heads_of_any_size(ingot, normal):
    model = ingot.save("""<ir_version: 10, opset_import: ["": 23]>
        g (float[1, 2, 5, d] x) => (float[1, 2, 5, d] y) { y = Attention(x, x, x) }""")
    for size in (3, 40):
        ingot.agrees(model, {"x": normal(1, 2, 5, size)})


@pytest.mark.parametrize(("operator", "dtype"), [("Div", "float64"), ("Mul", "float32")])
def test_a_transform_is_widened_only_if_it_is_divided_by(ingot, operator, dtype):
    model = ingot.save(f"""g (float[1, 20, 1] x) => (float[1, 20, 1] y) {{
        z = DFT(x)  a, b = Split<axis = -1, num_outputs = 2>(z)  y = {operator}(b, a) }}""")
    (fft,) = [node for node in ingot("inspect", model)["nodes"] if node["op"] == "fft"]
    assert fft["type"] == dtype


def test_shape_arithmetic_reaches_no_kernel(ingot):
    model = ingot.save("""g (float[b, n, 6] x) => (float[b, m] y)
        <int64 first = {0}, int64[1] axes = {0}, int64[1] rest = {-1}> {
          s = Shape(x)  b = Gather(s, first)  u = Unsqueeze(b, axes)
          t = Concat<axis = 0>(u, rest)  y = Reshape(x, t) }""")
    assert [node["op"] for node in ingot("inspect", model)["nodes"]] == ["input", "reshape"]
    x = np.arange(36, dtype=np.float32).reshape(2, 3, 6)
    np.testing.assert_array_equal(ingot.run(model, {"x": x})[0], x.reshape(2, 18), strict=True)
