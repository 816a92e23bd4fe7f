"""ConvTranspose is made of convolutions for its phases, which differ in their taps."""

import itertools

import numpy as np
import pytest


def spread(x, w, strides, dilations):
    """By the definition: each tap adds a copy of the image. It takes one channel."""
    reaches = [(n - 1) * s + 1 for n, s in zip(x.shape, strides, strict=True)]
    y = np.zeros(reaches + (np.array(w.shape) - 1) * dilations, np.float32)
    for tap in np.ndindex(w.shape):
        starts = np.multiply(tap, dilations)
        y[tuple(map(slice, starts, starts + reaches, strides))] += x * w[tap]
    return y


@pytest.mark.parametrize("is_dynamic", [False, True])
@pytest.mark.parametrize(
    ("kernel", "strides", "dilations"),
    [
        ((3, 3), [2, 2], [1, 1]),
        ((4, 1), [2, 3], [1, 1]),
        ((3, 7), [1, 5], [2, 1]),
        ((4, 2), [3, 3], [2, 5]),
        ((3, 3), [2, 4], [2, 6]),
    ],
)
def test_an_infinity_goes_only_where_the_filter_reaches(
    ingot, normal, kernel, strides, dilations, is_dynamic
):
    x, w = normal(1, 1, 5, 6), normal(1, 1, *kernel)
    x[0, 0, 2, 3] = np.inf
    sizes = "a, b" if is_dynamic else f"{kernel[0]}, {kernel[1]}"
    model = f"""g (float[1, 1, 5, n] x, float[1, 1, {sizes}] w) => (float[] y)
        {{ y = ConvTranspose<strides = {strides}, dilations = {dilations}>(x, w) }}"""
    expected = spread(x[0, 0], w[0, 0], strides, dilations)[None, None]
    ingot.gives(ingot.save(model), {"x": x, "w": w}, expected, tolerance=1e-6)


@pytest.mark.parametrize("stride", [1, 2, 3, 4])
def test_every_small_filter_in_groups(ingot, normal, stride):
    kinds = list(itertools.product([1, 2, 5], [1, 2, 3]))
    nodes = [
        f"y{i} = ConvTranspose<group = 2, strides = [{stride}], dilations = [{dilation}]>(x, w{i})"
        for i, (_, dilation) in enumerate(kinds)
    ]
    ports = ", ".join(f"float[] y{i}" for i in range(len(kinds)))
    weights = {f"w{i}": normal(4, 3, size) for i, (size, _) in enumerate(kinds)}
    model = ingot.save(f"g (float[2, 4, n] x) => ({ports}) {{ {' '.join(nodes)} }}", **weights)
    for length in (1, 6):
        ingot.agrees(model, {"x": normal(2, 4, length)})


def test_too_many_phases_are_refused(ingot):
    model = ingot.save("""g (float[1, 1, 2] x) => (float[] y)
        { y = ConvTranspose<strides = [1000000001], dilations = [2]>(x, x) }""")
    ingot.fails(3, "over 1024 convolutions", "build", model, "-o", "engine")
