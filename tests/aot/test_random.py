"""Random operators have their distributions, and follow their seeds."""

import math

import numpy as np
import pytest

COUNT = 100_000
NOISE = 3 / math.sqrt(COUNT)


def draw(ingot, node, x=0, dtype="float"):
    model = ingot.save(f"g (float[m, n] x) => ({dtype}[] y) {{ y = {node} }}")
    return ingot.run(model, {"x": np.broadcast_to(np.float32(x), np.shape(x) or (1, COUNT))})[
        0
    ].ravel()


@pytest.mark.parametrize(
    "node", ["RandomUniformLike<{}>(x)", f"RandomUniform<{{}}, shape = [{COUNT}]>()"]
)
def test_uniform(ingot, node):
    y = draw(ingot, node.format("low = 2.0, high = 6.0"))
    np.testing.assert_allclose((np.sort(y) - 2) / 4, np.linspace(0, 1, COUNT), atol=NOISE)
    assert abs(np.corrcoef(y[1:], y[:-1])[0, 1]) < NOISE


@pytest.mark.parametrize(
    "node", ["RandomNormalLike<{}>(x)", f"RandomNormal<{{}}, shape = [{COUNT}]>()"]
)
def test_normal(ingot, node):
    y = draw(ingot, node.format("mean = 5.0, scale = 2.0, dtype = 11"), dtype="double")
    shares = [(1 + math.erf((value - 5) / math.sqrt(8))) / 2 for value in np.sort(y)]
    np.testing.assert_allclose(shares, np.linspace(0, 1, COUNT), atol=NOISE, strict=True)


@pytest.mark.parametrize("chance", [0, 0.3, 1])
def test_bernoulli(ingot, chance):
    y = draw(ingot, "Bernoulli(x)", chance)
    assert set(y) <= {0, 1} and abs(y.mean() - chance) <= NOISE * chance * (1 - chance) * 4


def test_multinomial(ingot):
    scores = [[*np.log([0.1, 0.6]), -np.inf, np.log(0.3)]]
    y = draw(ingot, f"Multinomial<sample_size = {COUNT}>(x)", scores, "int32")
    np.testing.assert_allclose(np.bincount(y) / COUNT, [0.1, 0.6, 0, 0.3], rtol=10 * NOISE)


def test_dropout_in_training(ingot):
    model = ingot.save("""g (float[n] x, float ratio, bool trains) => (float[] y, bool[] stays)
                          { y, stays = Dropout(x, ratio, trains) }""")
    inputs = {"x": np.ones(COUNT, np.float32), "ratio": np.float32(0.75)}
    y, stays = ingot.run(model, inputs | {"trains": True})
    assert abs(stays.mean() - 0.25) < NOISE and (y == 4 * stays).all()
    ingot.gives(model, inputs | {"trains": False}, inputs["x"], np.ones(COUNT, bool))


def test_a_seed_decides_the_numbers(ingot):
    first, again, other = (
        draw(ingot, f"RandomUniformLike<seed = {seed}.0>(x)") for seed in (1, 1, 2)
    )
    assert (first == again).all() and abs(np.corrcoef(first, other)[0, 1]) < NOISE


def test_each_node_and_each_trip_draws_anew(ingot):
    model = ingot.save("""g (int64 trips) => (float[] y, float[] z) {
        y, z = Loop(trips, "") <body = b (int64 i, bool c) => (bool c, float[] p, float[] q)
            { p = RandomUniform<shape = [4]>()  q = RandomUniform<shape = [4]>() }> }""")
    assert len(np.unique(ingot.run(model, {"trips": np.int64(5)}))) == 40
