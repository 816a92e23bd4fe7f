"""Col2Im sums windows by the phases of its strides, which differ in their taps."""

import itertools

import numpy as np
import pytest


def folded(normal, image, block, strides, dilations, pads):
    """By the definition: each tap adds a grid of pixels to the padded image."""
    padded = np.add(image, pads[:2]) + pads[2:]
    places = (padded - (np.array(block) - 1) * dilations - 1) // strides + 1
    windows = normal(2, 3 * np.prod(block), np.prod(places))
    taps = windows.reshape(2, 3, *block, *places)
    y = np.zeros((2, 3, *padded), np.float32)
    for tap in np.ndindex(*block):
        starts = np.multiply(tap, dilations)
        grid = map(slice, starts, starts + (places - 1) * strides + 1, strides)
        y[(..., *grid)] += taps[:, :, tap[0], tap[1]]
    return windows, y[..., pads[0] : pads[0] + image[0], pads[1] : pads[1] + image[1]]


@pytest.mark.parametrize(("stride", "dilation"), list(itertools.product([1, 2, 3], [1, 2, 4])))
def test_every_stride_with_every_dilation(ingot, normal, stride, dilation):
    image, block, pads = [9, 7], [3, 2], [2, 0, 1, 1]
    strides, dilations = [stride, 4 - stride], [dilation, 3]
    x, expected = folded(normal, image, block, strides, dilations, pads)
    model = f"""g (float{list(x.shape)} x) => (float[] y) {{
        image = Constant<value_ints = {image}>()  block = Constant<value_ints = {block}>()
        y = Col2Im<strides = {strides}, dilations = {dilations}, pads = {pads}>(x, image, block)
    }}"""
    ingot.gives(ingot.save(model), {"x": x}, expected, tolerance=1e-6)
