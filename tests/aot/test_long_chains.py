"""Graphs far deeper than any stack."""

import numpy as np
import pytest

LINKS = 10_001
X = np.arange(16, dtype=np.float32).reshape(4, 4)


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
