"""RoiAlign and MaxRoiPool, whose boxes decide how much there is to do."""

import numpy as np
import pytest

ALIGN = "RoiAlign<output_height = 2, output_width = 3, spatial_scale = 0.5, mode = {}>"
NODES = {
    "average": ALIGN.format('"avg"') + "(x, boxes, images)",
    "largest": ALIGN.format('"max"') + "(x, boxes, images)",
    "pixels": "MaxRoiPool<pooled_shape = [2, 3], spatial_scale = 0.5>(x, tagged)",
}
each_node = pytest.mark.parametrize("node", NODES.values(), ids=NODES)


def model_of(node, count="r"):
    return f"""g (float[n, 3, h, w] x, float[{count}, 5] tagged) => (float[] y)
        <int64[2] parts = {{1, 4}}> {{
        tags, boxes = Split<axis = 1>(tagged, parts)  column = Cast<to = 7>(tags)
        images = ReduceMax<keepdims = 0>(column, second)  y = {node} }}"""


@pytest.fixture
def save(ingot):
    return lambda *how: ingot.save(model_of(*how), second=np.int64([1]))


@each_node
def test_boxes_of_every_size_keep_their_order(ingot, normal, save, node):
    random = np.random.default_rng(0)
    corners = random.uniform(0, 40, (40, 2))
    boxes = np.hstack([corners, corners + 2 ** random.uniform(0, 8, (40, 2))])
    outside = [[0, 500, 500, 560, 510], [1, 15, 9, 400, 30]]
    tagged = np.float32([*np.hstack([random.integers(0, 2, (40, 1)), boxes]), *outside])
    ingot.agrees(save(node), {"x": normal(2, 3, 90, 110), "tagged": tagged})


@each_node
@pytest.mark.parametrize("count", ["0", "r"])
def test_no_boxes(ingot, normal, save, node, count):
    inputs = {"x": normal(1, 3, 9, 11), "tagged": normal(0, 5)}
    ingot.gives(save(node, count), inputs, normal(0, 3, 2, 3))


@each_node
def test_a_tall_box_and_a_wide_one_cost_no_square(ingot, normal, save, node):
    """With room for both, the 5,000 specks among them would take 10¹¹ samples, which is minutes."""
    thin = [[0, 0, 0, 2, 5000], [0, 0, 0, 5000, 2]]
    tagged = np.float32(thin + [[0, 3, 5, 8, 6]] * 5000)
    ingot.launcher = ("timeout", "30")
    ingot.agrees(save(node), {"x": normal(1, 3, 2500, 2500), "tagged": tagged}, tolerance=1e-4)


@pytest.mark.parametrize("side", [1e9, 1e30, np.inf, np.nan])
def test_a_huge_box_takes_no_longer_than_the_image(ingot, save, side):
    inputs = {
        "x": np.ones((1, 3, 9, 11), np.float32),
        "tagged": np.float32([[0, 1, 1, side, side]]),
    }
    ingot.launcher = ("timeout", "30")
    (y,) = ingot.run(save(NODES["average"]), inputs)
    np.testing.assert_allclose(y, np.zeros((1, 3, 2, 3)), atol=1e-12)


def test_an_image_that_is_not_there_is_an_error(ingot, normal, save):
    inputs = {"x": normal(2, 3, 9, 11), "tagged": np.float32([[2, 1, 1, 5, 5]])}
    ingot.fails(2, "out of range", "run", save(NODES["average"]), *ingot.input_flags(inputs))
