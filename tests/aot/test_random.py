"""Random operators have their distributions, and follow their seeds."""

import json
import math
import struct

import numpy as np
import pytest

import ingot as api

COUNT = 100_000
NOISE = 3 / math.sqrt(COUNT)
# tests/formats keeps its engine, and a trace of a run.
TWO_KINDS = """g (float[8] x) => (float[8] free, float[8] fixed)
    { free = RandomUniformLike(x)  fixed = RandomUniformLike<seed = 7.0>(x) }"""
X = np.zeros(8, np.float32)


def start(ingot, graph, **options):
    return api.load(api.build(ingot.folder / ingot.save(graph))).context(**options)


def draw(ingot, node, x=0, dtype="float"):
    context = start(ingot, f"g (float[m, n] x) => ({dtype}[] y) {{ y = {node} }}", seed=0)
    return context(x=np.broadcast_to(np.float32(x), np.shape(x) or (1, COUNT)))["y"].ravel()


def series(seed, run):
    """What a layer with this attribute gives in this run, by SplitMix64."""

    def mix(state, place):
        x = (state + (place + 1) * 0x9E3779B97F4A7C15) % 2**64
        x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        x = (x ^ x >> 27) * 0x94D049BB133111EB % 2**64
        return x ^ x >> 31

    stream = mix(*struct.unpack("Q", struct.pack("d", seed)), run)
    return [((mix(stream, place) >> 41) + 0.5) / 2**23 for place in range(len(X))]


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


@pytest.mark.parametrize("classes", ["n", 1, 2, 5, 16, 17, 300])
def test_multinomial_over_rows(ingot, normal, classes):
    size = 1025 if classes == "n" else classes
    scores = 3 * normal(3, size) + np.float32([[0], [1000], [-1000]])
    scores[:, 1::3] = -np.inf
    graph = (
        f"g (float[3, {classes}] x) => (int32[] y) {{ y = Multinomial<sample_size = {COUNT}>(x) }}"
    )
    for row, y in zip(scores, start(ingot, graph, seed=0)(x=scores)["y"], strict=True):
        odds = np.exp(np.float64(row) - row.max())
        counts = np.bincount(y, minlength=size)
        assert not counts[odds == 0].any()
        np.testing.assert_allclose(counts.cumsum() / COUNT, odds.cumsum() / odds.sum(), atol=NOISE)


def test_multinomial_of_few_samples(ingot):
    scores = np.tile([*np.log([0.1, 0.6]), -np.inf, np.log(0.3)], (COUNT // 2, 1))
    y = draw(ingot, "Multinomial<sample_size = 2>(x)", scores, "int32")
    np.testing.assert_allclose(np.bincount(y) / COUNT, [0.1, 0.6, 0, 0.3], rtol=10 * NOISE)


@pytest.mark.parametrize("samples", [1, 100])
def test_multinomial_of_scores_that_are_not_finite(ingot, samples):
    scores = [[0, np.inf, 5], [-np.inf, -np.inf, 0], [0, np.nan, 5]]
    y = draw(ingot, f"Multinomial<sample_size = {samples}>(x)", scores, "int32")
    np.testing.assert_array_equal(y, np.repeat([1, 2, 1], samples))


def test_multinomial_grows_with_classes_plus_samples(ingot):
    graph = (
        f"g (float[1, {COUNT}] x) => (int32[] y) {{ y = Multinomial<sample_size = {COUNT}>(x) }}"
    )
    plan = ingot("inspect", ingot.save(graph), "--target=cpu")["plan"]
    assert plan["arena_bytes"] < 100 * COUNT
    y = start(ingot, graph, seed=0)(x=np.zeros((1, COUNT), np.float32))["y"]
    np.testing.assert_allclose(np.sort(y[0]) / COUNT, np.linspace(0, 1, COUNT), atol=NOISE)


def test_dropout_in_training(ingot):
    model = ingot.save("""g (float[n] x, float ratio, bool trains) => (float[] y, bool[] stays)
                          { y, stays = Dropout(x, ratio, trains) }""")
    inputs = {"x": np.ones(COUNT, np.float32), "ratio": np.float32(0.75)}
    context = api.load(api.build(ingot.folder / model)).context(seed=0)
    y, stays = context.run(inputs | {"trains": np.bool_(True)}).values()
    assert abs(stays.mean() - 0.25) < NOISE and (y == 4 * stays).all()
    ingot.gives(model, inputs | {"trains": False}, inputs["x"], np.ones(COUNT, bool))


def test_a_seed_decides_the_numbers(ingot):
    first, again, other = (
        draw(ingot, f"RandomUniformLike<seed = {seed}.0>(x)") for seed in (1, 1, 2)
    )
    assert (first == again).all() and abs(np.corrcoef(first, other)[0, 1]) < NOISE


def test_each_node_and_each_trip_draws_anew(ingot):
    model = ingot.save("""g (int64 trips) => (double[] y, double[] z) {
        y, z = Loop(trips, "") <body = b (int64 i, bool c) => (bool c, double[] p, double[] q)
            { p = RandomUniform<shape = [4], dtype = 11>()
              q = RandomUniform<shape = [4], dtype = 11>() }> }""")
    assert len(np.unique([ingot.run(model, {"trips": np.int64(5)}) for _ in range(2)])) == 80


@pytest.mark.parametrize(
    "node",
    [
        "RandomNormalLike(x)",
        "RandomUniform<shape = [64]>()",
        "Bernoulli(x)",
        "Dropout(x, ratio, trains)",
        "Multinomial<sample_size = 64>(x)",
    ],
)
def test_each_process_draws_its_own(ingot, node):
    model = ingot.save(f"""g (float[1, 64] x) => (float[] y)
        <float ratio = {{0.5}}, bool trains = {{1}}> {{ z = {node}  y = Cast<to = 1>(z) }}""")
    first, second = (ingot.run(model, {"x": np.full((1, 64), 0.5, np.float32)}) for _ in range(2))
    assert not np.array_equal(first, second)


@pytest.mark.parametrize("is_stored", [False, True])
def test_the_seed_of_a_context_decides_for_layers_without_one(ingot, root, is_stored):
    stored = root / "tests/formats/engine_v1_random.ingot"
    model = api.load(stored if is_stored else api.build(ingot.folder / ingot.save(TWO_KINDS)))

    def free_runs(context):
        runs = [context(x=X) for _ in range(3)]
        assert [list(run["fixed"]) for run in runs] == [series(7, i) for i in range(3)]
        return [tuple(run["free"]) for run in runs]

    drawn = model.context()
    given = [model.context(seed=seed) for seed in (0, 1, 2, 2**64 - 1)]
    runs = [free_runs(context) for context in (drawn, model.context(), *given)]
    assert len({run for three in runs for run in three}) == 18
    assert free_runs(model.context(seed=drawn.describe()["seed"])) == runs[0]

    drawn.configure(seed=1)
    drawn.configure(graphs=False)
    assert tuple(drawn(x=X)["free"]) == runs[3][0]
    drawn.configure(graphs=True)
    assert tuple(drawn(x=X)["free"]) == runs[3][1]


@pytest.mark.parametrize("seed", [-1, 1.5, "", 2**64])
def test_a_seed_is_a_whole_number(ingot, seed):
    with pytest.raises(api.ArgumentError, match="'seed' is a whole number"):
        start(ingot, TWO_KINDS, seed=seed)


@pytest.mark.parametrize("reference", ["cpu", "interpreter"])
def test_verify_has_one_seed_for_both_devices(ingot, reference):
    context = start(ingot, TWO_KINDS)
    outputs = context(x=X)
    assert context.verify(reference=reference)["ok"] and context.verify(outputs)["ok"]
    context.configure(seed=1)
    assert not context.verify(outputs)["ok"]


def test_a_trace_records_the_seed(ingot):
    with api.capture(ingot.folder / "trace", data=True):
        context = start(ingot, TWO_KINDS)
        seed = context.describe()["seed"]
        context(x=X)
        context.configure(seed=5)
        context(x=X)
    lines = (ingot.folder / "trace/1.jsonl").read_text().splitlines()
    assert seed in [json.loads(line).get("seed") for line in lines]
    report = ingot("replay", "trace")
    assert (report["differences"], report["equal_outputs"]) == (0, 4)


def test_a_trace_without_a_seed_replays_with_its_series(ingot, root):
    report = ingot("replay", root / "tests/formats/trace_v1_random", "--device=cpu")
    assert (report["differences"], report["equal_outputs"]) == (0, 2)
