"""If, on constants, on shapes and on data."""

import numpy as np
import onnx
import pytest

X = np.array([[1, -2, 3]], np.float32)

SQUEEZES = """g (float[n, 3] x) => (float[] y) <int64 zero = {0}, int64 one = {1}> {
    y = If(is_one) <then_branch = a () => (float[] t) <int64[1] axes = {0}>
                      { t = Squeeze(m, axes) },
                    else_branch = b () => (float[] m) {}>
    m = Neg(x)  shape = Shape(x)  rows = Gather(shape, zero)  is_one = Equal(rows, one) }"""


@pytest.mark.parametrize(("x", "y"), [(X, -X[0]), (X.repeat(2, 0), -X.repeat(2, 0))])
def test_gives_the_shape_of_the_branch_taken(ingot, x, y):
    ingot("build", ingot.save(SQUEEZES), "-o", "engine", f"--shape=x={len(x)}x3")
    np.testing.assert_array_equal(ingot.run("engine", {"x": x})[0], y, strict=True)


def test_one_engine_gives_either_rank(ingot):
    ingot("build", ingot.save(SQUEEZES), "-o", "engine")
    ingot.gives("engine", {"x": X}, -X[0])
    ingot.gives("engine", {"x": X.repeat(2, 0)}, -X.repeat(2, 0))


@pytest.mark.parametrize("rows", [1, 4])
def test_layers_after_it_take_either_rank(ingot, normal, rows):
    model = SQUEEZES.replace("y = If", "y = Softmax(p)  p = MatMul(q, w)  q = If")
    model = model.replace("(float[] m) {}", "(float[] e) { e = Identity(m) }")
    ingot.agrees(ingot.save(model, w=normal(3, 5)), {"x": normal(rows, 3)})


@pytest.mark.parametrize("x", [X, -X, 9 * X])
def test_data_decides_between_shapes(ingot, x):
    model = ingot.save("""g (float[1, 3] x) => (float[] y) <float zero = {0}, float ten = {10}> {
        total = ReduceSum<keepdims = 0>(x)  is_positive = Greater(total, zero)  n = Neg(x)
        z = If(is_positive) <else_branch = a () => (float[] t) { t = Concat<axis = 0>(x, n) },
                             then_branch = b () => (float[] t) {
            is_large = Greater(total, ten)
            t = If(is_large) <then_branch = c () => (float[] u) { u = Concat<axis = 1>(n, n) },
                              else_branch = d () => (float[] u) { u = Mul(n, total) }> }>
        y = Add(z, total) }""")
    ingot.agrees(model, {"x": x})


def test_the_branch_that_is_not_taken_cannot_fail(ingot):
    model = ingot.save("""g (float[n] x, int64 i, bool c) => (float[] y) <int64[1] five = {5}> {
        y = If(c) <then_branch = a () => (float[] t) { r = Reshape(x, five)  t = Gather(r, i) },
                   else_branch = b () => (float[] t) { t = ReduceSum<keepdims = 0>(x) }> }""")
    inputs = {"x": X[0], "i": np.int64(99), "c": False}
    ingot.gives(model, inputs, np.float32(2))
    ingot.fails(2, "Reshape 'r'", "run", model, *ingot.input_flags(inputs | {"c": True}))


def test_branches_nest_and_the_other_one_is_not_read(ingot):
    model = ingot.save("""g (float[1, 3] x) => (float[] y) <bool yes = {1}, bool no = {0}> {
        y = If(no) <then_branch = a () => (float[] t) { t = Mystery(x) },
                    else_branch = b () => (float[] t) {
            t = If(yes) <then_branch = c () => (float[] v) { v = Add(u, late) },
                         else_branch = d () => (float[] v) { v = Neg(u) }>
            u = Abs(x) }>
        late = Relu(x) }""")
    np.testing.assert_array_equal(ingot.run(model, {"x": X}), [[[2, 2, 6]]])


BRANCH = "() => (float[] t) { t = Neg(x) }"
BOTH = f"<then_branch = a {BRANCH}, else_branch = b {BRANCH}>"


@pytest.mark.parametrize(
    ("node", "words"),
    [
        (f"y = If(x) {BOTH}", "one bool"),
        (f"y, z = If(yes) {BOTH}", "2 outputs"),
        (f"y = If(yes) <then_branch = a {BRANCH}>", "'else_branch' is missing"),
        (f"y = Relu(x) {BOTH}", "'else_branch' is not supported"),
    ],
)
def test_refuses(ingot, node, words):
    model = f"g (float[3] x) => (float[] y) <bool yes = {{1}}> {{ {node} }}"
    ingot.fails(3, words, "build", ingot.save(model), "-o", "engine")


def test_refuses_endless_nesting(ingot):
    def field(number, body):
        return bytes([number << 3 | 2, *(len(body) >> s & 127 | 128 for s in (0, 7, 14)), 0]) + body

    graph = b""
    for _ in range(10_000):
        graph = field(1, field(5, field(6, graph)))
    model = onnx.ModelProto(ir_version=10).SerializeToString() + field(7, graph)
    (ingot.folder / "model.onnx").write_bytes(model)
    ingot.fails(3, "over 100 deep", "build", "model.onnx", "-o", "engine")
