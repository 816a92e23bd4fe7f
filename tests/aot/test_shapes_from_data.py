"""Sizes that no input's shape gives."""

import numpy as np
import pytest


def test_durations_give_a_length_and_the_noise_is_drawn(ingot):
    model = ingot.save("""g (float[n] durations) => (float[] steps, float[] noise)
        <float zero = {0}, float one = {1}> {
        whole = Ceil(durations)  length = ReduceSum<keepdims = 0>(whole)
        steps = Range(zero, length, one)  noise = RandomNormalLike(steps) }""")
    steps, noise = ingot.run(model, {"durations": np.float32([1.2, 2.0, 0.4])})
    np.testing.assert_array_equal(steps, np.float32([0, 1, 2, 3, 4]), strict=True)
    assert len(set(noise)) == 5
    assert ingot.run(model, {"durations": np.float32([1e5, 1])})[1].shape == (100_001,)


def test_a_float_input_scales_a_picture_and_a_state_takes_its_size(ingot, normal):
    model = ingot.save("""g (float[1, 1, h, w] x, float[1] ratio, float[a, b, c, d] state)
        => (float[] y) <float[2] ones = {1, 1}> {
        scales = Concat<axis = 0>(ones, ratio, ratio)
        small = Resize<mode = "linear">(x, "", scales)
        shape = Shape(small)  past = Expand(state, shape)  y = Add(small, past) }""")
    for ratio in [0.25, 0.5]:
        inputs = {
            "x": normal(1, 1, 18, 26),
            "ratio": np.float32([ratio]),
            "state": normal(1, 1, 1, 1),
        }
        ingot.agrees(model, inputs)
        ingot.agrees(model, inputs | {"state": ingot.run(model, inputs)[0]})


DETECTS = """g (float[b, n, 4] boxes, float[b, c, n] scores, float threshold)
    => (int64[] kept, float[] found) <int64 most = {40}, float overlap = {0.3}, int64 two = {2},
                                      int64 zero = {0}> {
    kept = NonMaxSuppression(boxes, scores, most, overlap, threshold)
    places = Gather<axis = 1>(kept, two)  first = Gather(boxes, zero)
    found = Gather(first, places) }"""


def test_no_box_is_good_enough(ingot, normal):
    inputs = {"boxes": normal(1, 9, 4), "scores": normal(1, 2, 9), "threshold": np.float32(9)}
    ingot.gives(
        ingot.save(DETECTS), inputs, np.zeros((0, 3), np.int64), np.zeros((0, 4), np.float32)
    )


@pytest.mark.parametrize("count", [1, 300])
def test_boxes_are_suppressed_in_each_class(ingot, normal, count):
    inputs = {"boxes": normal(2, count, 4), "scores": normal(2, 3, count).round(1)}
    ingot.agrees(ingot.save(DETECTS), inputs | {"threshold": np.float32(-0.55)})


@pytest.mark.parametrize(("shape", "share"), [((2, 3), 0), ((0, 3), 1), ((300, 501), 0.1)])
def test_non_zero(ingot, shape, share):
    x = np.random.default_rng(0).random(shape) < share
    model = ingot.save("g (bool[m, n] x) => (int64[] y) { y = NonZero(x) }")
    ingot.gives(model, {"x": x}, np.array(x.nonzero()))


def test_products_take_as_many_rows_as_a_mask_leaves(ingot, normal):
    model = """g (float[n, 32] x, bool[n] mask) => (float[] y) {
        rows = Compress<axis = 0>(x, mask)  p = MatMul(rows, w)  y = Softmax<axis = 0>(p) }"""
    model = ingot.save(model, w=normal(32, 48) / 6)
    ingot.agrees(model, {"x": normal(200, 32), "mask": normal(200) > 0})
    inputs = {"x": normal(2, 32), "mask": np.zeros(2, bool)}
    ingot.gives(model, inputs, np.zeros((0, 48), np.float32))


@pytest.mark.parametrize(
    ("node", "numbers", "words"),
    [
        ("Reshape(x, k)", [4, 2], "Reshape 'y'"),
        ("Reshape(x, k)", [-1, -1], "Reshape 'y'"),
        ("Expand(x, k)", [2, 4], "Expand 'y'"),
        ("ConstantOfShape(k)", [2, -3], "a size is -3"),
        ("Tile(x, k)", [1, -1], "a size is -1"),
        ("ReduceSum(x, k)", [0, 2], "no axis 2"),
        ("Unsqueeze(x, k)", [1, -3], "named twice"),
        ("Slice(x, k, k, k, k)", [0, 1], "a step is zero"),
    ],
)
def test_numbers_that_do_not_fit_fail_the_run(ingot, normal, node, numbers, words):
    model = ingot.save(f"g (float[2, 3] x, int64[2] k) => (float[] y) {{ y = {node} }}")
    ingot.fails(
        2, words, "run", model, *ingot.input_flags({"x": normal(2, 3), "k": np.int64(numbers)})
    )


def test_a_size_beyond_all_memory_fails_the_run(ingot):
    model = ingot.save("g (int64[2] k) => (float[] y) { y = ConstantOfShape(k) }")
    result = ingot.attempt("run", model, *ingot.input_flags({"k": np.int64([1 << 39, 1 << 39])}))
    assert result.returncode in (2, 4) and "bug" not in result.stderr


def test_is_timed_and_tuned_and_shows_its_plan(ingot):
    model = ingot.save(DETECTS)
    shapes = ["--shape=boxes=1x50x4", "--shape=scores=1x2x50"]
    report = ingot("bench", model, *shapes, "--tune", "--per-kernel")
    assert report["median_ms"] > 0 and report["kernels"] >= len(report["steps"]) > 3
    plan = ingot("inspect", model, "--target=sm_86", *shapes)["plan"]
    assert {step["segment"] for step in plan["steps"]} == set(range(plan["segments"]))
