"""An If whose condition is known when the engine is built."""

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


def test_asks_for_the_shape_that_would_settle_it(ingot):
    ingot.fails(3, "give the inputs a shape", "build", ingot.save(SQUEEZES), "-o", "engine")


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
        (f"y = If(data) {BOTH}", "depends on data"),
        (f"y = If(x) {BOTH}", "one bool"),
        (f"y, z = If(yes) {BOTH}", "2 outputs"),
        (f"y = If(yes) <then_branch = a {BRANCH}>", "two branches"),
        (f"y = Relu(x) {BOTH}", "takes no graph"),
    ],
)
def test_refuses(ingot, node, words):
    model = f"g (float[3] x, bool data) => (float[] y) <bool yes = {{1}}> {{ {node} }}"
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
