"""Nearest Resize jumps at a tie, so it is compared with the specification in exact fractions."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pytest

HALF = Fraction(1, 2)
ROUNDINGS = {
    "round_prefer_floor": lambda place: math.ceil(place - HALF),
    "round_prefer_ceil": lambda place: math.floor(place + HALF),
    "floor": math.floor,
    "ceil": math.ceil,
}
TRANSFORMS = [
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "align_corners",
    "asymmetric",
    "tf_half_pixel_for_nn",
    "tf_crop_and_resize",
]
KINDS = list(itertools.product(TRANSFORMS, ROUNDINGS))
START, END = Fraction(1, 4), Fraction(1)  # Of a crop.


def source_place(transform, i, size, length, scale):
    centred = (i + HALF) / scale - HALF
    share = Fraction(i, length - 1) if length > 1 else HALF
    return {
        "half_pixel": centred,
        "half_pixel_symmetric": centred + size * HALF * (1 - length / (size * scale)),
        "pytorch_half_pixel": centred if length > 1 else 0,
        "align_corners": share * (size - 1) if length > 1 else 0,
        "asymmetric": i / scale,
        "tf_half_pixel_for_nn": centred + HALF if scale != 1 else i,
        "tf_crop_and_resize": (START + share * (END - START)) * (size - 1),
    }[transform]


def sources(size, length, scale):
    """A row for each kind, with the element that each result reads."""

    def source(transform, rounding, i):
        place = source_place(transform, i, size, length, scale)
        return min(max(ROUNDINGS[rounding](place), 0), size - 1)

    return np.float32([[source(*kind, i) for i in range(length)] for kind in KINDS])


def every_kind(ports, arguments):
    nodes = [
        f"""y{k} = Resize<coordinate_transformation_mode = "{transform}", axes = [1],
                          nearest_mode = "{rounding}">(x, roi, {arguments})"""
        for k, (transform, rounding) in enumerate(KINDS)
    ]
    return f"""<ir_version: 10, opset_import: ["": 19]> g ({ports}) => (float[] y)
        <float[2] roi = {{{float(START)}, {float(END)}}}> {{ {" ".join(nodes)}
        y = Concat<axis = 0>({", ".join(f"y{k}" for k in range(len(KINDS)))}) }}"""


def counting(size):
    return np.arange(size, dtype=np.float32)[None]


@pytest.mark.parametrize(("size", "length"), [(14, 19), (26, 11)])
def test_fixed_sizes(ingot, size, length):
    model = ingot.save(every_kind(f"float[1, {size}] x", '"", s'), s=np.int64([length]))
    ingot.gives(model, {"x": counting(size)}, sources(size, length, Fraction(length, size)))


def test_dynamic_sizes(ingot):
    model = ingot.save(every_kind("float[1, n] x, int64[1] s", '"", s'))
    for size, length in [(14, 19), (2, 41), (22, 13), (7, 7), (1, 5), (6, 1), (3839, 541)]:
        inputs = {"x": counting(size), "s": np.int64([length])}
        ingot.gives(model, inputs, sources(size, length, Fraction(length, size)))


@pytest.mark.parametrize("is_constant", [True, False])
@pytest.mark.parametrize("scale", [0.75, 2.5])
def test_scales_that_float32_holds(ingot, scale, is_constant):
    scales = {"s": np.float32([scale])}
    model = every_kind("float[1, n] x" + ("" if is_constant else ", float[1] s"), "s")
    model = ingot.save(model, **scales if is_constant else {})
    inputs = {"x": counting(16)} | ({} if is_constant else scales)
    ingot.gives(model, inputs, sources(16, int(16 * scale), Fraction(scale)))


def test_a_rounded_scale_is_taken_as_other_runtimes_take_it(ingot):
    """As a float32, 0.6 is a little more. Still, the result's element 3 is the input's 5."""
    model = """g (float[1, 30] x) => (float[] y) { y = Resize<nearest_mode = "floor",
        coordinate_transformation_mode = "asymmetric">(x, "", s) }"""
    ingot.agrees(ingot.save(model, s=np.float32([1, 0.6])), {"x": counting(30)}, tolerance=0)


def test_a_signal_longer_than_float32_can_count(ingot):
    model = ingot.save(
        'g (uint8[n] x) => (uint8[] y) { y = Resize(x, "", s) }', s=np.float32([0.5])
    )
    x = np.tile(np.arange(256, dtype=np.uint8), 70_000)
    ingot.gives(model, {"x": x}, x[::2])
