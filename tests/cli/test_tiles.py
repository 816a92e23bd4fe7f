"""Pictures in tiles. ONNX Runtime runs the whole picture."""

import numpy as np
import onnxruntime
import pytest
from PIL import Image

SAME = "<pads = [1, 1, 1, 1]>"
CONSTANTS = """<float[4] twice = {1, 1, 2, 2}, float[4] thrice = {1, 1, 3, 3},
    int64[8] border = {0, 0, 1, 1, 0, 0, 1, 1}, int64[2] sides = {2, 3}>"""
UPSCALER = f"""a = Conv {SAME} (x, first)  b = Relu(a)  c = Conv {SAME} (b, phases)
    d = DepthToSpace <blocksize = 2, mode = "CRD"> (c)
    e = Resize <mode = "nearest"> (x, , twice)  y = Add(d, e)"""
LOCAL = {
    "upscaler": UPSCALER,
    "u-net": f"""a = Conv {SAME} (x, first)
        b = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (a)
        c = Conv {SAME} (b, middle)  d = Resize <mode = "linear"> (c, , twice)
        e = Add(a, d)  y = Conv {SAME} (e, last)""",
    "transposed": """a = Conv <pads = [1, 1, 1, 1], strides = [2, 2]> (x, first)
        y = ConvTranspose <pads = [1, 1, 1, 1], strides = [2, 2]> (a, spread)""",
    "mirrored": """a = Pad <mode = "reflect"> (x, border)  b = Conv(a, first)
        c = Conv <pads = [3, 3, 3, 3], dilations = [3, 3]> (b, last)
        y = Resize <mode = "cubic"> (c, , thrice)""",
    "unshuffled": f"""a = SpaceToDepth <blocksize = 2> (x)  b = Conv {SAME} (a, square)
        y = DepthToSpace <blocksize = 2> (b)""",
}
GLOBAL = {
    "mean": "a = ReduceMean(x, sides)  y = Sub(x, a)",
    "corners": """y = Resize <mode = "linear", coordinate_transformation_mode = "align_corners">
        (x, , twice)""",
    "turned": "y = Transpose <perm = [0, 1, 3, 2]> (x)",
    "sized": "a = Size(x)  b = Cast <to = 1> (a)  y = Div(x, b)",
}


@pytest.fixture
def save(ingot, normal):
    shapes = {
        "first": (8, 3),
        "middle": (8, 8),
        "last": (3, 8),
        "phases": (12, 8),
        "square": (12, 12),
    }
    weights = {name: normal(*shape, 3, 3) / (4 * shape[1] ** 0.5) for name, shape in shapes.items()}
    weights["spread"] = normal(8, 3, 4, 4) / 6

    def saved(body, size="h,w"):
        text = f"m (float[1,3,{size}] x) => (float[1,3,a,b] y) {CONSTANTS} {{ {body} }}"
        return ingot.save(text, **{name: w for name, w in weights.items() if name in body})

    return saved


def photo(ingot, height, width):
    pixels = np.random.default_rng(0).integers(256, size=(height, width, 3), dtype=np.uint8)
    Image.fromarray(pixels).save(ingot.folder / "x.png")
    return np.float32(pixels.transpose(2, 0, 1)[None] / 255)


def whole(ingot, model, x):
    return onnxruntime.InferenceSession(ingot.folder / model).run(None, {"x": x})[0]


def tiled(ingot, model, *flags):
    report = ingot("run", model, "--input=x.png", "-oy.png", "-oy.npy", "--no-tf32", *flags)
    return report["tiles"], np.load(ingot.folder / "y.npy")


@pytest.mark.parametrize("name", LOCAL)
def test_tiles_give_the_whole_pictures_result(ingot, save, name):
    model = save(LOCAL[name])
    expected = whole(ingot, model, photo(ingot, 58, 86))
    tiles, y = tiled(ingot, model, "--tile=16")
    assert tiles["exact"] and tiles["count"] > 8 and tiles["overlap"] <= 8
    np.testing.assert_allclose(y, expected, atol=1e-4)


@pytest.mark.parametrize("name", GLOBAL)
def test_a_model_that_is_not_local_has_no_receptive_field(ingot, save, name):
    assert ingot("build", save(GLOBAL[name]), "-o", "engine")["metadata"] == {}


def test_a_picture_that_is_larger_than_a_fixed_input_runs_in_tiles(ingot, save):
    expected = whole(ingot, save(UPSCALER), photo(ingot, 45, 70))
    model = save(UPSCALER, "24,24")
    tiles, y = tiled(ingot, model)
    assert tiles == {"count": 12, "height": 24, "width": 24, "overlap": 2, "exact": True}
    np.testing.assert_allclose(y, expected, atol=1e-4)
    pixels = np.asarray(Image.open(ingot.folder / "y.png"))
    assert np.abs(pixels - np.clip(expected[0] * 255, 0, 255).transpose(1, 2, 0)).max() < 0.51

    ingot("run", model, "--input=x.png", "-oy.png", "--fit=crop")
    assert Image.open(ingot.folder / "y.png").size == (48, 48)

    expected = whole(ingot, save(UPSCALER), photo(ingot, 10, 70))
    tiles, y = tiled(ingot, save(UPSCALER, "24,24"), "--overlap=2")
    assert y.shape == expected.shape and not tiles["exact"]


def test_tiles_keep_under_a_cap_on_memory(ingot, save):
    model = save(UPSCALER)
    expected = whole(ingot, model, photo(ingot, 201, 303))
    assert tiled(ingot, model)[0]["count"] == 1
    report = ingot("run", model, "--input=x.png", "-oy.npy", "--memory=1M", "--no-tf32")
    assert report["tiles"]["count"] > 1 and report["device_bytes"] <= 1 << 20
    np.testing.assert_allclose(np.load(ingot.folder / "y.npy"), expected, atol=1e-4)
    ingot.fails(4, "not even a tile", "run", model, "--input=x.png", "-oz.png", "--memory=1K")


@pytest.mark.slow
def test_8k_takes_less_than_a_gigabyte(ingot, normal):
    text = f"m (float[1,3,h,w] x) => (float[1,3,a,b] y) {CONSTANTS} {{ {UPSCALER} }}"
    model = ingot.save(text, first=normal(64, 3, 3, 3) / 7, phases=normal(12, 64, 3, 3) / 32)
    expected = np.clip(whole(ingot, model, photo(ingot, 2160, 3840))[0] * 255, 0, 255)
    report = ingot("run", model, "--input=x.png", "-oy.png", "--memory=950M", "--no-tf32")
    print(report["tiles"], report["device_bytes"])
    assert report["tiles"]["count"] > 1 and report["device_bytes"] < 1e9
    assert np.abs(np.asarray(Image.open(ingot.folder / "y.png")).T - expected.mT).max() < 0.51


def test_other_seams_are_blended(ingot, save):
    """Each tile is flat, at the mean of its part of a ramp."""
    model = save("a = ReduceMean(x, sides)  b = Sub(x, x)  y = Add(a, b)")
    ramp = np.add.outer(np.arange(120), np.arange(130)).astype(np.uint8)
    Image.fromarray(ramp).save(ingot.folder / "x.png")
    tiles, y = tiled(ingot, model, "--tile=32", "--overlap=8")
    assert not tiles["exact"] and np.ptp(y) * 255 > 140
    for axis in (2, 3):  # Without blending, steps are as high as a tile is long.
        steps = np.diff(y, axis=axis) * 255
        assert steps.min() > -1e-3 and steps.max() < 2.5


def test_frames_run_in_tiles_too(ingot, save):
    model = save(UPSCALER)
    expected = np.clip(whole(ingot, model, photo(ingot, 40, 51))[0] * 255, 0, 255)
    ingot("build", model, "-o", "engine", "--input-frame=x=bgra", "--output-frame=y=bgr")
    assert tiled(ingot, "engine", "--tile=20")[0]["count"] == 6
    assert np.abs(np.asarray(Image.open(ingot.folder / "y.png")).T - expected.mT).max() < 0.51


def test_a_model_that_cannot_be_tiled_says_why(ingot, save):
    photo(ingot, 40, 40)
    model = save("y = Conv(x, first)", "16,16")
    ingot.fails(2, "need a whole factor", "run", model, "--input=x.png", "--tile=16")
    ingot.fails(2, "leaves nothing of a tile", "run", model, "--input=x.png", "--overlap=8")
    model = ingot.save("m (float[1,3,h,w] x) => (float[] y) { y = Flatten(x) }")
    ingot.fails(2, "a picture into a picture", "run", model, "--input=x.png", "--tile=16")
