"""An engine keeps what a model means, whatever kernels there are for it today."""

import re

import numpy as np
import onnxruntime
import pytest

HEADER = '<ir_version: 10, opset_import: ["": 23]>'

EVERYTHING = """g (float[1, 4, s, 8] q, float[1, 2, s, 8] k, float[s, 2, 8] x, float[1, 6, 4] boxes)
    => (float[] a, float[] h, int64[] top, float[] sums, int64[] found, int64[] kept, float[] z,
        float[] warped, float[] product)
    <int64[1] three = {3}, int64 last = {-1}, float[1] overlap = {0.4}, int64[3] row = {1, 1, 6}> {
    a = Attention<is_causal = 1>(q, k, k)
    h = LSTM<hidden_size = 8>(x, w, r)
    values, top = TopK(x, three)
    sums = CumSum(x, last)
    positive = Relu(x)
    found = NonZero(positive)
    scores = ReduceMax(boxes, lasts)
    in_row = Reshape(scores, row)
    kept = NonMaxSuppression(boxes, in_row, three, overlap)
    signal = Unsqueeze(x, lasts)
    z = DFT(signal)
    warped = GridSample(q, grid)
    weights = DequantizeLinear<axis = 0, block_size = 4>(codes, scales)
    product = MatMul(x, weights) }"""


def waves(*shape):
    return np.sin(np.arange(np.prod(shape)) ** 1.5).reshape(shape).astype(np.float32)


def save_everything(ingot):
    codes = (waves(8, 5) * 100).astype(np.int8)
    weights = {"w": waves(1, 32, 8), "r": -waves(1, 32, 8), "grid": waves(1, 3, 3, 2)}
    weights |= {"codes": codes, "scales": waves(2, 5) / 64, "lasts": np.array([-1])}
    return ingot.save(HEADER + EVERYTHING, **weights)


def nodes_of(ingot, file, op):
    return [node for node in ingot("inspect", file)["nodes"] if node["op"] == op]


def expect_right(ingot, engine, model):
    inputs = {"q": waves(1, 4, 6, 8), "k": waves(1, 2, 6, 8), "x": waves(6, 2, 8)}
    inputs["boxes"] = waves(1, 6, 4)
    expected = onnxruntime.InferenceSession(ingot.folder / model).run(None, inputs)
    ingot.gives(engine, inputs, *expected, tolerance=1e-5)


def test_operations_stay_whole(ingot):
    model = save_everything(ingot)
    ops = {node["op"] for node in ingot("inspect", model)["nodes"]}
    whole = {"compact", "dequantize", "fft", "nms", "recurrence", "sample", "scan", "sort"}
    assert whole <= ops and not {"loop", "scatter"} & ops
    expect_right(ingot, model, model)


@pytest.mark.parametrize("name", ["engine_v1_spelled_out", "engine_v2"])
def test_stored_engines_give_the_same_results(ingot, root, name):
    engine = root / f"tests/formats/{name}.ingot"
    assert int.from_bytes(engine.read_bytes()[8:12], "little") == int(name[8])
    assert "causal" in nodes_of(ingot, engine, "attention")[0]["text"]
    expect_right(ingot, engine, save_everything(ingot))


# From i, a column of the queries' places, and j, a row of the keys'.
MASKS = {
    "causal": ("sees = LessOrEqual(j, i)", ", causal"),
    "strictly causal": ("sees = Greater(i, j)", ", causal"),
    "negated": ("hides = Less(i, j)  sees = Not(hides)", ", causal"),
    "offset from data": ("p = Add(i, n)  sees = GreaterOrEqual(p, j)", ", causal"),
    "window": (
        "p = Add(i, n)  d = Sub(p, j)  a = Less(d, four)  b = LessOrEqual(j, p)  sees = And(a, b)",
        ", causal, 3 keys before",
    ),
    "only the past is cut": ("d = Sub(i, j)  sees = Less(d, four)", ", 0 keys before"),
    "length": ("sees = Less(j, n)", ""),
    "causal and padded": ("a = LessOrEqual(j, i)  sees = And(a, used)", ", causal"),
    "causal or padded": ("a = LessOrEqual(j, i)  sees = Or(a, used)", None),
    "twice as steep": ("p = Add(i, i)  sees = LessOrEqual(j, p)", None),
    "blocks": ("a = Div(i, four)  b = Div(j, four)  sees = LessOrEqual(b, a)", None),
}


@pytest.mark.parametrize("length", [9, 70, "s"])
@pytest.mark.parametrize("mask", MASKS)
def test_attention_knows_its_mask(ingot, normal, mask, length):
    spelling, words = MASKS[mask]
    model = ingot.save(f"""{HEADER}
        g (float[2, 1, {length}, 8] x, int64[2, 1, 1, 1] n)
        => (float[] y, bool[] sees)
        <int64 zero = {{0}}, int64 one = {{1}}, int64 two = {{2}}, int64 four = {{4}},
         int64[1] ones = {{1}}, int64[1] last = {{-1}}, float low = {{-1.2}}> {{
        shape = Shape(x)  count = Gather(shape, two)
        j = Range(zero, count, one)  i = Unsqueeze(j, ones)
        least = ReduceMin(x, last)  row = Transpose<perm = [0, 1, 3, 2]>(least)
        used = Less(row, low)
        {spelling}
        y = Attention(x, x, x, sees) }}""")
    (node,) = nodes_of(ingot, model, "attention")
    assert (len(node["inputs"]) > 4) == (words is not None)
    assert node["text"] == f"attention<scale 0.3536{words or ''}, zero if masked>"

    count = 20 if length == "s" else length
    x, n = normal(2, 1, count, 8), np.array([2, 5]).reshape(2, 1, 1, 1)
    y, sees = ingot.run(model, {"x": x, "n": n}, "--no-tf32")
    weights = np.exp(x @ x.swapaxes(2, 3) / np.sqrt(8)) * sees
    expected = weights @ x / np.maximum(weights.sum(-1, keepdims=True), 1e-30)
    np.testing.assert_allclose(y, expected, atol=1e-5)


def test_attention_knows_its_groups_and_its_cap(ingot):
    model = ingot.save(f"""{HEADER} g (float[1, 6, 5, 8] q, float[1, 2, 5, 8] k) => (float[] y) {{
        y = Attention<softcap = 2.0>(q, k, k) }}""")
    report = ingot("inspect", model)
    (node,) = (node for node in report["nodes"] if node["op"] == "attention")
    assert node["inputs"][1] == report["inputs"][1]["node"] and "cap 2" in node["text"]


@pytest.mark.parametrize("batch", [1, 2, 3])
@pytest.mark.parametrize("repeated", [(1, 2, 2, 5, 8), (1, 2, 2, 40)])
def test_grouped_keys_that_the_batch_shares_too(ingot, normal, batch, repeated):
    text = f"""g (float[{batch}, 4, 3, 8] q, float[1, 2, 5, 8] k) => (float[] y)
        <int64[4] heads = {{1, 4, 5, 8}}> {{
        apart = Reshape(k, once)  twice = Expand(apart, repeated)  v = Reshape(twice, heads)
        t = Transpose<perm = [0, 1, 3, 2]>(v)  s = MatMul(q, t)  p = Softmax(s)
        y = MatMul(p, v) }}"""
    model = ingot.save(text, once=np.array([1, 2, 1, *repeated[3:]]), repeated=np.array(repeated))
    assert nodes_of(ingot, model, "attention")
    ingot.agrees(model, {"q": normal(batch, 4, 3, 8), "k": normal(1, 2, 5, 8)})


@pytest.mark.parametrize(
    "spelling",
    [
        "d = Sub(j, i)  sees = LessOrEqual(d, n)",
        "d = Sub(j, i)  sees = Greater(d, n)",
        "p = Sub(j, nine)  sees = LessOrEqual(p, n)",
        "p = Sub(j, nine)  d = Sub(p, i)  sees = Less(d, n)",
    ],
)
def test_a_masks_bound_may_be_any_int64(ingot, normal, spelling):
    model = ingot.save(f"""{HEADER} g (float[5, 1, s, 8] x, int64[5, 1, 1, 1] n)
        => (float[] y, bool[] sees)
        <int64 zero = {{0}}, int64 one = {{1}}, int64 two = {{2}}, int64 nine = {{9}},
         int64[1] ones = {{1}}> {{
        shape = Shape(x)  count = Gather(shape, two)
        j = Range(zero, count, one)  i = Unsqueeze(j, ones)
        {spelling}
        y = Attention(x, x, x, sees) }}""")
    assert len(nodes_of(ingot, model, "attention")[0]["inputs"]) > 4
    x, n = normal(5, 1, 12, 8), np.array([2**63 - 1, 2**62, 1, -3, -(2**63)]).reshape(5, 1, 1, 1)
    y, sees = ingot.run(model, {"x": x, "n": n}, "--no-tf32")
    weights = np.exp(x @ x.swapaxes(2, 3) / np.sqrt(8)) * sees
    expected = weights @ x / np.maximum(weights.sum(-1, keepdims=True), 1e-30)
    np.testing.assert_allclose(y, expected, atol=1e-5)


def test_a_recurrent_layers_state_is_not_rounded_with_its_weights(ingot, normal):
    model = ingot.save(
        """g (float[2, 64, 64] x, float[1, 64, 64] r) => (float[] y) {
        state = Transpose<perm = [0, 2, 1]>(r)  y = RNN<hidden_size = 64>(x, w, r, , , state) }""",
        w=normal(1, 64, 64) / 8,
    )
    ingot("build", model, "-o", "engine", "--precision=fp16")
    inputs = {"x": normal(2, 64, 64), "r": normal(1, 64, 64) / 8}
    ingot.gives("engine", inputs, *ingot.run(model, inputs), tolerance=0.01)


@pytest.mark.parametrize("flag", ["--precision=fp16", "--quantize=int8"])
def test_a_recurrent_layers_weights_are_rounded(ingot, normal, flag):
    text = "g (float[9, 2, 32] x) => (float[] y) { y = GRU<hidden_size = 32>(x, w, r) }"
    model = ingot.save(text, w=normal(1, 96, 32) / 8, r=normal(1, 96, 32) / 8)
    ingot("build", model, "-o", "engine", flag)
    matrices = [x for x in ingot("inspect", "engine")["weights"] if np.prod(x["shape"]) > 999]
    assert len(matrices) == 2 and all(x["type"] != "float32" for x in matrices)
    inputs = {"x": normal(9, 2, 32)}
    ingot.gives("engine", inputs, *ingot.run(model, inputs), tolerance=0.03)


def test_long_sizes_get_short_names_that_are_defined_once(ingot):
    model = ingot.save("""g (float[batch, 3, height, width] x, int64[1] start) => (float[] y)
        <int64[1] end = {999}, int64[1] axis = {3}> {
        a = MaxPool<kernel_shape = [3, 3], strides = [2, 2], ceil_mode = 1>(x)
        b = Slice(a, start, end, axis)
        y = MaxPool<kernel_shape = [3, 3], strides = [2, 2], ceil_mode = 1>(b) }""")
    report = ingot("inspect", model)
    names = [size["name"] for size in report["sizes"]]
    assert len(set(names)) == len(names) and "n1" in names
    assert max(len(str(size)) for node in report["nodes"] for size in node["shape"]) <= 24
    for flags in ([], ["--graph"]):
        listing = ingot.attempt("inspect", model, *flags).stdout
        defined = re.findall(r"^size +(\w+):", listing, re.MULTILINE)
        assert "$" not in listing and set(re.findall(r"\b[ns]\d+\b", listing)) == set(defined)


def test_sizes_that_double_in_length_with_each_layer(ingot, normal):
    """As in stacked hourglasses. Written out, the last size has a trillion terms."""
    layers = [
        f"p{i} = MaxPool<kernel_shape = [2], strides = [2]>(h{i})  t{i} = Tile(p{i}, twice) "
        f"h{i + 1} = Add(t{i}, h{i})"
        for i in range(40)
    ]
    text = f"g (float[1, 1, n] h0) => (float[] h40) {{ {'  '.join(layers)} }}"
    model = ingot.save(text, twice=np.array([1, 1, 2]))
    assert len(ingot("inspect", model)["sizes"]) < 200
    ingot.agrees(model, {"h0": normal(1, 1, 6)})
