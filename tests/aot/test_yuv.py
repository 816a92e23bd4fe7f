"""NV12 and P010 frames, against FFmpeg's conversions."""

import subprocess

import numpy as np
import pytest
from PIL import Image
from sklearn.datasets import load_sample_image

HEIGHT, WIDTH = 96, 128
FORMATS = {
    "nv12": ("nv12", "yuv420p", np.uint8, 1),
    "p010": ("p010le", "yuv420p10le", np.uint16, 64),
}
MATRICES = {"bt601": "470bg", "bt709": "709", "bt2020": "2020_ncl"}
CASES = [
    pytest.param(word, matrix, span, marks=[] if quick else [pytest.mark.slow])
    for word in FORMATS
    for matrix in MATRICES
    for span in ["limited", "full"]
    for quick in [f"{word} {matrix} {span}" in ("nv12 bt709 limited", "p010 bt2020 full")]
]


def ffmpeg(frame, given, filters, wanted):
    command = ["ffmpeg", "-v", "error", "-f", "rawvideo", "-pix_fmt", given]
    command += ["-s", f"{WIDTH}x{HEIGHT}", "-i", "-", "-vf", filters]
    return subprocess.check_output(
        [*command, "-f", "rawvideo", "-pix_fmt", wanted, "-"], input=frame
    )


def build(ingot, *flags):
    model = ingot.save("m (float[n,3,h,w] x) => (float[n,3,h,w] y) { y = Identity(x) }")
    return ingot("build", model, "-o", "engine", *flags)


@pytest.mark.parametrize(("word", "matrix", "span"), CASES)
def test_agrees_with_ffmpeg_both_ways(ingot, word, matrix, span):
    """Its filter `zscale` heeds where chroma is sited, and `scale` does not."""
    name, planar, sample, step = FORMATS[word]
    rgb = np.asarray(Image.fromarray(load_sample_image("flower.jpg")).resize((WIDTH, HEIGHT)))
    colors = f"m={MATRICES[matrix]}:r={span}:c=left"
    unchanged = f"scale=in_range={span}:out_range={span}"
    encode = f"format=gbrp,zscale=f=bilinear:{colors},format={planar},{unchanged}"
    frame = ffmpeg(rgb.tobytes(), "rgb24", encode, name)
    luma, chroma = np.split(np.frombuffer(frame, sample), [HEIGHT * WIDTH])
    planes = {"x": luma.reshape(1, HEIGHT, WIDTH, 1), "x.uv": chroma.reshape(1, HEIGHT // 2, -1, 2)}

    build(ingot, "--input-frame=x=rgb", f"--output-frame=y={word},{matrix},{span}")
    for ours, theirs in zip(ingot.run("engine", {"x": rgb[None]}), planes.values(), strict=True):
        assert ours.dtype == sample and not (ours % step).any()
        np.testing.assert_allclose(ours / step, theirs / step, atol=2)

    build(ingot, f"--input-frame=x={word},{matrix},{span}", "--output-frame=y=rgb")
    decode = (
        f"{unchanged},format={planar},zscale=f=bilinear:{colors.replace('=', 'in=')},format=gbrp"
    )
    theirs = np.frombuffer(ffmpeg(frame, name, decode, "rgb24"), np.uint8)
    (ours,) = ingot.run("engine", planes)
    np.testing.assert_allclose(ours.ravel().astype(int), theirs, atol=2)


def test_odd_sizes_round_the_chroma_up(ingot):
    build(ingot, "--input-frame=x=nv12", "--output-frame=y=nv12")
    luma = np.random.default_rng(0).integers(80, 180, (2, 5, 7, 1), np.uint8)
    chroma = np.broadcast_to(np.uint8([110, 140]), (2, 3, 4, 2))
    made = ingot.run("engine", {"x": luma, "x.uv": chroma})
    for ours, given in zip(made, [luma, chroma], strict=True):
        np.testing.assert_allclose(ours.astype(int), given, atol=1)
    flags = ingot.input_flags({"x": luma, "x.uv": chroma[:, :2]})
    ingot.fails(2, "is 2, but should be 3", "run", "engine", *flags)


def test_a_yuv_frame_is_fitted_too(ingot):
    model = ingot.save("m (float[1,3,4,4] x) => (float[1,3,4,4] y) { y = Identity(x) }")
    ingot("build", model, "-o", "engine", "--input-frame=x=nv12,bt601,full,fit=crop")
    red = {"x": np.full((1, 18, 32, 1), 76, "u1"), "x.uv": np.full((1, 9, 16, 2), [85, 255], "u1")}
    (y,) = ingot.run("engine", red)
    np.testing.assert_allclose(y[0].T, np.full((4, 4, 3), [1, 0, 0]), atol=1.01 / 255)


@pytest.mark.parametrize(
    ("words", "message"), [("nv12,bgr", "leave out 'bgr'"), ("rgb,bt709", "add nv12 or p010")]
)
def test_words_that_do_not_go_together_are_refused(ingot, words, message):
    model = ingot.save("m (float[1,3,4,4] x) => (float[1,3,4,4] y) { y = Neg(x) }")
    ingot.fails(2, message, "build", model, "-o", "engine", f"--input-frame=x={words}")
