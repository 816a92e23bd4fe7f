"""Functions that a model defines for itself."""

import numpy as np
import pytest

HEADER = '<ir_version: 10, opset_import: ["": 18, "local": 1]>'
LOCAL = '<domain: "local", opset_import: ["": 18, "local": 1]>'
X = np.array([-4, 2], np.float32)


def with_functions(nodes, *functions):
    main = f"{HEADER} g (float[2] x) => (float[2] y) {{ {nodes} }}"
    return "\n".join([main, *(f if f.startswith("<") else LOCAL + f for f in functions)])


def test_calls_nest_and_keep_their_names_and_attributes_apart(ingot):
    model = with_functions(
        "t = local.Outer<slope = 0.5>(x)  u = local.Outer(x)  y = Sub(t, u)",
        "Outer <slope: float = 0.25> (x) => (y) "
        "{ y = Add(t, x)  t = local.Inner<a: float = @slope>(x) }",
        "Inner <a> (y) => (x) { t = Neg(y)  x = LeakyRelu<alpha: float = @a>(t) }",
    )
    np.testing.assert_array_equal(ingot.run(ingot.save(model), {"x": X}), [[0, -0.5]])


def test_what_a_call_leaves_out_is_left_out_within(ingot):
    model = with_functions(
        "y = local.F(x)",
        "F <a> (x, low) => (y) { t = Clip(x, low)  y = LeakyRelu<alpha: float = @a>(t) }",
    )
    np.testing.assert_allclose(ingot.run(ingot.save(model), {"x": X}), [[-0.04, 2]])


def test_a_function_has_its_own_opset(ingot):
    older = '<domain: "local", opset_import: ["": 9]> F (x) => (y) { y = Clip<min = -1.0>(x) }'
    model = ingot.save(with_functions("y = local.F(x)", older))
    np.testing.assert_array_equal(ingot.run(model, {"x": X}), [[-1, 2]])


DOUBLING = [
    f"F{i} (x) => (y) {{ t = local.F{i + 1}(x)  y = local.F{i + 1}(t) }}" for i in range(60)
]


@pytest.mark.parametrize(
    ("call", "functions", "words"),
    [
        ("F(x)", ["F (x) => (y) { y = local.F(x) }"], "calls itself"),
        ("F(x)", ["F (x) => (y) { t = Mystery(x)  y = Neg(t) }"], "Mystery 'y/t'"),
        ("F(x)", ["F (a) => (y) { y = Neg(x) }"], "computes 'y/x'"),
        ("F(x, x)", ["F (x) => (y) { y = Neg(x) }"], "more inputs"),
        ("F<b = 1>(x)", ["F (x) => (y) { y = Neg(x) }"], "no attribute 'b'"),
        ("F(x)", ["F (x) => (y) { y = Neg(x) }"] * 2, "twice"),
        ("F0(x)", DOUBLING, "nodes"),
    ],
)
def test_refuses(ingot, call, functions, words):
    model = ingot.save(with_functions(f"y = local.{call}", *functions))
    ingot.fails(3, words, "build", model, "-o", "engine")
