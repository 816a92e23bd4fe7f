"""BatchNormalization as old converters wrote it."""

import numpy as np
import pytest

STATISTICS = "y, running_mean, running_variance, mean, variance"


@pytest.fixture
def parameters(normal):
    return lambda *shape: {name: np.exp(normal(*shape)) for name in "sbmv"}


def model_of(opset, shape, outputs, attributes):
    return f"""<ir_version: 8, opset_import: ["": {opset}]> g (float{[*shape]} x) => ({outputs})
        {{ {outputs} = BatchNormalization<{attributes}>(x, s, b, m, v) }}"""


def against(x, values):
    """Their first axis is the channels'."""
    return values.reshape(values.shape + (1,) * (x.ndim - 1 - values.ndim))


@pytest.mark.parametrize("shape", [(3,), (3, 4, 3), (3, 1, 1)])
def test_without_spatial_the_parameters_are_for_channels_or_for_elements(
    ingot, normal, parameters, shape
):
    x, given = normal(2, 3, 4, 3), parameters(*shape)
    s, b, m, v = (against(x, values) for values in given.values())
    model = ingot.save(model_of(7, x.shape, "y", "spatial = 0"), **given)
    ingot.gives(model, {"x": x}, (x - m) / np.sqrt(v + 1e-5) * s + b, tolerance=1e-5)


@pytest.mark.parametrize(
    ("opset", "spatial", "shape", "axes"),
    [(9, "", (3,), (0, 2)), (7, ", spatial = 0", (3,), (0, 2)), (7, ", spatial = 0", (3, 4), 0)],
)
def test_five_outputs_mean_training(ingot, normal, parameters, opset, spatial, shape, axes):
    x, given = normal(5, 3, 4), parameters(*shape)
    s, b, m, v = given.values()
    mean, variance = x.mean(axes), x.var(axes)
    y = (x - against(x, mean)) * against(x, s / np.sqrt(variance + 1e-5)) + against(x, b)
    model = ingot.save(model_of(opset, x.shape, STATISTICS, "momentum = 0.75" + spatial), **given)
    running = (m * 3 + mean) / 4, (v * 3 + variance) / 4
    ingot.gives(model, {"x": x}, y, *running, mean, variance, tolerance=1e-5)


def test_a_list_is_one_channel(ingot, normal, parameters):
    x, given = normal(7), parameters(1)
    s, b, m, v = given.values()
    model = ingot.save(model_of(15, x.shape, "y", "epsilon = 0.5"), **given)
    ingot.gives(model, {"x": x}, (x - m) / np.sqrt(v + 0.5) * s + b, tolerance=1e-5)
