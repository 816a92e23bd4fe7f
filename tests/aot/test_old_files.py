"""What files of ONNX's first years hold."""

import numpy as np
import pytest

OLD = {"domain": "", "version": 8}


@pytest.mark.parametrize(
    ("op", "attributes"),
    [
        ("Affine", {"alpha": 0.5, "beta": -2.0}),
        ("Crop", {"border": [1, 2, 3, 0]}),
        ("Crop", {"border": [1, 2, 0, 0], "scale": [2, 4]}),
        ("ImageScaler", {"scale": 0.25, "bias": [1.0, -2.0, 3.0]}),
        ("MeanVarianceNormalization", {"across_channels": 1, "normalize_variance": 0}),
        ("ParametricSoftplus", {"alpha": 0.5, "beta": 2.0}),
        ("Scale", {"scale": 3.0}),
        ("ScaledTanh", {"alpha": 0.5, "beta": 2.0}),
    ],
)
def test_retired_operators(agrees, normal, op, attributes):
    agrees(op, [normal(2, 3, 5, 6)], **OLD, **attributes)


def test_dynamic_slice(agrees, normal):
    agrees("DynamicSlice", [normal(2, 3, 5), *np.int64([[1, -4], [3, 9], [1, 2]])], **OLD)


def test_a_crop_beyond_the_image_is_refused(ingot, save, normal):
    file, _ = save("Crop", [normal(1, 1, 4, 4)], border=[3, 0, 2, 0], **OLD)
    ingot.fails(3, "a side of 4 is too short", "build", file, "-o", "engine")


@pytest.mark.parametrize("declared", ["4", "w"])
def test_a_slope_for_each_channel(ingot, normal, declared):
    slope, x = normal(3), normal(2, 3, 5, 4)
    file = ingot.save(
        f"g (float[2, 3, 5, {declared}] x) => (float y) {{ y = PRelu(x, s) }}", s=slope
    )
    ingot.gives(file, {"x": x}, np.where(x < 0, x * slope[:, None, None], x))
    if declared == "w":
        ingot.agrees(file, {"x": x[..., :3]})  # Slopes that fit the last axis are for that.
