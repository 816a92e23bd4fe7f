"""The frame word `fit=`. Pillow says what the model must see."""

import numpy as np
import pytest
from PIL import Image

HEIGHT, WIDTH = 12, 16
SIZES = [(12, 16), (97, 41), (33, 250), (5, 7), (1, 1)]
FILTERS = {"bilinear": Image.Resampling.BILINEAR, "bicubic": Image.Resampling.BICUBIC}


def noise(*shape):
    return np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)


def build(ingot, words, shape=f"n,3,{HEIGHT},{WIDTH}"):
    model = ingot.save(f"m (float[{shape}] x) => (float[{shape}] y) {{ y = Identity(x) }}")
    return ingot("build", model, "-o", "engine", f"--input-frame=x={words}")


def resized(picture, size, how):
    """Pillow clamps between its two passes, and chooses their order for speed. This fixes it."""
    return picture.resize((size[0], picture.height), how).resize(size, how)


def stretched(picture, how):
    return resized(picture, (WIDTH, HEIGHT), how)


def cropped(picture, how):
    """As torchvision does it, keeping 0.8."""
    least = int(WIDTH / 0.8), int(HEIGHT / 0.8)
    width = max(least[0], picture.width * least[1] // picture.height)
    height = max(least[1], picture.height * least[0] // picture.width)
    left, top = round((width - WIDTH) / 2), round((height - HEIGHT) / 2)
    return resized(picture, (width, height), how).crop((left, top, left + WIDTH, top + HEIGHT))


def padded(picture, how):
    scale = min(WIDTH / picture.width, HEIGHT / picture.height)
    width, height = (int(side * scale + 0.5) for side in picture.size)
    result = Image.new("RGB", (WIDTH, HEIGHT), (51, 51, 51))
    result.paste(
        resized(picture, (width, height), how), ((WIDTH - width) // 2, (HEIGHT - height) // 2)
    )
    return result


@pytest.mark.parametrize(
    ("mode", "expected", "how"),
    [
        ("stretch", stretched, "bicubic"),
        ("stretch", stretched, "bilinear"),
        ("crop:0.8", cropped, "bicubic"),
        ("pad:0.2", padded, "bilinear"),
    ],
)
def test_one_engine_fits_frames_of_any_size(ingot, mode, expected, how):
    build(ingot, f"fit={mode},{how},scale=255")
    for size in SIZES:
        frames = noise(2, *size, 3)
        (y,) = ingot.run("engine", {"x": frames})
        wanted = [expected(Image.fromarray(frame), FILTERS[how]) for frame in frames]
        # A half may round either way.
        np.testing.assert_allclose(y.transpose(0, 2, 3, 1), np.float32(wanted), atol=1.001)


def test_floats_are_neither_rounded_nor_clamped_and_a_free_side_is_kept(ingot, normal):
    build(ingot, "gray,planar,float32,fit=stretch", "1,8,w,1")
    frame = normal(1, 1, 21, 9)
    (y,) = ingot.run("engine", {"x": frame})
    np.testing.assert_allclose(y[0, ..., 0], Image.fromarray(frame[0, 0]).resize((9, 8)), atol=1e-5)


@pytest.mark.parametrize(
    ("flag", "words"),
    [
        ("--input-frame=x=fit=zoom", "is none of fit=stretch"),
        ("--input-frame=x=fit=crop:2", "a number from 0.01 to 1"),
        ("--input-frame=x=fit=crop", "no size to fit"),
        ("--input-frame=x=bicubic", "add fit="),
        ("--output-frame=y=fit=pad", "only an input"),
    ],
)
def test_a_wrong_fit_is_refused(ingot, flag, words):
    model = ingot.save("m (float[1,3,h,w] x) => (float[1,3,h,w] y) { y = Neg(x) }")
    ingot.fails(2, words, "build", model, "-o", "engine", flag)
