"""Graphs far deeper than any stack."""

import numpy as np
import pytest

LINKS = 10_001
X = np.arange(16, dtype=np.float32).reshape(4, 4)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("first", "link", "expected"),
    [
        ("Identity(x)", "{b} = Add({a}, one)", X + LINKS),
        ("MatMul(x, x)", "{b} = Add({a}, one)", X @ X + LINKS),
        ("Identity(x)", "t{b} = Transpose({a})  {b} = Neg(t{b})", -X.T),
        ("Identity(x)", "t{b} = Pad({a}, grow)  {b} = Pad(t{b}, shrink)", X),
    ],
    ids=["elementwise", "epilogue", "transposes", "views"],
)
def test_build_and_run(ingot, first, link, expected):
    nodes = "\n".join(link.format(a=f"v{i}", b=f"v{i + 1}") for i in range(LINKS))
    model = f"""g (float[4, 4] x) => (float[4, 4] v{LINKS})
        <float one = {{1}}, int64[4] grow = {{1, 0, 0, 0}}, int64[4] shrink = {{-1, 0, 0, 0}}>
        {{ v0 = {first} {nodes} }}"""
    np.testing.assert_array_equal(ingot.run(ingot.save(model), {"x": X}), [expected])


@pytest.mark.parametrize("between", ["Identity", "Neg"])
@pytest.mark.parametrize("first", ["Identity(x)", "MatMul(x, unit)"])
def test_reshapes_of_transposes(ingot, first, between):
    """No two steps cancel, so the arithmetic of an index doubles with each."""
    shapes = {"s0": (10, 21), "s1": (14, 15), "s2": (6, 35)}
    link = "t{0} = Transpose(v{0})  u{0} = {2}(t{0})  v{1} = Reshape(u{0}, s{3})"
    nodes = "\n".join(link.format(i, i + 1, between, i % 3) for i in range(200))
    model = ingot.save(
        f"g (float[6, 35] x) => (float[] v200) {{ v0 = {first} {nodes} }}",
        unit=np.eye(35, dtype=np.float32),
        **{name: np.array(shape) for name, shape in shapes.items()},
    )
    ingot.agrees(model, {"x": np.arange(210, dtype=np.float32).reshape(6, 35)}, tolerance=0)


@pytest.mark.slow
@pytest.mark.parametrize("is_nested", [False, True])
def test_a_concat_of_many_dynamic_parts(ingot, normal, is_nested):
    parts = {f"x{i}": normal(i % 3, 4) for i in range(500)}
    ports = ", ".join(f"float[{name}_rows, 4] {name}" for name in parts)
    nodes = f"y499 = Concat<axis = 0>({', '.join(parts)})"
    if is_nested:
        links = (f"y{i} = Concat<axis = 0>(y{i - 1}, x{i})" for i in range(1, 500))
        nodes = f"y0 = Identity(x0) {' '.join(links)}"
    model = ingot.save(f"g ({ports}) => (float[] y499) {{ {nodes} }}")
    ingot.gives(model, parts, np.concatenate(list(parts.values())))
